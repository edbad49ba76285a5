"""Reads Doppler spectra from `.mat` files: `doppler_spectrum`, or `csi_mat` to transform."""

import functools
import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from scipy.io import loadmat, whosmat

from stirwave.errors import UserError
from stirwave.features.doppler import BINS, FRAME_RATE_HZ, FREQUENCIES_HZ, WINDOW_RATE_HZ
from stirwave.layout import MAX_LINKS
from stirwave_models.sen.spectra import transform

SPECTRUM, SERIES, PROFILE = "doppler_spectrum", "csi_mat", "velocity_spectrum_ro"
MAX_VALUES = 50_000_000  # a minute of six spectra is 44 million
_HOP = WINDOW_RATE_HZ // FRAME_RATE_HZ
_SHORTEST = 10 * _HOP
_CLEAR_HZ = 10
_VOTERS = 12


def describe(path: Path) -> tuple[str, tuple[int, ...]]:
    """Which of our variables the file holds, and its shape, without reading the values."""
    with _reading(path):
        shapes = {name: shape for name, shape, _ in whosmat(path)}
    name = next((name for name in (SERIES, SPECTRUM, PROFILE) if name in shapes), None)
    if name is None:
        raise UserError(f"{path} holds none of {SPECTRUM}, {SERIES} and {PROFILE}")
    if np.prod(shapes[name], dtype=float) > MAX_VALUES:
        raise UserError(f"{path} is over the limit of {MAX_VALUES:,} values")
    return name, shapes[name]


def count_links(path: Path, name: str, shape: tuple[int, ...]) -> int:
    if name == SERIES and len(shape) == 2:
        samples, links = shape
    elif name == SPECTRUM and len(shape) == 3 and shape[1] == BINS:
        links, _, samples = shape
    else:
        wanted = "[time, links]" if name == SERIES else f"[links, {BINS}, time]"
        raise UserError(f"{path} has {name} of shape {list(shape)}, not {wanted}")
    if samples < _SHORTEST or not 1 <= links <= MAX_LINKS:
        raise UserError(f"{path} has {samples} samples of {links} links, which is no gesture")
    return links


def read(path: Path, name: str) -> np.ndarray:
    """With zeros for what is not a number: Widar's own code divides a dead receiver by zero."""
    with _reading(path):
        values = loadmat(path, variable_names=[name]).get(name)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "iufc":
        raise UserError(f"{path} holds no array of numbers named {name}")
    values = np.where(np.isfinite(values), values, 0)
    if not values.any():
        raise UserError(f"{path} holds no signal")
    return values / np.abs(values).max()


def read_power(path: Path, name: str, window: int) -> np.ndarray:
    """float32 [links, frames, 121]: 100 frames a second, in ascending order of frequency."""
    values = read(path, name)
    if name == SERIES:
        padded = np.pad(values.T - values.mean(0)[:, None], [(0, 0), (window // 2, window // 2)])
        windows = np.lib.stride_tricks.sliding_window_view(padded, window, axis=1)[:, ::_HOP]
        return (np.abs(windows @ transform(window)) ** 2).astype(np.float32)
    power = np.abs(values[..., ::_HOP]).swapaxes(1, 2).astype(np.float32)
    lead_hz = _lead_of_ascending_hz(power)
    if abs(lead_hz) < _CLEAR_HZ:
        lead_hz = _folder_lead_hz(path.parent)
    return power if lead_hz > 0 else np.roll(power, BINS // 2, axis=2)


def _lead_of_ascending_hz(power: np.ndarray) -> float:
    """How much nearer to 0 Hz the power lies if the bins ascend than if they start at 0 Hz.

    Files come in both orders and do not say which, but a body's echo gathers at low frequencies.
    """
    distance_hz = np.abs(FREQUENCIES_HZ)
    total = power.sum((0, 1), dtype=float)
    return float(total @ (np.fft.ifftshift(distance_hz) - distance_hz) / max(total.sum(), 1e-30))


@functools.lru_cache(maxsize=8)
def _folder_lead_hz(folder: Path) -> float:
    """For a gesture so fast that its own file is unclear: what the files beside it show."""
    paths = sorted(folder.glob("*.[mM][aA][tT]"))
    lead_hz = 0.0
    for path in itertools.islice(paths, 0, None, max(1, len(paths) // _VOTERS)):
        with suppress(UserError):
            count_links(path, SPECTRUM, describe(path)[1])
            lead_hz += _lead_of_ascending_hz(np.abs(read(path, SPECTRUM)).swapaxes(1, 2))
    return lead_hz


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except NotImplementedError:
        raise UserError(f"{path} is in MATLAB's 7.3 format; save it with -v7") from None
    except Exception as error:  # SciPy raises many kinds on a damaged file
        raise UserError(f"{path} is not a readable .mat file: {error}") from None
