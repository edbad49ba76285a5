"""Loads model files, the user's and the bundled ones."""

from pathlib import Path

from stirwave.errors import UserError
from stirwave.inference.model import Model
from stirwave.storage.text import read_bytes

BUNDLED_PREFIX = "bundled:"
BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
MAX_MODEL_BYTES = 1 << 30


def bundled_models() -> dict[str, Path]:
    return {BUNDLED_PREFIX + each.stem: each for each in BUNDLED_FOLDER.glob("*.onnx")}


def load_model(path: str | Path) -> Model:
    """`bundled:NAME` names a model that comes with stirwave."""
    file = Path(path)
    if str(path).startswith(BUNDLED_PREFIX):
        bundled = bundled_models()
        if str(path) not in bundled:
            raise UserError(f"there is no {path}; choose from {', '.join(sorted(bundled))}")
        file = bundled[str(path)]
    return Model(read_bytes(file, MAX_MODEL_BYTES), file.name)
