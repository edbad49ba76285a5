import itertools

import numpy as np
import pytest

from stirwave.features.shadows import coverage
from stirwave.sensing.location_evidence import level_likelihoods
from stirwave.sensing.location_sets import log_likelihood, log_prior, search
from stirwave.simulator import grid_links


def marginals(sets, scores):
    weights = np.exp(scores - scores.max())
    return weights @ sets / weights.sum()


def cutting(links, count=9):
    changes = np.where(np.isin(np.arange(count), links), 0.35, 0.05).astype(np.float32)
    return level_likelihoods(changes[None])[0]


@pytest.mark.parametrize("seed", range(3))
def test_the_search_agrees_with_trying_every_set(seed):
    layout, rng = grid_links(columns=4, rows=3), np.random.default_rng(seed)
    covered, evidence = coverage(layout.links, layout.grid), rng.normal(size=12)
    likelihoods = cutting(rng.choice(7, 4, replace=False), count=7)
    every = np.array(list(itertools.product([False, True], repeat=12)))
    every = every[every.sum(1) <= 8]
    exact = log_prior(every) + log_likelihood(every, likelihoods, covered) + every @ evidence
    found = marginals(*search(likelihoods, evidence, covered))
    np.testing.assert_allclose(found, marginals(every, exact), atol=0.01)


def test_shadows_leave_two_pairings_open_and_one_bearing_decides():
    layout, evidence = grid_links(), np.zeros(20)
    covered, likelihoods = coverage(layout.links, layout.grid), cutting([0, 3, 5, 7])
    corners = [0, 13, 3, 10]
    undecided = marginals(*search(likelihoods, evidence, covered))
    np.testing.assert_allclose(undecided[corners], 0.52, atol=0.04)
    evidence[0] = 3
    assert (marginals(*search(likelihoods, evidence, covered))[corners] > 0.5).tolist() == [
        *(True, True, False, False)
    ]


def test_the_largest_grid_is_searched():
    layout = grid_links(columns=32, rows=32)
    covered = coverage(layout.links, layout.grid)
    found = marginals(*search(cutting([4, 32 + 20], count=64), np.zeros(1024), covered))
    assert found.argmax() == 20 * 32 + 4
