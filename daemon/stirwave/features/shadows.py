"""Which links a person in a cell shadows, and how shadowed each link looks."""

from collections.abc import Sequence

import numpy as np

from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.layout import Grid, Link

# Half a body's width, and the part of the first Fresnel zone that matters.
_SHADOW_HALF_WIDTH_M = 0.28
_SHADOW_EDGE_M = 0.04
_STANDING_SPREAD = 0.12  # how far from its centre people stand, as a share of a cell's width
_POINTS_PER_SIDE = 11
# Even a body on the line is sometimes lost in fading, and one far from it blocks a reflection.
COVERAGE_RANGE = (0.002, 0.98)
COVERED = 0.3  # with less coverage than this, a link cannot vouch for a cell
_LEVEL_PER_PATTERN = 30
_TINY = np.float32(1e-12)

AMPLITUDE_FEATURES = 5


def coverage(links: Sequence[Link], grid: Grid, walking: bool = False) -> np.ndarray:
    """The chance that a person in a cell cuts a link's line: float32 [cells, links].

    Somebody who stands is taken to be near the cell's centre, and a walker anywhere in it.
    """
    steps = (np.arange(_POINTS_PER_SIDE) + 0.5) / _POINTS_PER_SIDE - 0.5
    offsets = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    weights = np.exp(-(offsets**2).sum(1) / (2 * _STANDING_SPREAD**2) * (not walking))
    points_m = grid.centres_m()[:, None] + offsets * grid.cell_size_m
    beyond_m = np.stack([_distance_m(points_m, link) for link in links], 1) - _SHADOW_HALF_WIDTH_M
    shadowed = (1 - np.tanh(beyond_m / (2 * _SHADOW_EDGE_M))) / 2
    return np.clip(shadowed @ weights / weights.sum(), *COVERAGE_RANGE).astype(np.float32)


def _distance_m(points_m: np.ndarray, link: Link) -> np.ndarray:
    """From the line between the link's ends, seen from above."""
    if link.tx_m is None or link.rx_m is None:
        return np.full(points_m.shape[:-1], np.inf)
    line_m, from_tx_m = np.subtract(link.rx_m[:2], link.tx_m[:2]), points_m - link.tx_m[:2]
    along = np.clip(from_tx_m @ line_m / max(line_m @ line_m, 1e-9), 0, 1)
    return np.linalg.norm(from_tx_m - along[..., None] * line_m, axis=-1)


def change(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How far apart two sets of values are along the last axis, from 0 to 1.

    Indoors, a cut link's power can stay level or even rise, because the line of sight was
    cancelling other paths. Its pattern over antennas and subcarriers always changes.
    """
    return size(values - others) / (size(values) + size(others))


def size(values: np.ndarray) -> np.ndarray:
    """The length along the last axis, never quite zero."""
    return np.sqrt(np.vecdot(values, values).real) + _TINY


def without_power_step(amplitude: np.ndarray, ambient: np.ndarray) -> np.ndarray:
    """Takes out a change of level that comes with no change of pattern, as no body makes one."""
    gain = (size(amplitude) / size(ambient))[..., None]
    limit = 1 + _LEVEL_PER_PATTERN * change(amplitude, gain * ambient)[..., None]
    return amplitude * (gain.clip(1 / limit, limit) / gain)


def amplitude_features(amplitude: np.ndarray, ambient: np.ndarray) -> np.ndarray:
    """[..., links, 90] to float32 [..., links, AMPLITUDE_FEATURES]. No gain shows in them."""
    now, before = size(amplitude), size(ambient)
    difference = (amplitude - ambient) / (now + before)[..., None]
    by_antenna = difference.reshape(*now.shape, ANTENNAS, SUBCARRIERS)
    changes = [
        size(difference),
        size(by_antenna.sum(-1)) / SUBCARRIERS**0.5,  # the line of sight is flat in frequency
        size(by_antenna).min(-1),  # and reaches every antenna
        size(amplitude / now[..., None] - ambient / before[..., None]),
        now / before,
    ]
    return np.log(np.stack(changes, -1, dtype=np.float32) + 0.005)
