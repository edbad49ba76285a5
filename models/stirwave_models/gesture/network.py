"""The default gesture network: causal, so one pass both finds a gesture and names it.

One small layer, shared by all links, reads each frame. The links then stand side by side in their
own order, because what a gesture looks like depends on where a link is. Dilated convolutions over
time follow. None is padded: in training the first frames are their context, and live each keeps
its last inputs, so that a block costs only its own two steps.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch.nn.utils import fuse_conv_bn_eval

from stirwave.features.bands import BANDS
from stirwave.features.drift import SLOW_BANDS
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.patterns import Standardise

DILATIONS = (1, 2, 4, 8, 8)
CONTEXT_FRAMES = 2 * sum(DILATIONS) * STEP_FRAMES
_FLOOR = 1e-8
_NOISE_FRAMES = 8


class Layer(nn.Module):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        taps: int,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, outputs, taps, stride, dilation=dilation, groups=groups)
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        return self.norm(self.conv(values)).relu()


class StreamNet(nn.Module):
    """[batch, links, frames, values] -> [batch, steps, labels + 3].

    `width` is that of each of its `members`: see `committee`.
    """

    def __init__(self, links: int, values: int, labels: int, width: int, members: int = 1) -> None:
        super().__init__()
        self.noise = 0.0  # added to what it reads, in training
        self.pattern = Standardise(links) if values > BANDS else None
        per_link, width = members * max(16, min(width, 2 * width // links)), members * width
        self.read = Layer(values + BANDS + 1, per_link, 1)
        self.join = Layer(links * per_link, width, STEP_FRAMES, stride=STEP_FRAMES)
        self.blocks = nn.ModuleList(
            Layer(width, width, 3, dilation=d, groups=members) for d in DILATIONS
        )
        self.hidden = Layer(width, width, 1, groups=members)
        self.head = nn.Conv1d(width, labels + 3, 1)

    def forward(self, frames: Tensor) -> Tensor:
        """The first `CONTEXT_FRAMES` get no answers."""
        state = self.embed(self.compress(frames))
        for block, dilation in zip(self.blocks, DILATIONS, strict=True):
            state = state[..., 2 * dilation :] + block(state)
        return self.answer(state)

    def embed(self, inputs: Tensor) -> Tensor:
        read = self.read(inputs.reshape(-1, self.read.conv.in_channels, inputs.shape[2]))
        return self.join(read.reshape(inputs.shape[0], self.join.conv.in_channels, -1))

    def answer(self, state: Tensor) -> Tensor:
        return self.head(self.hidden(state)).transpose(1, 2)

    def compress(self, frames: Tensor) -> Tensor:
        """-> [batch, links * inputs, frames], of about unit size; 0 where a link is not heard."""
        if self.pattern:
            frames = torch.cat([frames[..., : BANDS + SLOW_BANDS], self.pattern(frames)], 3)
        inputs = self._compress(frames.flatten(0, 1).transpose(1, 2))
        return inputs.reshape(frames.shape[0], -1, frames.shape[2])

    def _compress(self, frames: Tensor) -> Tensor:
        bands = frames[:, :BANDS]
        peak = bands.amax(1, keepdim=True)
        heard = (peak > 0).float()
        parts = [*_level_and_lean(bands), 2 * (bands / (peak + _FLOOR)).sqrt() - 1]
        if self.pattern:
            parts += _level_and_lean(frames[:, BANDS : BANDS + SLOW_BANDS])
            parts.append(frames[:, BANDS + SLOW_BANDS :])
        values = torch.cat(parts, 1)
        if self.training and self.noise:
            values += wander(values, self.noise)
        return torch.cat([values * heard, heard], 1)

    def folded(self) -> StreamNet:
        """A copy with each normalisation folded into its convolution, as it is exported."""
        network = copy.deepcopy(self).eval()
        for layer in network.modules():
            if isinstance(layer, Layer) and isinstance(layer.norm, nn.BatchNorm1d):
                layer.conv, layer.norm = fuse_conv_bn_eval(layer.conv, layer.norm), nn.Identity()
        return network


def wander(like: Tensor, size: float) -> Tensor:
    """Noise [batch, values, frames] that changes slowly."""
    knots = torch.randn(*like.shape[:2], like.shape[2] // _NOISE_FRAMES, device=like.device)
    return interpolate(knots * size, like.shape[2], mode="linear")


def _level_and_lean(power: Tensor) -> list[Tensor]:
    """For each pair of bands at plus and minus one frequency: their mean and difference in logs."""
    away, towards = (power + _FLOOR).log().chunk(2, 1)
    away = away.flip(1)
    return [(towards + away) / 4 + 4.5, towards - away]
