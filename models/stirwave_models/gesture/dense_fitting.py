"""Fits the default network to dense streams of bare spectra."""

from collections.abc import Sequence

from torch import nn

from stirwave_models import loop
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.dense import DenseComposer
from stirwave_models.gesture.fitting import Plan, fit_streams
from stirwave_models.gesture.streams import Stream
from stirwave_models.muon import Muon
from stirwave_models.options import Run

WIDTH, MEMBERS = 128, 2
LEAST_TAKES = 1000  # of spectra that cannot be projected afresh; fewer need more variety
_GESTURES_PER_BATCH = 128
_VIEWS = 200  # of each gesture
_STEP_LIMITS = 300, 6000
_LEARNING_RATE, _ADAPTING_RATE = 0.014, 0.002


def fit_dense(
    network: nn.Module,
    labels: Sequence[str],
    clips: Sequence[Clip],
    others: Sequence[Clip],
    validation: Sequence[Stream],
    run: Run,
    adapting: bool,
    measured_share: float,
) -> loop.History:
    least, most = _STEP_LIMITS
    steps = min(most, max(least, _VIEWS * len(clips) // _GESTURES_PER_BATCH))
    rate = _ADAPTING_RATE if adapting else _LEARNING_RATE
    optimiser = Muon(network.parameters(), rate, weight_decay=0.08)
    # Naming is the hard part here, so finding weighs less.
    composer = DenseComposer(clips, others, measured_share)
    plan = Plan(composer, optimiser, _GESTURES_PER_BATCH, steps, 0.5, _warm_linear)
    return fit_streams(network, labels, plan, validation, run)


def _warm_linear(done: float) -> float:
    return min(1.0, 0.02 + done / 0.03) * (1 - done)
