"""Fits the default network to streams of clips, and calibrates its spotter on validation clips."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    smooth_l1_loss,
)

from stirwave_models import loop
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.dense import DenseComposer
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.network import StreamNet
from stirwave_models.gesture.streams import Composer, Stream
from stirwave_models.options import Run

GESTURES_PER_BATCH = 24
LENGTH_MULTIPLE = 128  # few distinct lengths let PyTorch reuse its convolution plans
_FEW_TAKES = 500
LEAST_STEPS_PER_EPOCH = 50
_VALIDATION_GESTURES = 480
_LEARNING_RATE, _ADAPTING_RATE = 6e-3, 6e-4
_OTHER_SHARE = 0.5
_DRIFT_STEPS = 1200
_NOISE, _DRIFT_NOISE = 0.7, 0.35  # with drift, it is the tally's job to know new people


@dataclass(frozen=True)
class Plan:
    composer: Composer | DenseComposer
    optimiser: torch.optim.Optimizer
    per_batch: int  # gestures
    steps: int
    finding_weight: float = 4  # in the loss, where naming has 1
    schedule: Callable[[float], float] = loop.warm_cosine


def variety(clips: Sequence[Clip]) -> float:
    return min(1.0, math.sqrt(_FEW_TAKES / sum(clip.is_gesture for clip in clips)))


def default_steps(gestures: int, adapting: bool) -> int:
    """Each gesture is seen 200 times, or as often as about five minutes allow."""
    return min(12_000, max(300 if adapting else 600, 200 * gestures // GESTURES_PER_BATCH))


def validation_streams(
    clips: Sequence[Clip], others: Sequence[Clip], seed: int, is_dense: bool = False
) -> list[Stream]:
    """Mildly varied, and repeated, so that a handful of takes gives a steady figure.

    Their patterns are swapped as in training, which is the nearest thing to a new person.
    Dense ones all look measured, so that confidence is calibrated for what the model will meet.
    """
    composer = (
        DenseComposer(clips, others, 1) if is_dense else Composer(clips, others, 0.2, _OTHER_SHARE)
    )
    rng = np.random.default_rng([seed, 1])
    if not composer.gestures:
        return []
    count = min(_VALIDATION_GESTURES, 8 * len(composer.gestures))
    order = np.resize(rng.permutation(len(composer.gestures)), count)
    parts = np.array_split(order, math.ceil(count / GESTURES_PER_BATCH))
    return [composer.compose(rng, part.tolist(), LENGTH_MULTIPLE) for part in parts]


def fit_sparse(
    network: StreamNet | DenseNet,
    labels: Sequence[str],
    clips: Sequence[Clip],
    others: Sequence[Clip],
    validation: Sequence[Stream],
    run: Run,
    adapting: bool = False,
) -> loop.History:
    """`others` hold no gesture, and come from elsewhere than the user's takes."""
    composer = Composer(clips, others, variety(clips), _OTHER_SHARE)
    steps = default_steps(len(composer.gestures), adapting)
    if isinstance(network, StreamNet):
        network.noise = (_DRIFT_NOISE if network.pattern else _NOISE) * variety(clips) ** 2
        if network.pattern and steps > _DRIFT_STEPS:  # it learns sooner, and then learns the people
            steps = max(_DRIFT_STEPS, steps // 3)
    rate = _ADAPTING_RATE if adapting else _LEARNING_RATE
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    plan = Plan(composer, optimiser, GESTURES_PER_BATCH, steps)
    return fit_streams(network, labels, plan, validation, run)


def fit_streams(
    network: nn.Module, labels: Sequence[str], plan: Plan, validation: Sequence[Stream], run: Run
) -> loop.History:
    count = len(plan.composer.gestures)
    steps_per_epoch = max(LEAST_STEPS_PER_EPOCH, count // plan.per_batch)

    def batch(stream: Stream) -> loop.Batch:
        return stream.frames[None], *stream.targets(labels)

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        order = np.resize(rng.permutation(count), (steps_per_epoch, plan.per_batch))
        for chosen in order.tolist():
            yield batch(plan.composer.compose(rng, chosen, LENGTH_MULTIPLE))

    def loss(frames: Tensor, *targets: Tensor) -> Tensor:
        answers = network(frames)  # of each member, and perhaps for the odd steps only
        stride = len(targets[0]) // answers.shape[1]
        label, ended, since_s = (
            torch.cat([each[stride - 1 :: stride]] * len(answers)) for each in targets
        )
        answers, named, sure = answers.flatten(0, 1), label >= 0, ended >= 0
        naming = cross_entropy(answers[named, :-3], label[named], label_smoothing=0.05)
        finding = binary_cross_entropy_with_logits(answers[sure, -3], ended[sure])
        timing = smooth_l1_loss(answers[named, -2:], since_s[named], beta=0.2)
        return naming + plan.finding_weight * (finding + timing / 4)

    checks = [[torch.as_tensor(part, device=run.device) for part in batch(s)] for s in validation]

    def validate() -> float:
        return float(np.mean([loss(*check).item() for check in checks]))

    return loop.fit(
        network,
        plan.optimiser,
        run,
        batches=batches,
        steps_per_epoch=steps_per_epoch,
        default_epochs=math.ceil(plan.steps / steps_per_epoch),
        loss=loss,
        validate=validate if checks else None,
        schedule=plan.schedule,
    )
