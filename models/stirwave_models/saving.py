"""Writes a model file without losing anything that is already there."""

import logging
import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from stirwave.errors import UserError
from stirwave.inference.metadata import METADATA_KEY, ModelInfo
from stirwave.inference.model import Model
from stirwave.storage import atomic

if TYPE_CHECKING:
    import onnx

log = logging.getLogger(__name__)


def check_output(path: Path, inputs: Iterable[Path | str | None] = ()) -> None:
    """Refuses, before any training time is spent, a path that cannot or must not be written."""
    atomic.check_output(path, [Path(given) for given in inputs if given], force=True)
    if path.exists() and path.suffix.lower() != ".onnx":
        raise UserError(f"{path} exists and is not an .onnx file; choose another name")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise UserError(f"cannot write {path}: {folder} is not a writable folder")


def with_metadata(proto: onnx.ModelProto, info: ModelInfo, name: str = "the new model") -> Model:
    import onnx

    properties = {entry.key: entry.value for entry in proto.metadata_props}
    onnx.helper.set_model_props(proto, properties | {METADATA_KEY: info.model_dump_json()})
    return Model(proto.SerializeToString(), name)


def with_scores(model: Model, scores: dict[str, float]) -> Model:
    """Scores are measured on the exported model, so they are added to it afterwards."""
    import onnx

    measured = {name: float(value) for name, value in scores.items() if math.isfinite(value)}
    info = model.info.model_copy(update={"scores": measured})
    return with_metadata(onnx.load_from_string(model.content), info, model.name)


def save_model(model: Model, path: Path) -> None:
    """`path` holds a whole model at every moment, so a daemon may reload it at any time."""
    if path.exists() and path.read_bytes() != model.content:
        kept = atomic.keep_copy(path)
        log.warning(f"{path} already existed; that model is kept as {kept}")
    atomic.atomic_write(path, model.content)
