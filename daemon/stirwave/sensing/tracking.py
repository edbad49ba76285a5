"""Follows people from one second to the next.

Two people in different rows and columns cast the same shadows as two on the other corners of their
rectangle. But people come in from the edge, walk, and stay where they stopped, and only one of the
two pairs has such a history.

The belief is a few guesses at who stands still. Each has a probability for every state of one
more person, the mover: standing in a cell, outside the grid, or walking through a cell. The mover
follows a hidden Markov model. Once a second the role may pass to a newcomer or to anybody who
stands, and so several people can walk at once, if less surely.
"""

import numpy as np

from stirwave.layout import Grid
from stirwave.sensing.location_evidence import COUNTS
from stirwave.sensing.location_sets import (
    MAX_PEOPLE,
    clear_chance,
    keys,
    link_likelihood,
    log_likelihood,
    log_prior,
    search,
)

STRETCHES, STRETCH_ROWS = 3, 4  # the mover takes three steps of 0.32 s for each image
_STRIDE_M = 0.4  # the spread of one step
_START, _STOP, _ENTER, _EXIT = 0.05, 0.15, 0.02, 0.1  # chances per step
_JUMP = 1e-5  # to any other state: it mends a lost track
_HAND_OVER = 0.05
_GUESSES = 16
_HANDED_OVER = 4
_FRESH_START = -5.0  # log-odds that the history is wrong when people have come to rest


class Tracker:
    """Coverages are [cells, links]."""

    def __init__(self, grid: Grid, standing: np.ndarray, walking: np.ndarray) -> None:
        self._cells = cells = grid.cell_count
        self._coverage = standing
        self._steps = _step_chances(grid)
        # States: standing in each cell, outside, walking through each cell.
        self._state_cells = np.r_[np.arange(cells + 1), np.arange(cells)]
        self._is_inside = (self._state_cells < cells).astype(int)
        self._leaves_clear = 1 - np.vstack([standing, 0 * standing[0], walking]).T.copy()
        self.forget()

    @property
    def probabilities(self) -> np.ndarray:
        """Of somebody in each cell, [cells]."""
        by_state = self._weights.sum(0)
        movers = by_state[: self._cells] + by_state[self._cells + 1 :]
        return np.minimum(self._weights.sum(1) @ self._others + movers, 1)

    def forget(self) -> None:
        self._others = np.zeros((0, self._cells), bool)  # [guesses, cells]
        self._weights = np.zeros((0, len(self._steps)), np.float32)  # [guesses, states]
        self._rested, self._leaves_same = np.zeros(self._cells, bool), self._leaves_clear

    def empty(self) -> None:
        """The room is known to be vacant."""
        self._believe(np.zeros((1, self._cells), bool), np.zeros(1))

    def rest(self) -> None:
        """Nobody is walking. Later changes are measured from now."""
        self._rested = self.probabilities > 0.5
        # A mover who stands where somebody rested makes up for that one's absence from the others.
        self._leaves_same = self._leaves_clear.copy()
        self._leaves_same[:, np.flatnonzero(self._rested)] **= -1

    def follow(self, likelihoods: np.ndarray, change_odds: np.ndarray) -> None:
        """Takes a step for each stretch of `likelihoods` [stretches, counts, 2, links].

        `change_odds` [stretches, links] keep those who stand in their places even where their
        shadows are faint: a link that is as it was at the last rest has the same people on it.
        """
        others, weights = self._handed_over()
        counts = others.sum(1)[:, None] + self._is_inside
        by_state = likelihoods[:, np.minimum(counts[:, [self._cells, 0]], COUNTS - 1), ..., None]
        clear = clear_chance(others, self._coverage)[..., None] * self._leaves_clear
        outside, inside = by_state[:, :, 0], by_state[:, :, 1]
        by_link = link_likelihood(clear, inside[:, :, 0], inside[:, :, 1])
        alone = slice(self._cells, self._cells + 1)
        by_link[..., alone] = link_likelihood(clear[..., alone], outside[:, :, 0], outside[:, :, 1])
        same = clear_chance(others ^ self._rested, self._coverage)[..., None] * self._leaves_same
        by_link *= link_likelihood(np.minimum(same, 1), 1, change_odds[:, None, :, None])
        scores = np.log(by_link).sum(2)
        chances = np.exp(np.maximum(scores - scores.max((1, 2), keepdims=True), -25))
        chances[..., : self._cells] *= ~others
        chances *= counts <= MAX_PEOPLE
        for chance in chances:
            weights = weights @ self._steps * chance
            weights /= weights.sum()
        kept = np.argsort(-weights.sum(1), kind="stable")[:_GUESSES]
        self._others, self._weights = others[kept], weights[kept] / weights[kept].sum()

    def settle(self, likelihoods: np.ndarray, cell_evidence: np.ndarray) -> None:
        """Everybody has stood still for a whole image. `likelihoods` is [counts, 2, links]."""
        if not len(self._others):
            self._believe(*search(likelihoods, cell_evidence, self._coverage))
            return
        sets, scores = search(likelihoods, np.zeros(self._cells), self._coverage)
        known, weights = self._likeliest_sets(4 * _GUESSES)
        known = known[:, :-1]
        known_scores = np.log(weights) + log_likelihood(known, likelihoods, self._coverage)
        # Against the prior of its likeliest set, so that a crowd's history is not overrated.
        fresh = _FRESH_START - log_prior(known[:1])
        self._believe(np.vstack([known, sets]), np.r_[known_scores, scores + fresh])
        self.weigh(cell_evidence)

    def weigh(self, cell_evidence: np.ndarray) -> None:
        """Chooses between sets of one size. A person's echo also speaks for the cells near them,
        so it must not add to a count that has been seen to come about."""
        counts, before = self._others.sum(1), self._weights.sum(1, dtype=float)
        after = before * np.exp(self._others @ cell_evidence.clip(-30, 30))
        after *= np.bincount(counts, before)[counts] / np.bincount(counts, after)[counts]
        self._believe(self._others, np.log(after))

    def _believe(self, sets: np.ndarray, scores: np.ndarray) -> None:
        weights = np.zeros((len(sets), len(self._steps)), np.float32)
        weights[:, self._cells] = np.exp(np.maximum(scores - scores.max(), -25))
        self._others, self._weights = _merged(sets, weights / weights.sum())

    def _likeliest_sets(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Whole sets, best first, and their weights. A last column stands for the outside."""
        flat = self._weights.ravel()
        best = np.argpartition(-flat, min(count, len(flat) - 1))[:count]
        best = best[np.argsort(-flat[best], kind="stable")]
        guesses, states = np.divmod(best, len(self._steps))
        sets = np.ones((len(best), self._cells + 1), bool)
        sets[:, :-1] = self._others[guesses]
        sets[np.arange(len(best)), self._state_cells[states]] = True
        return sets, np.maximum(flat[best], 1e-30)

    def _handed_over(self) -> tuple[np.ndarray, np.ndarray]:
        """The belief, and beside it its best sets with each member in turn as the mover."""
        sets, set_weights = self._likeliest_sets(_HANDED_OVER)
        rows, movers = np.nonzero(sets)
        others, new = sets[rows], np.arange(len(rows))
        others[new, movers] = False
        weights = np.zeros((len(rows), len(self._steps)), np.float32)
        weights[new, movers] = _HAND_OVER * set_weights[rows]
        kept = np.argsort(-self._weights.sum(1), kind="stable")[: 2 * _GUESSES]
        return _merged(
            np.vstack([self._others[kept], others[:, :-1]]),
            np.vstack([self._weights[kept], weights]),
        )


def _merged(sets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    set_keys = keys(sets)
    order = np.argsort(set_keys, kind="stable")
    starts = np.flatnonzero(np.diff(set_keys[order], prepend=-1))
    return sets[order[starts]], np.add.reduceat(weights[order], starts)


def _step_chances(grid: Grid) -> np.ndarray:
    """From each of the mover's states to each: float32 [states, states]."""
    cells, centres_m = grid.cell_count, grid.centres_m()
    squared_m2 = ((centres_m[:, None] - centres_m) ** 2).sum(2)
    near = np.exp(-squared_m2 / (2 * (_STRIDE_M**2 + grid.cell_size_m**2 / 12)))
    near /= near.sum(1, keepdims=True)
    row, column = np.divmod(np.arange(cells), grid.columns)
    is_edge = np.isin(row, (0, grid.rows - 1)) | np.isin(column, (0, grid.columns - 1))

    standing, outside, walking = slice(cells), cells, slice(cells + 1, None)
    steps = np.zeros((2 * cells + 1, 2 * cells + 1))
    steps[standing, standing] = (1 - _START) * np.eye(cells)
    steps[standing, walking] = _START * near
    steps[walking, standing] = _STOP * np.eye(cells)
    steps[walking, walking] = (1 - _STOP) * near
    steps[walking, outside] = _EXIT * is_edge
    steps[outside, walking] = _ENTER * is_edge / is_edge.sum()
    steps[outside, outside] = 1 - _ENTER
    steps += _JUMP
    return (steps / steps.sum(1, keepdims=True)).astype(np.float32)
