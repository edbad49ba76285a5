"""An ONNX model with its metadata, run on one thread."""

import json

import numpy as np
from pydantic import ValidationError

from stirwave.errors import UserError
from stirwave.inference.metadata import METADATA_KEY, METADATA_VERSION, ModelInfo
from stirwave.schema import Schema, describe_problem


class ModelError(Exception):
    """A model failed on an input. Its detector is suspended, and the rest goes on."""


class Model:
    def __init__(self, content: bytes, name: str) -> None:
        import onnxruntime  # slow to import, and presence alone does not need it

        self.content = content
        self.name = name
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4  # failures arrive as exceptions
        try:
            self._session = onnxruntime.InferenceSession(
                content, options, ["CPUExecutionProvider"], enable_fallback=False
            )  # its fallback would print to standard output, and try the same again
            self._input_names = [node.name for node in self._session.get_inputs()]
            self.input_shapes = [node.shape for node in self._session.get_inputs()]
            metadata = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        except Exception as error:  # its exceptions share no narrower base
            raise UserError(
                f"{name} is not a usable ONNX model: {runtime_message(error)}"
            ) from None
        self.info = parse_metadata(metadata, name)

    def settings[Settings: Schema](self, schema: type[Settings]) -> Settings:
        """The metadata's feature settings, checked against the task's schema."""
        try:
            return schema.model_validate(self.info.features)
        except ValidationError as error:
            problem = describe_problem(error)
            raise UserError(f"{self.name} has wrong feature settings: {problem}") from None

    def run(self, *inputs: np.ndarray) -> list[np.ndarray]:
        try:
            outputs = self._session.run(None, dict(zip(self._input_names, inputs, strict=True)))
        except Exception as error:
            raise ModelError(f"the model failed: {runtime_message(error)}") from None
        for output in outputs:
            if not (isinstance(output, np.ndarray) and output.dtype.kind in "biuf"):
                raise ModelError("the model returned something other than arrays of numbers")
            if np.count_nonzero(np.isfinite(output)) < output.size:
                raise ModelError("the model returned NaN or infinity")
        return outputs


def parse_metadata(text: str | None, name: str) -> ModelInfo:
    if text is None:
        raise UserError(f"{name} has no stirwave metadata; add it with `stirwave-train adopt`")
    try:
        fields = json.loads(text)
    except ValueError, RecursionError:
        raise UserError(f"{name} has damaged metadata: it is not JSON") from None
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > METADATA_VERSION:
        raise UserError(f"{name} has metadata version {version}, from a newer stirwave; upgrade")
    try:
        return ModelInfo.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"{name} has damaged metadata: {describe_problem(error)}") from None


def runtime_message(error: Exception) -> str:
    """ONNX Runtime's messages run over lines, and may hold whole graphs."""
    return " ".join(str(error).split())[:300]
