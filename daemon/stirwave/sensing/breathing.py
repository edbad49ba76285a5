"""Breathing: a line between 10 and 36 a minute that stands clear of the spectrum on both sides.

The last 16 s of patterns are cut down to their smooth part and rid of stray packets. They are then
divided by the covariance of their second differences, which silences whatever is fast, such as a
fan, and leaves noise with a known number of dimensions. An empty room's spectrum is flat or falls
with frequency, so the log of a line's ratio to its higher side is about normal, with a deviation
that follows from that number. Lines are sought in the newest spectrum, and in the mean of the
spectra since the last motion, where faint breathing shows within a minute. A score over 1 is
breathing.
"""

from dataclasses import dataclass

import numpy as np

from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.csi.shape import NO_SHAPE
from stirwave.features.rows import ROW_S
from stirwave.sensing.baseline import MACHINE_FLOOR
from stirwave.sensing.history import (
    HISTORY_ROWS,
    HISTORY_S,
    MIN_ROW_RATE_HZ,
    SURVEY_S,
    TINY,
    History,
    centred,
    widened,
    without,
)

BREATHING_FLOOR = 0.001  # rms, as a share of the amplitude
_FLOOR_BESIDE_MACHINES = 1.5 * MACHINE_FLOOR  # over what calibration could not learn of them
LINE_DEVIATIONS = 5.0
# An empty room has no line this loud, so such a line needs less proof, and casts doubt without any.
LOUD_RMS, LOUD_DEVIATIONS = 0.015, 3.5
_FREQUENCIES_HZ = np.arange(2, 28) / 32
_BAND = np.flatnonzero((_FREQUENCIES_HZ > 0.18) & (_FREQUENCIES_HZ < 0.6))
# From the edge of a line's own lobe to beyond a second sleeper's: [band, side, bins].
_SIDES = (_BAND[:, None, None] + np.outer([-1, 1], np.arange(3, 8))).clip(0)
_SMOOTH_TERMS = 13  # cosines across each antenna's subcarriers; the rest is mostly noise
_STRAY_ENERGY = 5  # times the median row's. A sine wave reaches 2.
_MIN_DIMENSIONS = 12
_LOUD_RATIO = 6
_MEMORY_S = 60.0
_GONE_DEVIATIONS = 2.5
_INDEPENDENT_S = HISTORY_S * 0.6  # tapered windows this far apart share little noise


def _smooth_terms() -> np.ndarray:
    """Orthonormal rows, [antennas * terms, 90]."""
    angles = np.outer(np.arange(_SMOOTH_TERMS), np.arange(SUBCARRIERS) + 0.5)
    terms = np.cos(np.pi * angles / SUBCARRIERS)
    terms /= np.linalg.norm(terms, axis=1, keepdims=True)
    return np.kron(np.eye(ANTENNAS), terms).astype(np.float32)


def _waves() -> np.ndarray:
    """Tapered cosines, then sines, that ignore a trend and give rms: [2 * frequencies, rows]."""
    rows = np.arange(HISTORY_ROWS)
    taper = np.sin(np.pi * (rows + 0.5) / HISTORY_ROWS)
    angles = 2 * np.pi * np.outer(_FREQUENCIES_HZ, rows * ROW_S)
    waves = np.concatenate([np.cos(angles), np.sin(angles)]) * taper * 2**0.5 / taper.sum()
    trend = np.linalg.qr(np.vander(rows, 2))[0]
    detrended = waves - waves @ trend @ trend.T
    detrended *= np.sqrt(np.vecdot(waves, waves) / np.vecdot(detrended, detrended))[:, None]
    return detrended.astype(np.float32)


_TERMS, _WAVES = _smooth_terms(), _waves()


@dataclass(frozen=True)
class Breathing:
    score: float = 0.0
    in_doubt: bool = False  # something stirs at the pace of breathing, with a clear line or not


class BreathingDetector:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Starts a new mean, because the room's people have moved."""
        self._sum = np.zeros((0, len(_FREQUENCIES_HZ)), np.float32)
        self._weight = 0.0

    def step(
        self, history: History, links: np.ndarray, machines: np.ndarray, sensitivity: float
    ) -> Breathing:
        """The best among `links`, bool [links]. Call it once in each `SURVEY_S`."""
        machines = machines[: len(history.shape)]
        floor = _FLOOR_BESIDE_MACHINES if _is_running(history, machines) else BREATHING_FLOOR
        power, whitened, dimensions = _spectra(_even_series(history, machines))
        # Each spectrum counts alike, so that one slammed door cannot bury a minute of breathing.
        whitened /= whitened.mean(1, keepdims=True) + TINY
        deviations = self._deviations(whitened, np.sqrt(2 / dimensions)[:, None])
        weights = history.weights[:, None]
        rms = np.sqrt(power[:, _BAND]) * weights * sensitivity**2
        # A machine can be as loud, but at every frequency.
        loud = (rms > LOUD_RMS) & (power[:, _BAND] > _LOUD_RATIO * power[:, -6:].mean(1)[:, None])
        needed = np.where(loud, LOUD_DEVIATIONS, LINE_DEVIATIONS)
        scores = np.minimum(deviations * weights / needed, rms / floor)
        heard = np.count_nonzero(history.shape, axis=1) >= MIN_ROW_RATE_HZ * HISTORY_S
        usable = np.resize(links, len(heard)) & heard
        return Breathing(float(scores[usable].max(initial=0)), bool(loud[usable].any()))

    def _deviations(self, spectrum: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """[views, band]. `spread` is the deviation of one spectrum's log prominence in noise."""
        kept = 1 - SURVEY_S / _MEMORY_S
        self._sum = widened(self._sum, len(spectrum)) * kept + spectrum
        self._weight = self._weight * kept + 1
        newest, mean = _log_prominence(np.stack([spectrum, self._sum])) / spread
        if mean.max() - newest.max() > _GONE_DEVIATIONS:
            self.forget()  # or a strong line would linger for minutes after its source
            return newest
        windows = 1 + (self._weight - 1) * SURVEY_S / _INDEPENDENT_S
        return np.maximum(newest, mean * windows**0.5)


def _is_running(history: History, machines: np.ndarray) -> bool:
    if not machines.size:
        return False
    stir = centred(history.pattern @ machines.mT, history.shape)
    rows = np.count_nonzero(history.shape, axis=1)[:, None]
    return bool(((stir**2).sum(1) > rows * _FLOOR_BESIDE_MACHINES**2).any())


def _even_series(history: History, machines: np.ndarray) -> np.ndarray:
    """Smooth terms in time order, [views, rows, terms]. Lines bridge gaps and strays."""
    views = np.arange(len(history.shape))[:, None]
    heard = history.shape != NO_SHAPE
    counts = np.maximum(heard.sum(1, keepdims=True), 1)
    terms = centred(history.pattern @ without(_TERMS, machines).mT, history.shape)

    energy = np.vecdot(terms, terms)
    typical = np.sort(energy)[views, -((counts + 1) // 2)]
    order = history.last()
    kept = (heard & (energy <= _STRAY_ENERGY * typical))[:, order]
    rows = np.arange(HISTORY_ROWS)
    before = np.maximum.accumulate(np.where(kept, rows, kept.argmax(1)[:, None]), 1)
    later = np.where(kept, rows, before[:, -1:])[:, ::-1]
    after = np.minimum.accumulate(later, 1)[:, ::-1]
    share = ((rows - before) / np.maximum(after - before, 1)).astype(np.float32) * (after > before)
    start = terms[views, order[before]]
    return start + (terms[views, order[after]] - start) * share[..., None]


def _spectra(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Power and whitened power, [views, frequencies], and the noise's dimensions, [views]."""
    steps = np.diff(series, 2, axis=1)
    noise = steps.mT @ steps
    # A slow link has too few steps to estimate a covariance, so it leans towards white noise of
    # the level in the finest terms.
    variances = noise.diagonal(0, 1, 2)
    level = 2 * variances[:, _SMOOTH_TERMS - 1 :: _SMOOTH_TERMS].max(1) + 1e-4 * variances.max(1)
    ridge = (level + 1e-12)[:, None, None] * np.eye(len(_TERMS), dtype=np.float32)
    inverse = np.linalg.inv(noise + ridge)
    # Twice over: whitening alone would leave a fan's slow part as loud as its noise allows.
    whitening = inverse @ inverse * level[:, None, None]
    left = whitening @ noise
    dimensions = np.trace(left, 0, 1, 2) ** 2 / ((left * left.mT).sum((1, 2)) + TINY)

    lines = _WAVES @ series
    both = np.stack([np.vecdot(lines, lines), np.vecdot(lines @ whitening, lines)])
    power, whitened = both.reshape(2, len(series), 2, -1).sum(2)
    return power, whitened, np.maximum(dimensions, _MIN_DIMENSIONS)


def _log_prominence(spectra: np.ndarray) -> np.ndarray:
    """How far each line of the band stands over the dips beside it: [..., band]."""
    dips = spectra[..., _SIDES].min(-1).max(-1)
    median = np.sort(spectra)[..., len(_FREQUENCIES_HZ) // 2, None]
    return np.log((spectra[..., _BAND] + TINY) / (np.maximum(dips, median) + TINY))
