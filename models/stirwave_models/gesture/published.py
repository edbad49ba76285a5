"""Trains a published network on clips, the way that it was published."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from stirwave.errors import UserError
from stirwave.features.doppler import FRAME_RATE_HZ
from stirwave.inference.gesture import GestureSettings
from stirwave.sensing.spotting_clips import MARGIN_S, cut_clip
from stirwave_models import loop
from stirwave_models.gesture import published_networks
from stirwave_models.gesture.calibration import fit_temperature
from stirwave_models.gesture.clips import Clip
from stirwave_models.options import Run

_FRAME_LIMITS = (50, 400)
_FEWEST_FRAMES = 6  # that `cnn` can convolve and pool
_SAMPLED = 500


def clip_input(clip: Clip, frames: int) -> np.ndarray:
    """[frames, links, 121], at the clip's own frame rate."""
    return cut_clip(clip.read(None).swapaxes(0, 1), clip.span_s, frames)


class Slowed(nn.Module):
    """Shows a network the live frames at the rate of its training: each `hold` are averaged."""

    def __init__(self, network: nn.Module, hold: int) -> None:
        super().__init__()
        self.network, self.hold = network, hold

    def forward(self, clips: Tensor) -> Tensor:
        return self.network(clips.reshape(1, -1, self.hold, *clips.shape[2:]).mean(2))


def fit_published(
    arch: str,
    settings: GestureSettings,
    labels: Sequence[str],
    clips: Sequence[Clip],
    validation: Sequence[Clip],
    run: Run,
) -> tuple[nn.Module, GestureSettings, loop.History]:
    """The settings come back with the clips' common length and the calibrated temperature."""
    domains = sorted({clip.domain for clip in clips})
    if arch == "adversarial" and len(domains) < 2:
        raise UserError("--arch adversarial needs --domain COLUMN with two values or more")
    hold = round(FRAME_RATE_HZ / clips[0].frame_rate_hz)
    frames, links = _common_frames(clips, hold), clips[0].read(None).shape[1]
    network = published_networks.build(arch, links, frames, len(labels), len(domains))
    validation = validation[:: math.ceil(len(validation) / _SAMPLED) or 1]
    true = torch.tensor([labels.index(clip.label) for clip in validation])

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        for indices in loop.shuffled_batches(len(clips), published_networks.BATCH, rng):
            chosen = [clips[index] for index in indices]
            yield (
                np.stack([clip_input(clip, frames) for clip in chosen]),
                np.array([labels.index(clip.label) for clip in chosen]),
                np.array([domains.index(clip.domain) for clip in chosen]),
            )

    def logits(device: str) -> torch.Tensor:
        inputs = (torch.as_tensor(clip_input(c, frames)[None], device=device) for c in validation)
        with torch.no_grad():
            return torch.cat([network(each) for each in inputs]).cpu()

    history = loop.fit(
        network,
        published_networks.optimiser(network),
        run,
        batches=batches,
        steps_per_epoch=math.ceil(len(clips) / published_networks.BATCH),
        default_epochs=published_networks.EPOCHS,
        loss=partial(published_networks.loss, network),
        validate=(lambda: cross_entropy(logits(run.device), true).item()) if validation else None,
        schedule=loop.constant,
    )
    temperature = 1.0
    if validation:
        temperature = fit_temperature(logits("cpu").numpy(), true.numpy(), len(validation))
    return (
        Slowed(network, hold) if hold > 1 else network,
        settings.model_copy(update={"frames": frames * hold, "temperature": temperature}),
        history,
    )


def _common_frames(clips: Sequence[Clip], hold: int) -> int:
    """Enough for all but the longest few."""
    gestures = [clip for clip in clips if clip.is_gesture]
    lengths = [
        (clip.span_s[1] - clip.span_s[0] + 2 * MARGIN_S) * FRAME_RATE_HZ
        if clip.span_s
        else len(clip.read(None))
        for clip in gestures[:: math.ceil(len(gestures) / _SAMPLED)]
    ]
    frames = np.clip(np.quantile(lengths, 0.95), *np.divide(_FRAME_LIMITS, hold))
    return max(_FEWEST_FRAMES, int(frames))
