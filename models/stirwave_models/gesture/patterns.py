"""The motion's pattern across antennas, as the default network takes it and as training varies it.

A link's strong antennas give values a hundred times those of its weak ones, and the weak tell
gestures apart as well. So each value is standardised by its mean and spread in the training
gestures. Without that, the network learns to ignore the pattern.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from stirwave.csi.records import ANTENNAS
from stirwave.features.drift import PATTERN, PATTERN_SIDE
from stirwave_models.gesture.clips import Clip

_QUIET_POWER = 1e-4
_LEAST_SPREAD = 0.003  # for an antenna or a stream that training never saw
_SAMPLED = 500
_FIRST_STREAM = np.pad(np.ones((ANTENNAS, ANTENNAS), np.float32), (0, PATTERN_SIDE - ANTENNAS))


def _power[Values: (np.ndarray, Tensor)](frames: Values) -> Values:
    return frames[..., -PATTERN :: PATTERN_SIDE + 1].sum(-1)[..., None]


def _shares[Values: (np.ndarray, Tensor)](frames: Values) -> Values:
    """[..., values] -> [..., 36]: the pattern without its level, which the bands already give."""
    return frames[..., -PATTERN:] / (_power(frames) + _QUIET_POWER)


class Standardise(nn.Module):
    """[batch, links, frames, values] -> [batch, links, frames, 36]."""

    centre: Tensor
    spread: Tensor

    def __init__(self, links: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(links, 1, PATTERN))
        self.register_buffer("spread", torch.ones(links, 1, PATTERN))

    def fit(self, clips: Sequence[Clip]) -> None:
        gestures = [clip for clip in clips if clip.is_gesture]
        sample = gestures[:: len(gestures) // _SAMPLED + 1]
        shares = np.concatenate([_shares(clip.read(None)) for clip in sample])
        self.centre[:, 0] = torch.as_tensor(shares.mean(0))
        self.spread[:, 0] = torch.as_tensor(shares.std(0) + _LEAST_SPREAD)

    def forward(self, frames: Tensor) -> Tensor:
        return ((_shares(frames) - self.centre) / self.spread).clamp(-5, 5)


def borrow(frames: np.ndarray, lender: np.ndarray) -> None:
    """Gives `frames` the patterns of `lender`, at their own power."""
    frames[..., -PATTERN:] = lender[..., -PATTERN:] * (_power(frames) / (_power(lender) + 1e-12))


def swapped(frames: np.ndarray, own: Clip, other: Clip, rng: np.random.Generator) -> np.ndarray:
    """`own`'s frames with the patterns of `other`, which is stretched to start and end with it.

    A network otherwise learns which rhythm goes with which pattern in each training person, and
    does not find the gestures of somebody who pairs them differently.
    """
    lender, frames = other.read(rng), frames.copy()
    at = np.interp(np.arange(len(frames)), _marks(own, len(frames)), _marks(other, len(lender)))
    borrow(frames, lender[at.astype(int)])
    return frames


def _marks(clip: Clip, frames: int) -> np.ndarray:
    """The clip's first frame, the gesture's first and last, and the clip's last."""
    span = np.multiply(clip.span_s or (0, np.inf), clip.frame_rate_hz)
    return np.minimum([0, *span, frames], frames - 1)


def drop_second_stream(frames: np.ndarray) -> None:
    frames[..., -PATTERN:] *= _FIRST_STREAM.ravel()
