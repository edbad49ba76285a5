"""The default network for thousands of bare spectra, made to train on as many as possible a second.

Two layers, shared by all links, follow each link's spectrum over three steps. The links are then
joined, and six dilated layers follow. These reach back by even numbers of steps only, so training
can run them on every second step. Values have a row for each step, which makes a layer one product:
in bfloat16, three times as fast as a convolution.

Several members learn from the same streams, each on its own, and the answer is their mean.
"""

import copy
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad, silu
from torch.nn.utils import fuse_linear_bn_eval

from stirwave.features.bands import BANDS, CENTRES_HZ
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.precision import quick_dtype

_DILATIONS = (2, 4, 6, 2, 4, 2)  # all layers together must reach no further than CONTEXT_FRAMES
_TRAINING_STRIDE = 2
_LINK_WIDTH = 24
_FLOOR = 1e-9
_EDGES = np.arange(3, BANDS - 1, 2)
_WIDTHS_HZ = torch.tensor(np.gradient(CENTRES_HZ)[:, None])
# [bands, edges]: the hertz of each band that lie below each edge.
_BELOW = _WIDTHS_HZ * torch.tensor(np.arange(BANDS)[:, None] < _EDGES)

# Puts before some rows as many earlier ones as it is told.
type Extend = Callable[[Tensor, int], Tensor]


class DenseNet(nn.Module):
    """[1, links, frames, bands] -> [1, steps, labels + 3].

    In training it gives each member's answers, to the odd steps: [members, steps / 2, labels + 3].
    """

    def __init__(self, links: int, labels: int, width: int, members: int) -> None:
        super().__init__()
        self.members = nn.ModuleList(_Member(links, labels, width) for _ in range(members))
        # The values that each call of `extend` asks for, in the order of the calls.
        each = [2 * links * _LINK_WIDTH, links * _LINK_WIDTH, *(2 * d * width for d in _DILATIONS)]
        self.memory_sizes = members * each

    def forward(self, frames: Tensor) -> Tensor:
        """The first `CONTEXT_FRAMES` get no answers."""
        if not self.training:
            return self.answer(frames, _zeros_before)[:, CONTEXT_FRAMES // STEP_FRAMES :]
        rows = _describe(frames, quick_dtype(frames))
        answers = torch.stack(
            [member(rows, _zeros_before, _TRAINING_STRIDE) for member in self.members]
        )
        return answers[:, CONTEXT_FRAMES // STEP_FRAMES // _TRAINING_STRIDE :]

    def answer(self, frames: Tensor, extend: Extend) -> Tensor:
        rows = _describe(frames, frames.dtype)
        return torch.stack([member(rows, extend, 1) for member in self.members]).mean(0, True)

    def folded(self) -> DenseNet:
        """A copy with each normalisation folded into its layer, as it is exported."""
        network = copy.deepcopy(self).eval()
        for layer in network.modules():
            if isinstance(layer, _Layer) and isinstance(layer.norm, nn.BatchNorm1d):
                layer.mix, layer.norm = fuse_linear_bn_eval(layer.mix, layer.norm), nn.Identity()
        return network


class _Member(nn.Module):
    def __init__(self, links: int, labels: int, width: int) -> None:
        super().__init__()
        self.read = _Layer(BANDS + len(_EDGES) + 2, _LINK_WIDTH)
        self.follow = _Layer(3 * _LINK_WIDTH, _LINK_WIDTH)
        self.join = _Layer(2 * links * _LINK_WIDTH, width)
        self.blocks = nn.ModuleList(_Layer(3 * width, width) for _ in _DILATIONS)
        self.hidden = _Layer(width, width)
        self.head = nn.Linear(width, labels + 3)

    def forward(self, rows: Tensor, extend: Extend, stride: int) -> Tensor:
        """[steps, links, inputs] -> [steps / stride, labels + 3]."""
        read = self.read(rows)
        read = (read + silu(self.follow(_taps(extend(silu(read), 2), 1)))).flatten(1)
        read = extend(read, 1)
        state = silu(
            self.join(torch.cat([read[stride - 1 : -1 : stride], read[stride::stride]], 1))
        )
        for block, dilation in zip(self.blocks, _DILATIONS, strict=True):
            gap = dilation // stride
            state = state + silu(block(_taps(extend(state, 2 * gap), gap)))
        return self.head(silu(self.hidden(state)).float())


class _Layer(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = nn.Linear(inputs, outputs, bias=False)  # it gets one when the norm is folded in
        self.norm: nn.Module = nn.BatchNorm1d(outputs)

    def forward(self, values: Tensor) -> Tensor:
        mixed = linear(values, *(each.to(values.dtype) for each in self.mix.parameters()))
        if isinstance(self.norm, nn.Identity):
            return mixed
        return self.norm(mixed.flatten(0, -2)).view_as(mixed)


def _taps(rows: Tensor, gap: int) -> Tensor:
    return torch.cat([rows[: -2 * gap], rows[gap:-gap], rows[2 * gap :]], -1)


def _zeros_before(rows: Tensor, count: int) -> Tensor:
    return pad(rows, (0, 0) * (rows.ndim - 1) + (count, 0))


def _describe(frames: Tensor, dtype: torch.dtype) -> Tensor:
    """[1, links, frames, bands] -> [steps, links, inputs]; 0 where a link is not heard.

    Beside the shape and the level comes the share of the power below each of some frequencies,
    which speckle disturbs far less than it does one band.
    """
    bands = frames[0].transpose(0, 1)
    bands = bands[:-1:STEP_FRAMES] + bands[1::STEP_FRAMES]
    mean = bands.mean(2, keepdim=True)
    heard, mean = mean.sign().to(dtype), mean + _FLOOR
    shape, level = bands / mean, mean.log() / 2 + 4
    below = shape @ _BELOW.to(shape) / (shape @ _WIDTHS_HZ.to(shape) + _FLOOR)
    parts = shape.sqrt() - 1, 5 * (below - torch.linspace(0, 1, len(_EDGES)).to(shape)), level
    return torch.cat([*(part.to(dtype) for part in parts), heard], 2) * heard
