"""Varies one clip as another performance of it would differ, and makes non-gestures from gestures.

Arrays here are [frames, links, values] at 25 frames a second: 32 bands, and perhaps drift.
"""

import functools
import math

import numpy as np

from stirwave.features.bands import BAND_RATE_HZ, BANDS, CENTRES_HZ
from stirwave.features.drift import SLOW_CENTRES_HZ

_SCALE_STEPS = 20  # per factor of e
_BEND_S = 0.4


def smooth_noise(rng: np.random.Generator, frames: int, every: float) -> np.ndarray:
    """[frames], of about unit size, changing over `every` frames."""
    knots = rng.standard_normal(int(frames / every) + 2)
    return np.interp(np.arange(frames) / every, np.arange(len(knots)), knots)


def bent_positions(
    rng: np.random.Generator, first: float, last: float, stride: float, bend: float
) -> np.ndarray:
    """Rising positions from `first` to `last`, about `stride` apart, at an uneven pace."""
    frames = max(2, round((last - first) / stride) + 1)
    walk = np.exp(bend * smooth_noise(rng, frames, _BEND_S * BAND_RATE_HZ)).cumsum()
    return first + (walk - walk[0]) * ((last - first) / (walk[-1] - walk[0]))


def resample(frames: np.ndarray, positions: np.ndarray) -> np.ndarray:
    before = positions.astype(int)
    share = (positions - before).astype(np.float32)[:, None, None]
    return frames[before] * (1 - share) + frames[np.minimum(before + 1, len(frames) - 1)] * share


def link_gains(rng: np.random.Generator, log_gain: float, spread: float, links: int) -> np.ndarray:
    return np.exp(rng.normal(log_gain, spread, links))


def rescale(frames: np.ndarray, speed: float, gain: np.ndarray) -> np.ndarray:
    """Doppler frequencies times `speed`, and each link's power times its `gain`."""
    scaled = speed_up(frames, speed)
    scaled *= gain.astype(np.float32)[:, None]
    return scaled


def speed_up(frames: np.ndarray, speed: float) -> np.ndarray:
    return _mix(frames, _speed_matrix(round(math.log(speed) * _SCALE_STEPS), frames.shape[2]))


def _mix(frames: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (frames.reshape(-1, len(matrix)) @ matrix).reshape(frames.shape)


@functools.cache
def _speed_matrix(steps: int, values: int) -> np.ndarray:
    speed = np.exp(steps / _SCALE_STEPS)
    matrix = np.eye(values, dtype=np.float32) * np.float32(speed**2)
    for first, centres_hz in [(0, CENTRES_HZ), (BANDS, SLOW_CENTRES_HZ)][: 1 + (values > BANDS)]:
        part = slice(first, first + len(centres_hz))
        bands = np.eye(len(centres_hz))
        matrix[part, part] = [np.interp(centres_hz / speed, centres_hz, band) for band in bands]
    return matrix


def roughen(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    """Makes a bare spectrum, whose frames have no level, look like a measured one of power 1.

    Real echoes swell and fade, are smeared by the room's other paths, show a mirror image when
    they are strong, and lose what is slowest to the high-pass filter.
    """
    count, links, _ = frames.shape
    swell = np.exp(rng.uniform(0, 1) * smooth_noise(rng, count * links, 6)).reshape(links, -1)
    return smear(rng, frames) * swell.T[..., None].astype(np.float32)


def smear(rng: np.random.Generator, frames: np.ndarray) -> np.ndarray:
    return _mix(frames, _rooms()[rng.integers(len(_rooms()))])


@functools.cache
def _rooms() -> np.ndarray:
    """[rooms, bands, bands]."""
    rng, rooms = np.random.default_rng(0), []
    apart_hz = CENTRES_HZ[:, None] - CENTRES_HZ
    for _ in range(256):
        smear = np.exp(-np.abs(apart_hz) / rng.uniform(2, 10)) * np.gradient(CENTRES_HZ)[:, None]
        room = np.eye(BANDS) + 10 ** rng.uniform(-2, 0) * smear / smear.sum(0)
        room += 10 ** rng.uniform(-2.5, -0.5) * room[:, ::-1]
        notch = 1 - rng.uniform(0, 0.9) * np.exp(-((CENTRES_HZ / rng.uniform(2, 5)) ** 2))
        rooms.append(room * notch * np.exp(-rng.uniform(0, 2.5) * (CENTRES_HZ / 60) ** 2))
    return np.array(rooms, np.float32)


def background(rng: np.random.Generator, frames: int, links: int) -> np.ndarray:
    """A quiet room's bands at a level of about 1: receiver noise, and a standing person's sway."""
    noise = np.exp(-rng.uniform(0, 3) * (CENTRES_HZ / 60) ** 2 + rng.normal(0, 0.5, (links, 1)))
    sway = np.exp(smooth_noise(rng, frames, 12) + rng.uniform(-3, 3))[:, None, None]
    return (noise * (1 + sway * np.exp(-((CENTRES_HZ / 4.5) ** 2)))).astype(np.float32)


def fade(frames: np.ndarray, length: int) -> np.ndarray:
    rise = np.arange(1, len(frames) + 1, dtype=np.float32) / (length + 1)
    return frames * np.minimum(np.minimum(rise, rise[::-1]), 1)[:, None, None] ** 2


def mingle(rng: np.random.Generator, motions: list[np.ndarray], frames: int) -> np.ndarray:
    """Restless motion: scraps of `motions`, forwards or backwards, that overlap without a pause."""
    mixed = np.zeros((frames, *motions[0].shape[1:]), np.float32)
    start = 0
    while start < frames:
        motion = motions[rng.integers(len(motions))][:: rng.choice([-1, 1])]
        first = int(rng.integers(len(motion) // 2 + 1))
        scrap = fade(motion[first : first + int(rng.integers(10, 30))], 2)[: frames - start]
        mixed[start : start + len(scrap)] += scrap
        start += max(3, int(len(scrap) * rng.uniform(0.4, 0.9)))
    return mixed


def draw_out(rng: np.random.Generator, motion: np.ndarray, frames: int) -> np.ndarray:
    """One stroke of `motion`, held for `frames`: a body that keeps going one way."""
    middle = rng.uniform(0.1, 0.9) * len(motion)
    positions = middle + smooth_noise(rng, frames, 25) * len(motion) * 0.06
    positions += smooth_noise(rng, frames, 3) * 0.7
    return fade(resample(motion, positions.clip(0, len(motion) - 1)), int(rng.integers(2, 9)))
