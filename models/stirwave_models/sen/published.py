"""The published SEN: five complex dense layers, with tanh on each part."""

import torch
from torch import Tensor, nn

from stirwave_models.sen.spectra import BINS

LAYERS = 5


class PublishedSen(nn.Module):
    """[frames, 2, 121] -> magnitudes [frames, 121]."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_ComplexDense() for _ in range(LAYERS))

    def forward(self, frames: Tensor) -> Tensor:
        parts = frames.flatten(1)
        for layer in self.layers:
            parts = torch.tanh(layer(parts))
        squares = parts * parts
        power = squares[:, :BINS] + squares[:, BINS:]
        # The root has no gradient at zero.
        return (power + 1e-12 if self.training else power).sqrt()


class _ComplexDense(nn.Module):
    """One real product on the real parts followed by the imaginary ones."""

    def __init__(self) -> None:
        super().__init__()
        self.real = nn.Parameter(nn.init.xavier_uniform_(torch.empty(BINS, BINS)))
        self.imaginary = nn.Parameter(nn.init.xavier_uniform_(torch.empty(BINS, BINS)))
        self.bias = nn.Parameter(torch.zeros(2 * BINS))

    def forward(self, parts: Tensor) -> Tensor:
        from_real = torch.cat([self.real, self.imaginary], 1)
        from_imaginary = torch.cat([-self.imaginary, self.real], 1)
        return torch.addmm(self.bias, parts, torch.cat([from_real, from_imaginary]))
