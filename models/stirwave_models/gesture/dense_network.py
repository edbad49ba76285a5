"""The default network for thousands of bare spectra, made to train on as many as possible a second.

Each link's spectrum is taken as a level and a shape, and the shape both in roots and in logs. All
go straight to the layer that joins the links. The layers over time are `StreamNet`'s.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from stirwave.features.bands import BANDS
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture.network import DILATIONS, Layer, StreamNet

_FLOOR = 1e-9
_FAINT = 0.02  # of a spectrum's mean; what lies below is a room's noise


class DenseNet(StreamNet):
    def __init__(self, links: int, values: int, labels: int, width: int) -> None:
        super().__init__(links, values, labels, width)
        del self.read
        self.join = Layer(links * (2 * BANDS + 2), width, STEP_FRAMES, stride=STEP_FRAMES)

    def compress(self, frames: Tensor) -> Tensor:
        return _describe(frames, frames.dtype).transpose(1, 2)

    def embed(self, inputs: Tensor) -> Tensor:
        return self.join(inputs)

    def forward(self, frames: Tensor) -> Tensor:
        """Training takes one stream, with a row for each step, so that a layer is one product.

        In bfloat16 that is three times as fast as the convolutions, which give the same answers.
        """
        if not self.training:
            return super().forward(frames)
        is_native = frames.is_cpu and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
        rows = _describe(frames, torch.bfloat16 if is_native else frames.dtype)[0]
        rows = _on_rows(self.join, rows.reshape(len(rows) // STEP_FRAMES, -1))
        for block, gap in zip(self.blocks, DILATIONS, strict=True):
            taps = torch.cat([rows[: -2 * gap], rows[gap:-gap], rows[2 * gap :]], 1)
            rows = rows[2 * gap :] + _on_rows(block, taps)
        rows = _on_rows(self.hidden, rows).float()
        return linear(rows, self.head.weight[..., 0], self.head.bias)[None]


def _on_rows(layer: nn.Module, rows: Tensor) -> Tensor:
    """[steps, taps * inputs] -> [steps, outputs]."""
    assert isinstance(layer, Layer) and layer.conv.bias is not None
    weight = layer.conv.weight.to(rows.dtype).transpose(1, 2).flatten(1)
    is_folded = isinstance(layer.norm, nn.Identity)  # else the norm would take the bias away again
    bias = layer.conv.bias.to(rows.dtype) if is_folded else None
    return layer.norm(linear(rows, weight, bias)).relu_()


def _describe(frames: Tensor, dtype: torch.dtype) -> Tensor:
    """[batch, links, frames, bands] -> [batch, frames, links * inputs]; 0 where not heard."""
    bands = frames.transpose(1, 2)
    mean = bands.mean(3, keepdim=True)
    heard, mean = mean.sign().to(dtype), mean + _FLOOR
    shape, level = (bands / mean).to(dtype), (mean.log() / 2 + 4.5).to(dtype)
    logs = (shape + _FAINT).log() * (heard / 2)
    return torch.cat([shape.sqrt() - heard, logs, level * heard, heard], 3).flatten(2)
