"""Opens an exported default network for further training."""

from collections.abc import Sequence

import onnx
import torch
from onnx.numpy_helper import to_array
from torch import Tensor

from stirwave.errors import UserError
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.model import Model
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.flat_network import FlatNet
from stirwave_models.gesture.network import CONTEXT_FRAMES, StreamNet


def load_network(model: Model, labels: Sequence[str]) -> StreamNet | DenseNet:
    """It has outputs for `labels`. A new one starts as the mean of the old."""
    settings = model.settings(GestureSettings)
    refusal = UserError(f"--from needs a model of the default network, and {model.name} is not one")
    if settings.frames != CONTEXT_FRAMES:
        raise refusal
    stored = onnx.load_from_string(model.content).graph.initializer
    weights = {each.name.removeprefix("network."): torch.tensor(to_array(each)) for each in stored}
    try:
        network = _network_for(weights, len(model.info.links), settings.values, len(labels))
        state = {name: weights[name] for name in network.state_dict()}
        for name, old in state.items():
            if name.endswith(("head.weight", "head.bias")):
                known = dict(zip(model.info.labels, old, strict=False))
                rows = [known.get(label, old[:-3].mean(0)) for label in labels]
                state[name] = torch.stack([*rows, *old[-3:]])
        network.load_state_dict(state)
    except KeyError, RuntimeError:
        raise refusal from None
    return network


def _network_for(
    weights: dict[str, Tensor], links: int, values: int, labels: int
) -> StreamNet | DenseNet:
    if members := [each for name, each in weights.items() if name.endswith("hidden.mix.weight")]:
        return DenseNet(links, labels, len(members[0]), len(members)).folded()
    total, width = weights["hidden.conv.weight"].shape[:2]
    if "read.conv.weight" in weights:
        return StreamNet(links, values, labels, width, total // width).folded()
    return FlatNet(links, values, labels, width).folded()
