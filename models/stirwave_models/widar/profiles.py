"""Keeps velocity profiles on disk, so that memory does not grow with their number."""

import os
import tempfile
import weakref
from pathlib import Path

import numpy as np

from stirwave.errors import UserError
from stirwave_models.widar import matlab
from stirwave_models.widar.projection import ENTRY, FRAME_RATE_HZ, SIDE, to_entries

SHORTEST_FRAMES = 3
LONGEST_S = 60
MAX_BYTES = 2 << 20


class ProfileStore:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # lives as long as the store
        weakref.finalize(self, self._file.close)
        self._offsets = [0]

    def add(self, path: Path) -> int:
        """Reads a profile's `.mat` file, and returns its index."""
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is too large for a velocity profile")
        profile = np.abs(matlab.read(path, matlab.PROFILE))
        shape = profile.shape
        if len(shape) != 3 or shape[:2] != (SIDE, SIDE):
            raise UserError(f"{path} has shape {list(shape)}, not [{SIDE}, {SIDE}, frames]")
        if not SHORTEST_FRAMES <= shape[2] <= LONGEST_S * FRAME_RATE_HZ:
            raise UserError(f"{path} has {shape[2]} frames, which is no gesture")
        self._file.write(to_entries(profile).tobytes())
        self._offsets.append(self._file.tell())
        return len(self._offsets) - 2

    def entries(self, index: int) -> np.ndarray:
        start, end = self._offsets[index : index + 2]
        return np.frombuffer(os.pread(self._file.fileno(), end - start, start), ENTRY)
