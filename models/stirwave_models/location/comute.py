"""CoMuTe as published (Sanam and Godrich, arXiv 2003.05734)."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from stirwave.features.mltf import IMAGE_ROWS
from stirwave.features.rows import ROW_VALUES
from stirwave.sensing.location_evidence import LocationSettings
from stirwave_models import loop
from stirwave_models.location.samples import Sample, occupancy
from stirwave_models.location.trained import Trained
from stirwave_models.options import Run

_FILTERS, _KERNEL, _HIDDEN, _DROPOUT = 16, 5, 128, 0.6
_BATCH, _EPOCHS, _PATIENCE = 256, 900, 30


class Comute(nn.Module):
    def __init__(self, links: int, cells: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in (links, _FILTERS, _FILTERS):
            layers += [nn.Conv2d(channels, _FILTERS, _KERNEL, padding=_KERNEL // 2), nn.ReLU()]
        self.layers = nn.Sequential(
            *layers,
            nn.Flatten(),
            nn.Linear(_FILTERS * IMAGE_ROWS * ROW_VALUES, _HIDDEN),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(_HIDDEN, cells),
        )

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images.permute(0, 3, 1, 2))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """[batch, 90, 90, links] to the probabilities [batch, cells]."""
        return self.logits(images).sigmoid()


def train_comute(
    train: Sequence[Sample], validation: Sequence[Sample], links: int, cells: int, run: Run
) -> Trained:
    network = Comute(links, cells)

    def arrays(samples: Sequence[Sample]) -> tuple[np.ndarray, np.ndarray]:
        images = np.array([sample.mltf for sample in samples], np.float32)
        return images, occupancy(samples, cells).astype(np.float32)

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        for chosen in loop.shuffled_batches(len(train), _BATCH, rng):
            yield arrays([train[index] for index in chosen])

    def loss(images: torch.Tensor, occupied: torch.Tensor) -> torch.Tensor:
        return functional.binary_cross_entropy_with_logits(network.logits(images), occupied)

    def validate() -> float:
        total = 0.0
        for start in range(0, len(validation), _BATCH):
            batch = arrays(validation[start : start + _BATCH])
            on_device = (torch.as_tensor(part, device=run.device) for part in batch)
            total += len(batch[0]) * loss(*on_device).item()
        return total / len(validation)

    history = loop.fit(
        network,
        torch.optim.Adam(network.parameters()),
        run,
        batches=batches,
        steps_per_epoch=-(-len(train) // _BATCH),
        default_epochs=_EPOCHS,
        loss=loss,
        validate=validate if validation else None,
        schedule=loop.constant,
        patience=_PATIENCE,
    )
    example = {"mltf": arrays(train[:2])[0]}
    return Trained(network, history, LocationSettings(), example, ["probabilities"])
