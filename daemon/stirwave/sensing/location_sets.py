"""The likely sets of occupied cells, given one look at the links.

A set is a row of bool [sets, cells]. A link is clear only if everybody in the set leaves it clear.
Scoring whole sets is what lets training on one person at a time serve for several, and what lets
one person explain a shadow away so that it is not blamed on a second.
"""

import functools
import math
import random

import numpy as np

from stirwave.sensing.location_evidence import COUNTS

MAX_PEOPLE = 8
_STRAY_SHADOW = 0.01  # the chance that a link is cut by something else, such as a chair
_MAX_BEAM = 400
_MAX_WORK = 4_000_000  # sets x cells x links in one round of the search
_NEGLIGIBLE = 8.0  # nats below the best


def search(
    likelihoods: np.ndarray, cell_evidence: np.ndarray, coverage: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sets, and their log-probabilities but for a constant.

    A beam search: each round adds one person to the best sets of the round before.
    `likelihoods` is [counts, 2, links], `cell_evidence` [cells] and `coverage` [cells, links].
    """
    cells, links = coverage.shape
    beam = max(8, min(_MAX_BEAM, _MAX_WORK // (cells * links)))
    sets = np.zeros((1, cells), bool)
    found = [sets], [log_prior(sets) + log_likelihood(sets, likelihoods, coverage)]
    masses = [found[1][0][0]]
    for count in range(1, min(cells, MAX_PEOPLE) + 1):
        clear = clear_chance(sets, coverage)[:, None] * (1 - coverage)
        scores = np.log(link_likelihood(clear, *likelihoods[min(count, COUNTS - 1)])).sum(2)
        scores = scores + (sets @ cell_evidence)[:, None] + cell_evidence
        parents, added = np.nonzero(~sets)
        scores = scores[parents, added] + _log_priors(cells)[count]
        # Each set is reached from as many parents as it has members.
        order = np.argsort(-scores, kind="stable")[: beam * count]
        sets = sets[parents[order]]
        sets[np.arange(len(order)), added[order]] = True
        best = np.sort(np.unique(keys(sets), return_index=True)[1])[:beam]
        sets, scores = sets[best], scores[order[best]]
        found[0].append(sets)
        found[1].append(scores)
        masses.append(np.logaddexp.reduce(scores))
        if masses[-1] < min(masses[-2], max(masses) - _NEGLIGIBLE) and count > 2:
            break
    return np.concatenate(found[0]), np.concatenate(found[1])


def log_likelihood(sets: np.ndarray, likelihoods: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    by_set = likelihoods[np.minimum(sets.sum(1), COUNTS - 1)]
    by_link = link_likelihood(clear_chance(sets, coverage), by_set[:, 0], by_set[:, 1])
    return np.log(by_link).sum(1)


def log_prior(sets: np.ndarray) -> np.ndarray:
    return _log_priors(sets.shape[1])[sets.sum(1)]


def clear_chance(sets: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    """[sets, links]"""
    return np.exp(sets @ np.log1p(-coverage)) * (1 - _STRAY_SHADOW)


def link_likelihood(
    clear: np.ndarray, if_clear: np.ndarray | float, if_cut: np.ndarray
) -> np.ndarray:
    return if_cut + clear * (if_clear - if_cut)


def keys(sets: np.ndarray) -> np.ndarray:
    """A number that tells each set from the others, [sets]."""
    return sets @ _cell_keys(sets.shape[1])


@functools.cache
def _cell_keys(cells: int) -> np.ndarray:
    source = random.Random(0)  # numpy.random is slow to import
    return np.array([source.getrandbits(56) for _ in range(cells)])


@functools.cache
def _log_priors(cells: int) -> np.ndarray:
    """By count. Nobody to five people are equally likely, and each further one less so."""
    counts = np.arange(min(cells, MAX_PEOPLE) + 1)
    ways = [math.log(math.comb(cells, count)) for count in counts]
    return -np.array(ways) - 1.5 * np.maximum(counts - (COUNTS - 1), 0)
