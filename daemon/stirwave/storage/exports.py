"""Writes exported arrays as NumPy or MATLAB files, or as a picture."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stirwave.errors import UserError
from stirwave.outputs.pictures import draw_export, new_figure
from stirwave.storage.atomic import atomic_open, check_output

_SUFFIXES = (".npz", ".mat", ".png")
_MAX_MAT_BYTES = 2**31 - 1  # MATLAB's limit for one variable in this format


def check_export(path: Path, inputs: Iterable[Path]) -> None:
    """Raises before the work, not after it."""
    check_output(path, inputs, force=True)  # an export can always be made again
    if path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{path} must end in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}")
    if path.suffix.lower() == ".png":
        new_figure(1, 1)


def write_export(
    path: Path, what: str, t: np.ndarray, values: np.ndarray, links: Sequence[str]
) -> None:
    arrays: dict[str, Any] = {"t": t, what: values, "links": np.array(links)}
    if what in ("dfs", "sen"):
        arrays["frequency_hz"] = np.arange(values.shape[-1]) - values.shape[-1] // 2
    with atomic_open(path) as file:
        match path.suffix.lower():
            case ".npz":
                np.savez(file, **arrays)
            case ".mat":
                from scipy.io import savemat

                if values.nbytes > _MAX_MAT_BYTES:
                    raise UserError("the array is over MATLAB's limit of 2 GB; write a .npz")
                savemat(file, arrays)
            case _:
                draw_export(what, t, values, links).savefig(file, format="png")
