"""Trains the default network, from nothing or from another model's weights."""

from collections.abc import Sequence

import numpy as np
import onnx
import torch
from onnx.numpy_helper import to_array

from stirwave.errors import UserError
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.metadata import ModelInfo
from stirwave.inference.model import Model
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.gesture import committee, dense_fitting
from stirwave_models.gesture.calibration import calibrate
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.fitting import fit_stream_net, validation_streams
from stirwave_models.gesture.live import LiveNet
from stirwave_models.gesture.network import CONTEXT_FRAMES, StreamNet
from stirwave_models.gesture.streams import Composer
from stirwave_models.gesture.tally import fit_tally
from stirwave_models.options import Run

_WIDTH, _WIDE_WIDTH = 64, 96
_MANY_TAKES = 3000


def train_default(
    info: ModelInfo,
    settings: GestureSettings,
    clips: Sequence[Clip],
    validation: Sequence[Clip],
    others: Sequence[Clip],
    run: Run,
    base: Model | None = None,
) -> tuple[Model, loop.History]:
    """`others` are simulated people, with no gesture to name. A tenth goes to validation."""
    labels, links = info.labels, len(info.links)
    is_many = len(clips) >= dense_fitting.LEAST_TAKES
    is_dense = not clips[0].is_measured and (is_many or info.data.origin == "projected")
    aside = len(others) // 10
    streams = validation_streams(validation, others[:aside], run.seed, is_dense)

    def train(own: Run) -> committee.Fitted:
        if base:
            network = load_network(base, labels)
        elif is_dense:
            network = DenseNet(links, settings.values, len(labels), dense_fitting.WIDTH)
        else:
            width = _WIDE_WIDTH if len(clips) > _MANY_TAKES else _WIDTH
            network = StreamNet(links, settings.values, len(labels), width)
            if network.pattern:
                network.pattern.fit(clips)
        fit = dense_fitting.fit_dense if is_dense else fit_stream_net
        history = fit(network, labels, clips, others[aside:], streams, own, bool(base))
        network, tally = network.folded(), None
        if network.pattern and len(labels) > 1:
            tally = fit_tally(network, labels, clips, own, history)
        return committee.Fitted(network, tally, history)

    if settings.drift and not base and committee.is_worthwhile(len(clips), run):
        fitted = committee.train_committee(train, run, links, settings.values)
    else:
        fitted = train(run)
    live = LiveNet(fitted.network, fitted.tally)
    if streams:
        with torch.no_grad():
            answers = [
                live.replay(torch.as_tensor(each.frames[None]))[0].numpy() for each in streams
            ]
        takes = sum(clip.is_gesture for clip in validation)
        # Real gestures are found less surely than dense validation's, which would set the bar high.
        settings = calibrate(settings, labels, streams, answers, takes, confidence_only=is_dense)

    example = Composer(clips, (), 0, 0).compose(np.random.default_rng(0), [0], 2).frames
    model = export_onnx(
        live,
        info.model_copy(update={"features": settings.model_dump(mode="json")}),
        {"frames": example[None].copy(), "memory": np.ones(live.memory_shape, np.float32)},
        ["answers", "next_memory"],
        {"frames": {2: "frames"}, "answers": {1: "steps"}},
    )
    return model, fitted.history


def load_network(model: Model, labels: Sequence[str]) -> StreamNet:
    """An exported default network, with outputs for `labels`. A new one starts as their mean."""
    settings = model.settings(GestureSettings)
    stored = onnx.load_from_string(model.content).graph.initializer
    weights = {
        tensor.name.removeprefix("network."): torch.tensor(to_array(tensor)) for tensor in stored
    }
    refusal = UserError(f"--from needs a model of the default network, and {model.name} is not one")
    if (
        not {"head.weight", "hidden.conv.weight"} <= weights.keys()
        or settings.frames != CONTEXT_FRAMES
    ):
        raise refusal
    for name in ("head.weight", "head.bias"):
        old = weights[name]
        known = dict(zip(model.info.labels, old, strict=False))
        rows = [known.get(label, old[:-3].mean(0)) for label in labels]
        weights[name] = torch.stack([*rows, *old[-3:]])
    total, width = weights["hidden.conv.weight"].shape[:2]
    sizes = len(model.info.links), settings.values, len(labels), width
    is_dense = "read.conv.weight" not in weights
    network = (DenseNet(*sizes) if is_dense else StreamNet(*sizes, total // width)).folded()
    try:
        network.load_state_dict({name: weights[name] for name in network.state_dict()})
    except (KeyError, RuntimeError):
        raise refusal from None
    return network
