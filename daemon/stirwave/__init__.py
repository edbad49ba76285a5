"""Real-time Wi-Fi sensing from Intel 5300 CSI."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stirwave.api import Reading, dfs, mltf, replay, sen
    from stirwave.errors import UserError
    from stirwave.storage.datasets import open_dataset
    from stirwave.storage.log_arrays import read_log

# ONNX Runtime's wheels report to their maker unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = ["Reading", "UserError", "dfs", "mltf", "open_dataset", "read_log", "replay", "sen"]

_MODULES = {
    "UserError": "stirwave.errors",
    "open_dataset": "stirwave.storage.datasets",
    "read_log": "stirwave.storage.log_arrays",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the commands start quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'stirwave' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES.get(name, "stirwave.api")), name)
