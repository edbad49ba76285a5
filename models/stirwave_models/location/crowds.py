"""Makes crowds out of takes of one person at a time.

Changes in dB do not add: a second body on a link takes next to nothing more away. Changes in the
field do, except that the line of sight can be lost only once. So a crowd's channel is the empty
room's plus each member's change, and only the first member to cut a link counts in full.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.features.shadows import COVERAGE_RANGE, change, coverage
from stirwave.features.sway import aligned
from stirwave.layout import Grid, Link
from stirwave.sensing.location_evidence import COUNTS, level_likelihoods
from stirwave.sensing.location_sets import clear_chance
from stirwave_models.location.samples import Sample, occupancy

_GEOMETRY_TAKES = 4  # the geometry counts for as much as this many takes in each cell
_UNPLACED_COVERAGE = 0.2
_SECOND_CUT = 0.3  # of the difference between two people's shadows on one link


@dataclass(frozen=True, eq=False)
class Scenes:
    channel: np.ndarray  # complex [scenes, links, 90]
    ambient: np.ndarray
    has_phase: np.ndarray  # bool [scenes, links]
    heard: np.ndarray  # bool [scenes, links]
    cut: np.ndarray  # bool [scenes, links]
    counts: np.ndarray  # int [scenes]


def learn_coverage(samples: Sequence[Sample], links: Sequence[Link], grid: Grid) -> np.ndarray:
    """The geometry's coverage [cells, links], moved towards what the takes show.

    Each round shares the blame for each shadow among the people who were there.
    """
    is_placed = np.array([link.is_placed for link in links])
    prior = np.where(is_placed, coverage(links, grid), _UNPLACED_COVERAGE)
    strength = np.where(is_placed, _GEOMETRY_TAKES, 0.5)
    sets, heard = occupancy(samples, grid.cell_count), np.array([each.heard for each in samples])
    learned = prior
    for _ in range(5):
        expected = np.maximum(1 - clear_chance(sets, learned), 1e-6)
        blame = learned * (sets.T @ (heard * _cut_chance(samples, learned) / expected))
        learned = (strength * prior + blame) / (strength + sets.T @ heard.astype(int))
        learned = learned.clip(*COVERAGE_RANGE)
    return learned.astype(np.float32)


def _cut_chance(samples: Sequence[Sample], covered: np.ndarray) -> np.ndarray:
    """Given where people stood and how much each link changed: [samples, links]."""
    sets = occupancy(samples, len(covered))
    changes = [change(abs(each.phases.channel), abs(each.phases.ambient)) for each in samples]
    by_count = level_likelihoods(np.array(changes) + 1e-9)
    likelihoods = by_count[np.arange(len(sets)), np.minimum(sets.sum(1), COUNTS - 1)]
    clear = clear_chance(sets, covered)
    if_cut = (1 - clear) * likelihoods[:, 1]
    return if_cut / (if_cut + clear * likelihoods[:, 0])


def recorded_scenes(samples: Sequence[Sample], covered: np.ndarray) -> Scenes:
    return Scenes(
        channel=np.array([sample.phases.channel for sample in samples]),
        ambient=np.array([sample.phases.ambient for sample in samples]),
        has_phase=np.array([sample.phases.usable for sample in samples]),
        heard=np.array([sample.heard for sample in samples]),
        cut=_cut_chance(samples, covered) > 0.5,
        counts=np.array([min(len(sample.cells), COUNTS - 1) for sample in samples]),
    )


def draw_groups(
    samples: Sequence[Sample], people: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Indices of lone people from one session, each in another cell: [count or 0, people]."""
    sessions: dict[object, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, sample in enumerate(samples):
        if len(sample.cells) == 1:
            sessions[sample.session][sample.cells[0]].append(index)
    choices = [list(by_cell.values()) for by_cell in sessions.values() if len(by_cell) >= people]
    groups = []
    for number in range(count if choices else 0):
        by_cell = choices[number % len(choices)]
        cells = rng.permutation(len(by_cell))[:people]
        groups.append([by_cell[cell][rng.integers(len(by_cell[cell]))] for cell in cells])
    return np.array(groups, int).reshape(-1, people)


def crowd_scenes(alone: Scenes, groups: np.ndarray, rng: np.random.Generator) -> Scenes:
    has_phase = alone.has_phase[groups].all(1)
    ambient, channels = alone.ambient[groups[:, 0]], alone.channel[groups]
    channels = np.where(
        has_phase[:, None, :, None], aligned(channels, ambient[:, None])[0], abs(channels)
    )
    ambient = np.where(has_phase[..., None], ambient, abs(ambient))

    cut = alone.cut[groups]
    is_later_cut = cut & (cut.cumsum(1) > 1)
    first_cut = np.take_along_axis(channels, cut.argmax(1)[:, None, :, None], 1)
    turn = np.exp(2j * np.pi * rng.random(cut.shape) * has_phase[:, None]).astype(np.complex64)
    later = _SECOND_CUT * turn[..., None] * (channels - first_cut)
    changes = np.where(is_later_cut[..., None], later, channels - ambient[:, None])
    heard, counts = alone.heard[groups].all(1), np.full(len(groups), groups.shape[1])
    return Scenes(ambient + changes.sum(1), ambient, has_phase, heard, cut.any(1), counts)


def empty_scenes(alone: Scenes, indices: np.ndarray, rng: np.random.Generator) -> Scenes:
    """Empty rooms that have drifted, by a fraction of what a person does to a clear link."""
    ambient, cut = alone.ambient[indices], alone.cut[indices]
    share = np.exp(rng.uniform(np.log(0.02), np.log(0.8), cut.shape)) * np.where(cut, 0.2, 1)
    channel = ambient + share[..., None] * (alone.channel[indices] - ambient)
    counts = np.zeros(len(indices), int)
    return Scenes(
        channel, ambient, alone.has_phase[indices], alone.heard[indices], cut & False, counts
    )
