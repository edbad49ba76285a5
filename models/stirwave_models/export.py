"""Turns a PyTorch network into a self-describing ONNX model, and checks that the two agree."""

import io
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import torch
from torch import nn

from stirwave.inference.metadata import ModelInfo
from stirwave.inference.model import Model
from stirwave_models.saving import with_metadata

OPSET = 17
TOLERANCE = 1e-3  # of the largest output


def export_onnx(
    network: nn.Module,
    info: ModelInfo,
    inputs: Mapping[str, np.ndarray],
    outputs: Sequence[str],
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
    tolerance: float = TOLERANCE,
) -> Model:
    """`inputs` are real examples, by name, in the order of `forward`'s arguments.

    `dynamic_axes` is `{"frames": {0: "batch", 1: "time"}}`.
    """
    network.cpu().eval()
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter needs no onnxscript
        torch.onnx.export(
            network,
            tuple(torch.as_tensor(array) for array in inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={name: dict(axes) for name, axes in (dynamic_axes or {}).items()},
            opset_version=OPSET,
            do_constant_folding=False,  # the runtime folds on loading, and the file stays small
            dynamo=False,
        )
    model = with_metadata(onnx.load_from_string(file.getvalue()), info)
    check_against(network, model, list(inputs.values()), tolerance)
    if dynamic_axes:  # tracing can freeze a size that is meant to be free
        shorter = []
        for name, array in inputs.items():
            free = dynamic_axes.get(name, {})
            sizes = [size - (axis in free and size > 1) for axis, size in enumerate(array.shape)]
            shorter.append(array[tuple(map(slice, sizes))])
        check_against(network, model, shorter, tolerance)
    return model


def check_against(
    network: nn.Module, model: Model, inputs: Sequence[np.ndarray], tolerance: float
) -> None:
    with torch.no_grad():
        result = network(*map(torch.as_tensor, inputs))
    expected = [result] if isinstance(result, torch.Tensor) else result
    for wanted, got in zip(expected, model.run(*inputs), strict=True):
        error = np.abs(wanted.numpy() - got).max() if wanted.shape == got.shape else np.inf
        if not error <= tolerance * max(1.0, float(wanted.abs().max())):
            raise RuntimeError(f"the ONNX model differs from the PyTorch network by {error:.3g}")
