"""Wraps a foreign ONNX graph so that it takes and returns what stirwave's pipeline expects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper

from stirwave.errors import UserError
from stirwave.inference.model import runtime_message
from stirwave.storage.models import MAX_MODEL_BYTES
from stirwave.storage.text import read_bytes
from stirwave_models.adopt.axes import ORDERS, Axes, Size

_FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16}
_LEAST_PROBABILITY = 1e-30


class Foreign:
    """A model as it came, with one input. Its first output is the answer."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        content = read_bytes(path, MAX_MODEL_BYTES)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        try:
            self.proto = onnx.load_from_string(content)
            onnx.load_external_data_for_model(self.proto, str(path.parent))
            graph = self.proto.graph
            weights = {weight.name for weight in graph.initializer}
            inputs = [value for value in graph.input if value.name not in weights]
            for value in inputs:
                for batch in value.type.tensor_type.shape.dim[:1]:
                    batch.dim_param = "batch"
            del graph.value_info[:]  # they may hold the batch size of the export
            self._session = onnxruntime.InferenceSession(
                self.proto.SerializeToString(), options, enable_fallback=False
            )
        except Exception as error:  # protobuf's, ONNX's and the runtime's share no narrower base
            raise UserError(
                f"{path} is not a usable ONNX model: {runtime_message(error)}"
            ) from None
        if len(inputs) != 1 or inputs[0].type.tensor_type.elem_type not in _FLOATS:
            names = ", ".join(value.name for value in inputs) or "none"
            raise UserError(f"{path} must have one input of real numbers; its inputs are {names}")
        self.input = inputs[0]
        tensor = self.input.type.tensor_type
        self.shape: list[Size] = [axis.dim_value or None for axis in tensor.shape.dim]
        self._dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)

    def run(self, values: np.ndarray) -> np.ndarray:
        try:
            output = self._session.run(None, {self.input.name: values.astype(self._dtype)})[0]
        except Exception as error:
            problem = f"fails on a sample of shape {list(values.shape)}: {runtime_message(error)}"
            raise UserError(f"{self.name} {problem}") from None
        if not isinstance(output, np.ndarray) or output.dtype.kind != "f":
            raise UserError(f"the first output of {self.name} is not an array of real numbers")
        if not np.isfinite(output).all():
            raise UserError(f"{self.name} returns NaN or infinity on a sample")
        return output.astype(np.float32)


def wrap(foreign: Foreign, axes: Axes, ending: str, width: int) -> onnx.ModelProto:
    """`ending` is none, log, sigmoid, or the order of a complex output's axes: PB or BP."""
    proto = onnx.ModelProto()
    proto.CopyFrom(foreign.proto)
    graph = proto.graph
    nodes = _Nodes(f"stirwave{len(graph.node)}")

    own_input = value = nodes.new_name()
    if axes.task == "gesture":  # each frame to [0, 1]: the pool takes frames for channels
        value = nodes.add("Add", value, nodes.add("GlobalMaxPool", nodes.add("Neg", value)))
        largest = nodes.add("Max", nodes.add("GlobalMaxPool", value), nodes.constant(1e-30))
        value = nodes.add("Div", value, largest)
    value = nodes.add("Transpose", value, perm=axes.permutation())
    value = nodes.reshape(value, axes.shape(axes.order))
    nodes.add("Cast", value, to=foreign.input.type.tensor_type.elem_type)
    nodes.made[-1].output[0] = foreign.input.name
    nodes.made.extend(foreign.proto.graph.node)

    value = nodes.add("Cast", graph.output[0].name, to=TensorProto.FLOAT)
    if ending == "log":
        value = nodes.add("Log", nodes.add("Max", value, nodes.constant(_LEAST_PROBABILITY)))
    elif ending == "sigmoid":
        value = nodes.add("Sigmoid", value)
    elif ending in ("PB", "BP"):
        squares = nodes.reshape(nodes.add("Mul", value, value), axes.shape(ending))
        if ending == "PB":
            squares = nodes.add("Transpose", squares, perm=[0, 2, 1])
        value = nodes.add("Sqrt", nodes.add("MatMul", squares, nodes.constant([[1], [1]])))
    value = nodes.reshape(value, [width])

    def described(name: str, shape: Sequence[int]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", *shape])

    weights = [entry for entry in foreign.proto.graph.input if entry.name != foreign.input.name]
    del graph.node[:], graph.input[:], graph.output[:]
    graph.node.extend(nodes.made)
    graph.input.extend([described(own_input, axes.shape(ORDERS[axes.task][0])), *weights])
    graph.output.append(described(value, [width]))
    return proto


class _Nodes:
    """Makes only operators whose form is the same in every operator set from 9 on."""

    def __init__(self, prefix: str) -> None:
        self.made: list[onnx.NodeProto] = []
        self._prefix, self._count = prefix, 0

    def new_name(self) -> str:
        self._count += 1
        return f"{self._prefix}_{self._count}"

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = self.new_name()
        self.made.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, values: object, dtype: type = np.float32) -> str:
        return self.add("Constant", value=onnx.numpy_helper.from_array(np.array(values, dtype)))

    def reshape(self, value: str, shape: Sequence[int]) -> str:
        return self.add("Reshape", value, self.constant([-1, *shape], np.int64))
