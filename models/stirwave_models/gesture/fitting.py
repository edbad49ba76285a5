"""Fits the default network to streams of clips, and calibrates its spotter on validation clips."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import (
    binary_cross_entropy_with_logits,
    cross_entropy,
    smooth_l1_loss,
)

from stirwave_models import loop
from stirwave_models.gesture import dense
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import StreamNet
from stirwave_models.gesture.streams import Composer, Stream
from stirwave_models.muon import Muon
from stirwave_models.options import Run

GESTURES_PER_BATCH = 24
_LENGTH_MULTIPLE = 128  # few distinct lengths let PyTorch reuse its convolution plans
_FEW_TAKES = 500
_LEAST_STEPS_PER_EPOCH = 50
_VALIDATION_GESTURES = 480
_LEARNING_RATE, _ADAPTING_RATE = 6e-3, 6e-4
_OTHER_SHARE = 0.5


def variety(clips: Sequence[Clip]) -> float:
    return min(1.0, math.sqrt(_FEW_TAKES / sum(clip.is_gesture for clip in clips)))


def default_steps(gestures: int, adapting: bool) -> int:
    """Each gesture is seen 200 times, or as often as about five minutes allow."""
    return min(12_000, max(300 if adapting else 600, 200 * gestures // GESTURES_PER_BATCH))


def validation_streams(clips: Sequence[Clip], others: Sequence[Clip], seed: int) -> list[Stream]:
    """Mildly varied, and repeated, so that a handful of takes gives a steady figure."""
    composer, rng = Composer(clips, others, 0.2, _OTHER_SHARE), np.random.default_rng([seed, 1])
    if not composer.gestures:
        return []
    count = min(_VALIDATION_GESTURES, 8 * len(composer.gestures))
    order = np.resize(rng.permutation(len(composer.gestures)), count)
    parts = np.array_split(order, math.ceil(count / GESTURES_PER_BATCH))
    return [composer.compose(rng, part.tolist(), _LENGTH_MULTIPLE) for part in parts]


def fit_stream_net(
    network: StreamNet,
    labels: Sequence[str],
    clips: Sequence[Clip],
    others: Sequence[Clip],
    validation: Sequence[Stream],
    run: Run,
    adapting: bool = False,
) -> loop.History:
    """`others` hold no gesture, and come from elsewhere than the user's takes."""
    composer, per_batch = Composer(clips, others, variety(clips), _OTHER_SHARE), GESTURES_PER_BATCH
    count = len(composer.gestures)
    steps = default_steps(count, adapting)
    rate = _ADAPTING_RATE if adapting else _LEARNING_RATE
    optimiser: torch.optim.Optimizer
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.05, fused=True)
    if count >= dense.LEAST_TAKES and not clips[0].is_measured and not adapting:
        composer = dense.DenseComposer(clips, others, variety(clips), dense.OTHER_SHARE)
        per_batch, steps = dense.GESTURES_PER_BATCH, min(steps, dense.MOST_STEPS)
        optimiser = Muon(network.parameters(), dense.LEARNING_RATE, weight_decay=0.05)
    steps_per_epoch = max(_LEAST_STEPS_PER_EPOCH, count // per_batch)
    network.noise = 0.7 * variety(clips) ** 2

    def batch(stream: Stream) -> loop.Batch:
        return stream.frames[None], *stream.targets(labels)

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        order = np.resize(rng.permutation(count), (steps_per_epoch, per_batch))
        for chosen in order.tolist():
            yield batch(composer.compose(rng, chosen, _LENGTH_MULTIPLE))

    def loss(frames: Tensor, label: Tensor, ended: Tensor, since_s: Tensor) -> Tensor:
        answers, named, sure = network(frames)[0], label >= 0, ended >= 0
        naming = cross_entropy(answers[named, :-3], label[named], label_smoothing=0.05)
        finding = binary_cross_entropy_with_logits(answers[sure, -3], ended[sure])
        return naming + 4 * finding + smooth_l1_loss(answers[named, -2:], since_s[named], beta=0.2)

    checks = [[torch.as_tensor(part, device=run.device) for part in batch(s)] for s in validation]

    def validate() -> float:
        return float(np.mean([loss(*check).item() for check in checks]))

    return loop.fit(
        network,
        optimiser,
        run,
        batches=batches,
        steps_per_epoch=steps_per_epoch,
        default_epochs=math.ceil(steps / steps_per_epoch),
        loss=loss,
        validate=validate if checks else None,
    )
