"""The three published gesture networks, and the way that they were trained.

Each takes DFS magnitudes [batch, frames, links, 121], padded with zeros at the start, and returns
logits [batch, gestures].
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from stirwave.features.doppler import BINS

ARCHITECTURES = ("cnn", "cnn-gru", "adversarial")
BATCH = 32
EPOCHS = 200
FILTERS = 16
DOMAIN_WEIGHT = 0.1


class ScaleFrames(nn.Module):
    """Scales each frame of [batch, frames, links, bins] to [0, 1]. A flat one becomes zeros."""

    def forward(self, clips: Tensor) -> Tensor:
        above = clips - clips.amin((2, 3), keepdim=True)
        return above / above.amax((2, 3), keepdim=True).clamp(min=1e-30)


class Cnn(nn.Module):
    def __init__(self, links: int, frames: int, classes: int) -> None:
        super().__init__()
        kernel, pool, pooled = _along_links(links)
        self.scale = ScaleFrames()
        self.layers = nn.Sequential(
            nn.Conv3d(1, FILTERS, (5, kernel, 6)),
            nn.MaxPool3d((2, pool, 2)),
            nn.ReLU(),  # the same after the pool as before it, on fewer values
            nn.Flatten(),
            *_dense((frames - 4) // 2 * pooled, 256),
            nn.Dropout(0.5),
            *_dense(256, 128),
            nn.Dropout(0.5),
            nn.Linear(128, classes),
        )

    def forward(self, clips: Tensor) -> Tensor:
        return self.layers(self.scale(clips)[:, None])


class CnnGru(nn.Module):
    def __init__(self, links: int, head: nn.Module) -> None:
        super().__init__()
        kernel, pool, pooled = _along_links(links)
        self.scale = ScaleFrames()
        self.per_frame = nn.Sequential(
            nn.Conv2d(1, FILTERS, (kernel, 6)),
            nn.MaxPool2d((pool, 2)),
            nn.ReLU(),
            nn.Flatten(),
            *_dense(pooled, 128),
            nn.Dropout(0.5),
            *_dense(128, 64),
        )
        self.memory = nn.GRU(64, 64, batch_first=True)
        self.dropout = nn.Dropout(0.5)
        self.head = head

    def features(self, clips: Tensor) -> Tensor:
        frames = self.per_frame(self.scale(clips).flatten(0, 1)[:, None])
        return self.dropout(self.memory(frames.reshape(-1, clips.shape[1], 64))[1][0])

    def forward(self, clips: Tensor) -> Tensor:
        return self.head(self.features(clips))


class Adversarial(CnnGru):
    """A second head learns to tell the domain, and the layers below it learn to hide the domain.

    Subtracting the domain loss for all weights, as the published listing does, teaches that head
    to be wrong and has no lower bound. Here only the gradient that leaves the head is reversed.
    """

    def __init__(self, links: int, classes: int, domains: int) -> None:
        super().__init__(links, _deep_head(classes))
        self.domain_head = _deep_head(domains)


class ReverseGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        return values.view_as(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return -DOMAIN_WEIGHT * gradient


def build(arch: str, links: int, frames: int, classes: int, domains: int = 0) -> nn.Module:
    network: nn.Module
    if arch == "cnn":
        network = Cnn(links, frames, classes)
    elif arch == "cnn-gru":
        network = CnnGru(links, nn.Linear(64, classes))
    else:
        network = Adversarial(links, classes, domains)
    for name, weights in network.named_parameters():  # as Keras, in which they were published
        if "bias" in name:
            nn.init.zeros_(weights)
        else:
            (nn.init.orthogonal_ if "weight_hh" in name else nn.init.xavier_uniform_)(weights)
    return network


def optimiser(network: nn.Module) -> torch.optim.Optimizer:
    """Its rate stays constant."""
    return torch.optim.RMSprop(network.parameters(), lr=0.001, alpha=0.9, eps=1e-7)


def loss(network: nn.Module, clips: Tensor, labels: Tensor, domains: Tensor) -> Tensor:
    if not isinstance(network, Adversarial):
        return cross_entropy(network(clips), labels)
    features = network.features(clips)
    guessed_domains = network.domain_head(ReverseGradient.apply(features))
    return cross_entropy(network.head(features), labels) + cross_entropy(guessed_domains, domains)


def _along_links(links: int) -> tuple[int, int, int]:
    """The kernel and the pool, which shrink under four links, and a pooled frame's size."""
    kernel, pool = min(3, links), 2 if links >= 4 else 1
    return kernel, pool, FILTERS * ((links - kernel + 1) // pool) * ((BINS - 5) // 2)


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.ReLU()]


def _deep_head(outputs: int) -> nn.Module:
    return nn.Sequential(*_dense(64, 64), *_dense(64, 32), nn.Linear(32, outputs))
