"""Writes exported arrays as NumPy or MATLAB files, or as a picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stirwave.errors import UserError
from stirwave.features.doppler import FREQUENCIES_HZ
from stirwave.outputs.pictures import check_picture, draw_export, save_figure
from stirwave.storage.atomic import atomic_open, check_output

_SUFFIXES = (".npz", ".mat", ".png")
_MAX_MAT_BYTES = 2**31 - 1  # MATLAB's limit for one variable in this format


def check_export(path: Path, inputs: Iterable[Path], force: bool) -> None:
    """Raises before the work, not after it."""
    # An export is replaced with a word. A `.mat` file is as likely to be somebody's data.
    is_precious = path.suffix.lower() == ".mat" and path.is_file() and path.stat().st_size > 0
    check_output(path, inputs, force or not is_precious)
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path} must end in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}")
    if path.suffix.lower() == ".png":
        check_picture(path)


def write_export(
    path: Path, what: str, t: np.ndarray, values: np.ndarray, links: Sequence[str]
) -> None:
    if path.suffix.lower() == ".png":
        save_figure(draw_export(what, t, values, links), path)
        return
    arrays: dict[str, Any] = {"t": t, what: values, "links": np.array(links)}
    if what in ("dfs", "sen"):
        arrays["frequency_hz"] = FREQUENCIES_HZ
    with atomic_open(path) as file:
        if path.suffix.lower() == ".npz":
            np.savez(file, **arrays)
        elif values.nbytes > _MAX_MAT_BYTES:
            raise UserError("the array is over MATLAB's limit of 2 GB; write a .npz")
        else:
            from scipy.io import savemat

            savemat(file, arrays)
