"""Our SEN: a few rounds of sparse Bayesian estimation, each steered by a small network.

A window of W samples leaves only about W / 7 independent numbers in a 121-bin frame, and the
frame is first reduced to those. Each round holds a guess of the power in every bin. From it
follows the covariance that the frame would have, and from the inverse of that, the amplitude at
each bin with the leakage of all the others cancelled. A small convolution across bins then
says how much of each amplitude to believe, which gives the next round's guess. The physics is
built in, so the weights only judge peaks, and a minute or two trains them.
"""

import numpy as np
import torch
from torch import Tensor, nn

from stirwave.features.doppler import FREQUENCIES_HZ, WINDOW_RATE_HZ
from stirwave_models.sen.spectra import leakage

ROUNDS = 5
WIDTH = 8
FEATURES = 6
WEAKEST_MODE = 0.005  # leakage passes weaker modes below the noise
NOISE_POWER = 1.5e-4  # assumed; a little high, which keeps the inverse accurate in 32 bits
FIRST_POWER = 0.01
ROUNDING = 3e-5


class SparseSen(nn.Module):
    """[frames, 2, 121] -> magnitudes [frames, 121]."""

    projection: Tensor
    modes: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
        # With phase counted from the window's centre, leakage is real and symmetric.
        to_centre = np.exp(1j * np.pi * FREQUENCIES_HZ * (window - 1) / WINDOW_RATE_HZ)
        gains, basis = np.linalg.eigh(
            (to_centre.conj()[:, None] * leakage(window) * to_centre).real
        )
        gains, basis = gains[gains > WEAKEST_MODE], basis[:, gains > WEAKEST_MODE]
        turned = to_centre[:, None] * basis
        modes = basis * gains  # [bins, rank]: a unit tone at each bin, reduced
        projection = np.block([[turned.real, turned.imag], [-turned.imag, turned.real]])
        self.register_buffer("projection", torch.tensor(projection, dtype=torch.float32))
        self.register_buffer("modes", torch.tensor(modes, dtype=torch.float32))
        self.rank = len(gains)
        self.judges = nn.ModuleList(_Judge() for _ in range(ROUNDS))

    def forward(self, frames: Tensor) -> Tensor:
        reduced = (frames.flatten(1) @ self.projection).reshape(-1, 2, self.rank)
        power = torch.full_like(frames[:, 0], FIRST_POWER)
        eye = torch.eye(self.rank, device=frames.device)
        mode_pairs = (self.modes[:, :, None] * self.modes[:, None]).flatten(1)
        memory = None
        for judge in self.judges:
            covariance = (power @ mode_pairs).reshape(-1, self.rank, self.rank)
            floor = NOISE_POWER + ROUNDING * power.sum(1)[:, None, None]
            covariance = covariance + floor * eye
            if self.training:  # the same, with a faster gradient
                factor = torch.linalg.cholesky(covariance)
                whiten = torch.linalg.solve_triangular(factor, eye, upper=False)
            else:
                whiten = whitening(covariance)
            tones = whiten @ self.modes.T  # [frames, rank, bins]
            match = reduced @ whiten.transpose(1, 2) @ tones  # [frames, 2, bins]
            precision = (tones * tones).sum(1)
            strength = (match * match).sum(1) + 0.01 * precision
            amplitude = strength.sqrt() / precision
            agreement = (match[..., 2:] * match[..., :-2]).sum(1)
            agreement = agreement / (strength[:, 2:] * strength[:, :-2]).sqrt()
            evidence = (strength / precision).log()
            features = [
                amplitude.log() / 2 + 1,
                evidence / 2,
                precision.log() / 3 - 1,
                power * precision * 3,
                nn.functional.pad(agreement, (1, 1)),
                nn.functional.pad(torch.tanh(3 * (evidence[:, 2:] - evidence[:, :-2])), (1, 1)),
            ]
            belief, memory = judge(torch.stack(features, 1), memory)
            power = belief * amplitude * amplitude
        return belief * amplitude * 1.25


class _Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.look = nn.Conv1d(FEATURES, WIDTH, 5, padding=2)
        self.wide = nn.Conv1d(WIDTH, WIDTH, 5, padding=6, dilation=3)
        self.near = nn.Conv1d(WIDTH, WIDTH, 3, padding=1)
        self.belief = nn.Conv1d(WIDTH, 1, 3, padding=1)
        self.belief.bias = nn.Parameter(torch.tensor([-2.0]))  # most bins hold no tone

    def forward(self, features: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor]:
        hidden = self.look(features)
        hidden = torch.relu(hidden if memory is None else hidden + memory)
        hidden = hidden + torch.relu(self.wide(hidden))
        hidden = torch.relu(self.near(hidden))
        return torch.sigmoid(self.belief(hidden)[:, 0]), hidden


def whitening(covariance: Tensor) -> Tensor:
    """The inverse of the Cholesky factor of [frames, n, n], by elimination: ONNX has no solver."""
    size = int(covariance.shape[1])
    eye = torch.eye(size, device=covariance.device).expand_as(covariance)
    rest = torch.cat([covariance, eye], 2).permute(1, 2, 0)  # frames last makes the rows long
    rows = []
    for left in range(size, 0, -1):
        top = rest[0, 1:] / rest[0, 0].sqrt()
        rows.append(top[-size:])
        if left > 1:
            rest = rest[1:, 1:] - top[: left - 1, None] * top
    return torch.stack(rows).permute(2, 0, 1)
