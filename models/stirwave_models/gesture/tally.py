"""A second opinion on the label: a small network's votes, averaged over the last 2.2 s.

The main network trains long enough to find gestures, and by then it has also learned the rhythm of
each training person, which a new person does not share. This one trains briefly, and its average
hides the order of the strokes. Each gesture that it is shown is shifted in the ways that takes of
one gesture differ from each other, so it learns to rely on what they have in common.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, cross_entropy

from stirwave.features.bands import BAND_RATE_HZ
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models import loop
from stirwave_models.gesture import fitting
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import CONTEXT_FRAMES, Layer, StreamNet, wander
from stirwave_models.gesture.streams import Composer
from stirwave_models.options import Run

_WIDTH = 32
_MOST_EPOCHS = 5
_DILATIONS = (1, 2, 4)
_VOTES = 28
_REACH = _VOTES + 2 * sum(_DILATIONS)  # in steps
_LEARNING_RATE = 8e-3
_NOISE = 0.3
_SAMPLED = 500

log = logging.getLogger(__name__)


class Tally(nn.Module):
    def __init__(self, inputs: int, labels: int, members: int = 1) -> None:
        super().__init__()
        width = members * _WIDTH
        self.read = Layer(inputs, width, STEP_FRAMES, stride=STEP_FRAMES)
        self.blocks = nn.Sequential(
            *(Layer(width, width, 3, dilation=d, groups=members) for d in _DILATIONS)
        )
        self.head = nn.Conv1d(width, labels, 1)

    def forward(self, inputs: Tensor, past: Tensor) -> tuple[Tensor, Tensor]:
        """[1, inputs, frames] and its earlier readings -> logits [1, steps, labels], readings."""
        read = torch.cat([past, self.read(inputs)], 2)
        votes = self.head(self.blocks(read[..., past.shape[2] - _REACH + 1 :]))
        return avg_pool1d(votes, _VOTES, 1).transpose(1, 2), read


def fit_tally(
    network: StreamNet,
    labels: Sequence[str],
    clips: Sequence[Clip],
    run: Run,
    history: loop.History,
) -> Tally:
    """`network` lends its inputs. Its `history` limits the epochs, and gains the time spent."""
    log.info("Training the second opinion on labels")
    composer = Composer(clips, (), fitting.variety(clips), 0)
    differences = _differences(network, composer.gestures)
    tally = Tally(differences.shape[1], len(labels))
    past = torch.zeros(1, _WIDTH, _REACH, device=run.device)

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        for _ in range(fitting.LEAST_STEPS_PER_EPOCH):
            chosen = rng.integers(len(composer.gestures), size=fitting.GESTURES_PER_BATCH)
            stream = composer.compose(rng, chosen.tolist(), fitting.LENGTH_MULTIPLE)
            inputs = network.compress(torch.as_tensor(stream.frames[None]))
            shifts = torch.randn(len(chosen), len(differences)) @ differences
            for truth, shift in zip(stream.truths, shifts, strict=True):
                span = _frames(truth.start, truth.end)
                inputs[0, :, CONTEXT_FRAMES:][:, span] += shift[:, None]
            yield inputs + wander(inputs, _NOISE), stream.targets(labels)[0]

    def loss(inputs: Tensor, label: Tensor) -> Tensor:
        logits = tally(inputs, past)[0][0, -len(label) :]
        return cross_entropy(logits, label, ignore_index=-1, label_smoothing=0.1)

    own = loop.fit(
        tally,
        torch.optim.AdamW(tally.parameters(), _LEARNING_RATE, weight_decay=0.05, fused=True),
        replace(run, epochs=None, minutes=None),
        batches=batches,
        steps_per_epoch=fitting.LEAST_STEPS_PER_EPOCH,
        default_epochs=min(_MOST_EPOCHS, len(history.epochs)),
        loss=loss,
        validate=None,
    )
    last = history.epochs[-1]
    history.epochs[-1] = replace(last, seconds=last.seconds + own.epochs[-1].seconds)
    history.interrupted |= own.interrupted
    return tally


def _differences(network: StreamNet, gestures: Sequence[Clip]) -> Tensor:
    """[takes, inputs]: each take's mean input less its label's.

    They are scaled so that a sum with standard normal weights varies as much as the takes do.
    """
    gestures = gestures[:: len(gestures) // _SAMPLED + 1]
    means = torch.stack([_mean_input(network, clip) for clip in gestures])
    own = np.array([clip.label for clip in gestures])
    for label in np.unique(own):
        means[own == label] -= means[own == label].mean(0)
    return means / len(means) ** 0.5


def _mean_input(network: StreamNet, clip: Clip) -> Tensor:
    frames = clip.read(None)[_frames(*clip.span_s) if clip.span_s else slice(None)]
    return network.compress(torch.tensor(frames.swapaxes(0, 1)[None]))[0].mean(1)


def _frames(start_s: float, end_s: float) -> slice:
    return slice(int(start_s * BAND_RATE_HZ), int(end_s * BAND_RATE_HZ) + 1)
