"""Trains the default network, from nothing or from another model's weights."""

from collections.abc import Sequence

import numpy as np
import torch

from stirwave.inference.gesture import GestureSettings
from stirwave.inference.metadata import ModelInfo
from stirwave.inference.model import Model
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.gesture import committee, dense_fitting
from stirwave_models.gesture.calibration import calibrate
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.dense import MEASURED_SHARE
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.fitting import fit_sparse, validation_streams
from stirwave_models.gesture.live import Live, LiveDenseNet, LiveNet
from stirwave_models.gesture.network import StreamNet
from stirwave_models.gesture.stored import load_network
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
    measured_share: float = MEASURED_SHARE,
) -> tuple[Model, loop.History]:
    """`others` are simulated people, with no gesture to name. A tenth goes to validation.

    `measured_share` of the draws of bare spectra are made to look measured.
    """
    labels, links = info.labels, len(info.links)
    is_many = len(clips) >= dense_fitting.LEAST_TAKES
    is_dense = not clips[0].is_measured and (is_many or info.data.origin == "projected")
    aside = len(others) // 10
    streams = validation_streams(validation, others[:aside], run.seed, is_dense)

    def fit(network: StreamNet | DenseNet, own: Run) -> loop.History:
        arguments = network, labels, clips, others[aside:], streams, own, bool(base)
        if is_dense:
            return dense_fitting.fit_dense(*arguments, measured_share)
        return fit_sparse(*arguments)

    def train(network: StreamNet, own: Run) -> committee.Fitted:
        history = fit(network, own)
        network, tally = network.folded(), None
        if network.pattern and len(labels) > 1:
            tally = fit_tally(network, labels, clips, own, history)
        return committee.Fitted(network, tally, history)

    start = load_network(base, labels) if base else None
    if is_dense and not start:
        start = DenseNet(links, len(labels), dense_fitting.WIDTH, dense_fitting.MEMBERS)
    live: Live
    if isinstance(start, DenseNet):
        history = fit(start, run)
        live = LiveDenseNet(start.folded())
    else:
        if settings.drift and not start and committee.is_worthwhile(len(clips), run):
            fitted = committee.train_committee(
                lambda own: train(_new_network(info, settings, clips), own),
                run,
                links,
                settings.values,
            )
        else:
            fitted = train(start or _new_network(info, settings, clips), run)
        live, history = LiveNet(fitted.network, fitted.tally), fitted.history
    if streams:
        with torch.no_grad():
            answers = [
                live.replay(torch.as_tensor(each.frames[None]))[0].numpy() for each in streams
            ]
        takes = sum(clip.is_gesture for clip in validation)
        # Real gestures are found less surely than dense validation's, which would set the bar high.
        settings = calibrate(settings, labels, streams, answers, takes, confidence_only=is_dense)
    return _export(live, info, settings, clips), history


def _new_network(info: ModelInfo, settings: GestureSettings, clips: Sequence[Clip]) -> StreamNet:
    width = _WIDE_WIDTH if len(clips) > _MANY_TAKES else _WIDTH
    network = StreamNet(len(info.links), settings.values, len(info.labels), width)
    if network.pattern:
        network.pattern.fit(clips)
    return network


def _export(live: Live, info: ModelInfo, settings: GestureSettings, clips: Sequence[Clip]) -> Model:
    example = Composer(clips, (), 0, 0).compose(np.random.default_rng(0), [0], 2).frames
    return export_onnx(
        live,
        info.model_copy(update={"features": settings.model_dump(mode="json")}),
        {"frames": example[None].copy(), "memory": np.ones(live.memory_shape, np.float32)},
        ["answers", "next_memory"],
        {"frames": {2: "frames"}, "answers": {1: "steps"}},
    )
