"""The published SEN: five complex dense layers, with tanh on each part."""

import torch
from torch import Tensor, nn

from stirwave.features.doppler import BINS

LAYERS = 5


class PublishedSen(nn.Module):
    """[frames, 2, 121] -> magnitudes [frames, 121]."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_ComplexDense() for _ in range(LAYERS))

    def forward(self, frames: Tensor) -> Tensor:
        real, imaginary = frames[:, 0], frames[:, 1]
        for layer in self.layers:
            real, imaginary = map(torch.tanh, layer(real, imaginary))
        power = real * real + imaginary * imaginary
        # The root has no gradient at zero.
        return (power + 1e-12 if self.training else power).sqrt()


class _ComplexDense(nn.Module):
    """Gauss's way to a complex product takes three real ones, not four."""

    def __init__(self) -> None:
        super().__init__()
        self.real = nn.Parameter(nn.init.xavier_uniform_(torch.empty(BINS, BINS)))
        self.imaginary = nn.Parameter(nn.init.xavier_uniform_(torch.empty(BINS, BINS)))
        self.bias = nn.Parameter(torch.zeros(2 * BINS))

    def forward(self, real: Tensor, imaginary: Tensor) -> tuple[Tensor, Tensor]:
        shared = torch.addmm(self.bias[:BINS], real + imaginary, self.real)
        return (
            torch.addmm(shared, imaginary, -self.real - self.imaginary),
            torch.addmm(shared, real, self.imaginary - self.real)
            + (self.bias[BINS:] - self.bias[:BINS]),
        )
