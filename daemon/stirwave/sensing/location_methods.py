"""The two ways from an image to cells: an image classifier, or link evidence and a tracker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.features.mltf import Image
from stirwave.features.rows import ROW_S, ROW_VALUES
from stirwave.features.shadows import COVERED, change, coverage
from stirwave.inference.model import Model
from stirwave.layout import Grid, Link
from stirwave.sensing.location_evidence import Judge, Phases, change_odds, try_model
from stirwave.sensing.tracking import STRETCH_ROWS, STRETCHES, Tracker

# Naming a cell raises the expected F1 when its probability is over half of the F1 to be had.
_WORTH_NAMING = 0.36
_POSSIBLE = 0.15
_MOVED = 0.1  # a link's change. Quiet sway and breathing mostly stay below it
_REST_S, _FOLLOW_S = 1.5, 2.5  # after the last move
_REPEAT_WEIGHT = 0.5  # a second look at the same people meets the same multipath


@dataclass(frozen=True, eq=False)
class Fix:
    probabilities: np.ndarray  # [cells]
    occupied: np.ndarray  # bool [cells]

    def without_people(self) -> Fix:
        return Fix(np.zeros_like(self.probabilities), np.zeros_like(self.occupied))


class Classifier:
    """CoMuTe as published: each image on its own, and a cell is occupied above one half."""

    needs_phase = False

    def __init__(self, links: Sequence[Link], grid: Grid, model: Model, rows: int) -> None:
        self._model = model
        self.covered = coverage(links, grid) > COVERED
        blank = np.zeros((1, rows, ROW_VALUES, len(links)), np.float32)
        try_model(model, blank, [(1, grid.cell_count)])

    def locate(self, image: Image, phases: Callable[[], Phases], is_vacant: bool) -> Fix:
        probabilities = self._model.run(np.ascontiguousarray(image.mltf[None]))[0][0].clip(0, 1)
        return Fix(probabilities, probabilities > 0.5)

    def forget(self) -> None:
        """There is no history."""


class Follower:
    """Tracks while the links change, and looks closer once they have been still for an image.

    In between it holds its answer. The same shadows seen again are no news, and counting them each
    second would let a small bias outweigh what the tracker saw happen.
    """

    def __init__(self, links: Sequence[Link], grid: Grid, model: Model | None, rows: int) -> None:
        self._judge = Judge(links, grid, model)
        standing = self._judge.coverage
        is_placed = [link.is_placed for link in links]
        walking = np.where(is_placed, coverage(links, grid, walking=True), standing / 2)
        self._tracker = Tracker(grid, standing, walking)
        self._image_s = rows * ROW_S
        self.needs_phase = bool(self._judge.phase)
        self.covered = standing > COVERED
        self.forget()

    def forget(self) -> None:
        self._tracker.forget()
        self._last: Image | None = None
        self._threshold = _WORTH_NAMING
        self._fix = decide(self._tracker.probabilities, self._threshold)
        self._at_move = self._at_rest = np.zeros(0, np.float32)  # amplitudes, [links, 90]
        self._moved_s = self._looked_s = -np.inf

    def locate(self, image: Image, phases: Callable[[], Phases], is_vacant: bool) -> Fix:
        recent = image.amplitude(STRETCHES, STRETCH_ROWS)
        last, self._last = self._last, image
        if last is None or self._has_moved(last, image, recent):
            self._moved_s = image.t
            self._at_move = image.amplitude()[0] if last is None else recent[-1]
        still_s, is_settled = image.t - self._moved_s, self._looked_s >= self._moved_s

        if is_vacant:
            self._tracker.empty()
        elif last is None or (still_s >= self._image_s and not is_settled):
            self._settle(image, phases)
        elif still_s < _FOLLOW_S and not is_settled:
            likelihoods = self._judge.links(recent, image.ambient, image.usable)
            self._tracker.follow(likelihoods, change_odds(recent, self._at_rest, image.usable))
            self._threshold = 0.5  # or a walker between two cells would count twice
        elif self.needs_phase and is_settled and image.t - self._looked_s >= self._image_s:
            self._tracker.weigh(_REPEAT_WEIGHT * self._judge.phase.cell_evidence(phases()))
            self._looked_s = image.t
        else:
            return self._fix

        if last is None or still_s > _REST_S:
            self._tracker.rest()
            self._at_rest = self._at_move if last is None else recent.mean(0)
        self._fix = decide(self._tracker.probabilities, self._threshold)
        return self._fix

    def _has_moved(self, last: Image, image: Image, recent: np.ndarray) -> bool:
        moved = change(recent, self._at_move).max(0) > _MOVED
        relearned = change(image.ambient, last.ambient) > _MOVED
        return bool(((moved | relearned | ~last.usable) & image.usable).any())

    def _settle(self, image: Image, phases: Callable[[], Phases]) -> None:
        phase_features, cell_evidence = None, self._judge.cell_log_odds
        if self.needs_phase:
            seen = phases()
            phase_features = self._judge.phase.features(seen.channel, seen.ambient, seen.usable)
            cell_evidence = self._judge.phase.cell_evidence(seen)
        links = self._judge.links(image.amplitude(), image.ambient, image.usable, phase_features)
        self._tracker.settle(links[0], cell_evidence)
        self._looked_s = image.t


def decide(probabilities: np.ndarray, threshold: float) -> Fix:
    """The likely cells, and enough of the next best to make up the expected number of people."""
    occupied = probabilities > threshold
    best = np.argsort(-probabilities, kind="stable")[: round(float(probabilities.sum()))]
    occupied[best] = probabilities[best] > _POSSIBLE
    return Fix(probabilities, occupied)
