"""Makes a projected spectrum look as a measured one might.

A profile is a fit, and spreads a gesture's power far more widely than a card measures it: raising
the projection to a power narrows it again. And it adds powers where real echoes add amplitudes,
which gives a measured spectrum a speckle that changes about every frame and every few hertz.
"""

import functools

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stirwave.features.doppler import BINS

PLAIN_SHARE = 0.45
_NARROWED_SHARE = 0.5
_MOST_CONTRAST = 2.8
_SPECKLE_HZ = 3.0
_SPECKLE_ROWS = 4096
_PATHS = (1, 2, 4)  # independent speckles that a link's antennas and subcarriers average over


def as_if_measured(power: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Power [links, frames, 121]. Some draws are left plain."""
    if rng.random() < PLAIN_SHARE:
        return power
    paths = _PATHS[rng.integers(len(_PATHS))]
    if rng.random() < _NARROWED_SHARE:
        shape = power / (power.max(2, keepdims=True) + np.float32(1e-12)) + np.float32(1e-4)
        power, paths = shape ** np.float32(rng.uniform(1.3, _MOST_CONTRAST)), 2 * paths
    return power * _speckle(paths)[rng.integers(_SPECKLE_ROWS, size=power.shape[:2])]


@functools.cache
def _speckle(paths: int) -> np.ndarray:
    """[rows, 121], with a mean of 1."""
    noise = np.random.default_rng(paths).standard_normal(
        (2 * paths, _SPECKLE_ROWS, BINS), np.float32
    )
    speckle = (gaussian_filter1d(noise, _SPECKLE_HZ, mode="wrap") ** 2).mean(0)
    return speckle / speckle.mean()
