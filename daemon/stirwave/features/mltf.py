"""Multi-link time-frequency (MLTF) images: how far each amplitude is from the empty room's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from stirwave.features.rows import ROW_S, ROW_VALUES, ROWS_PER_BLOCK, Rows
from stirwave.schema import Schema

IMAGE_ROWS = 90
# A link that fills fewer of an image's rows than this is left out of the image.
MIN_HEARD_SHARE = 0.1
_STALE_ROWS = 40  # and so is one that has filled none of this many


class MltfSettings(Schema):
    """A location model's feature settings."""

    rows: int = Field(IMAGE_ROWS, ge=16, le=1000)
    interval_s: float = Field(1.0, ge=ROW_S * ROWS_PER_BLOCK, le=60)


@dataclass(frozen=True, eq=False)
class Image:
    t: float  # the end of the last row
    dynamics_db: np.ndarray  # float32 [links, rows, 90]; zero on a link that is not usable
    ambient: np.ndarray  # float32 [links, 90]: the empty room's amplitude, in sqrt(mW)
    usable: np.ndarray  # bool [links]: alive, heard, and with a baseline for its shape

    @property
    def mltf(self) -> np.ndarray:
        """The published layout, [rows, 90, links]."""
        return self.dynamics_db.transpose(1, 2, 0)

    def amplitude(self, stretches: int = 1, rows: int | None = None) -> np.ndarray:
        """The mean over each of the last stretches of `rows`: [stretches, links, 90]."""
        links, all_rows, _ = self.dynamics_db.shape
        rows = rows or all_rows
        last_db = self.dynamics_db[:, -stretches * rows :].reshape(links, stretches, rows, -1)
        mean_db = np.full(rows, 1 / rows, np.float32) @ last_db
        return self.ambient * _from_db(mean_db.swapaxes(0, 1))


class MltfStream:
    """Gives the first image once its rows have passed, and then one each interval."""

    def __init__(self, links: Sequence[int], settings: MltfSettings | None = None) -> None:
        self._links = np.array(links)
        self._settings = settings or MltfSettings()
        self._amplitude: list[np.ndarray] = []
        self._ambient_db: list[np.ndarray] = []
        self._dynamics_db = np.zeros((len(links), 0, ROW_VALUES), np.float32)
        self._heard = np.zeros((len(links), 0), bool)
        self._last_ambient_db = np.zeros((len(links), ROW_VALUES), np.float32)
        self._row_count = 0
        self._image_count = 0

    def step(self, rows: Rows, ambient_db: np.ndarray, alive: np.ndarray) -> Image | None:
        """`ambient_db` is [links, rows, 90], NaN where there is none; `alive` is [links]."""
        self._amplitude.append(rows.amplitude)
        self._ambient_db.append(ambient_db)
        self._row_count += rows.amplitude.shape[1]
        due = self._settings.rows + self._image_count * self._settings.interval_s / ROW_S
        if self._row_count < due:
            return None
        self._image_count += 1
        self._take_in_rows()
        usable, dynamics_db = alive[self._links], self._dynamics_db
        if not self._heard.all():
            usable &= self._heard.mean(1) >= MIN_HEARD_SHARE
            usable &= self._heard[:, -_STALE_ROWS:].any(1)
            links = np.arange(len(usable))[:, None]
            dynamics_db = dynamics_db[links, nearest_heard(self._heard)]
        if not usable.all():
            dynamics_db = dynamics_db * usable[:, None, None]
        return Image(rows.end_s, dynamics_db, _from_db(self._last_ambient_db), usable)

    def _take_in_rows(self) -> None:
        """Rows wait until an image is due, because a NumPy call costs more than its work here."""
        amplitude = np.concatenate(self._amplitude, 1)[self._links]
        ambient_db = np.concatenate(self._ambient_db, 1)[self._links]
        self._amplitude, self._ambient_db = [], []
        with np.errstate(divide="ignore", invalid="ignore"):
            dynamics_db = 20 * np.log10(amplitude) - ambient_db
        known = np.isfinite(dynamics_db)
        if known.all():
            heard, self._last_ambient_db = known[..., 0], ambient_db[:, -1]
        else:
            heard, dynamics_db = known.any(2), _fill_with_row_mean(dynamics_db, known)
            links = np.flatnonzero(heard.any(1))
            last_db = ambient_db[links, -1 - heard[links, ::-1].argmax(1)]
            self._last_ambient_db[links] = _fill_with_row_mean(last_db, np.isfinite(last_db))

        keep = slice(-self._settings.rows, None)
        self._dynamics_db = np.concatenate([self._dynamics_db, dynamics_db], 1)[:, keep]
        self._heard = np.concatenate([self._heard, heard], 1)[:, keep]


def _from_db(decibels: np.ndarray) -> np.ndarray:
    return np.exp(decibels * np.float32(np.log(10) / 20))


def _fill_with_row_mean(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """An absent antenna takes the mean of the others, so that it does not dilute a shadow."""
    counts = np.maximum(known.sum(-1, keepdims=True, dtype=np.float32), 1)
    return np.where(known, values, values.sum(-1, where=known, keepdims=True) / counts)


def nearest_heard(heard: np.ndarray) -> np.ndarray:
    """For each row, the nearest one that has a packet: int [links, rows]."""
    count = heard.shape[1]
    rows = np.arange(count)
    before = np.maximum.accumulate(np.where(heard, rows, -2 * count), 1)
    after = np.minimum.accumulate(np.where(heard, rows, 3 * count)[:, ::-1], 1)[:, ::-1]
    return np.where(rows - before <= after - rows, before, after).clip(0, count - 1)
