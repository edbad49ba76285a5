"""Trains a SEN on synthetic pairs, of which every batch is new."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.inference.model import Model
from stirwave.inference.sen import Sen, SenSettings, as_parts
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.options import Run
from stirwave_models.saving import with_scores
from stirwave_models.sen import spectra
from stirwave_models.sen.published import PublishedSen
from stirwave_models.sen.scores import score
from stirwave_models.sen.sparse import SparseSen

BATCH = 64
UNTIDY = 8  # of each batch, for our network
STEPS_PER_EPOCH = {"published": 1000, "sparse": 200}
DEFAULT_EPOCHS = {"published": 30, "sparse": 20}
VALIDATION_PAIRS = 2000
# Where two tones nearly coincide, the sparse network's answer hangs on the last bits of a sum.
EXPORT_TOLERANCE = {"published": 1e-3, "sparse": 0.03}


def train_sen(arch: str, window: int, run: Run) -> tuple[Model, loop.History]:
    device = loop.prepare(run)
    published = arch == "published"
    network = PublishedSen() if published else SparseSen(window)
    matrix, fine_matrix = spectra.leakage(window), spectra.leakage(window, spectra.FINE_HZ)

    def pairs(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        tones = spectra.random_tones(count, rng)
        frames, ideal = spectra.observe(tones, matrix, rng), np.abs(tones)
        if not published:
            untidy = count * UNTIDY // BATCH
            frames[:untidy], ideal[:untidy] = spectra.untidy_pairs(untidy, fine_matrix, rng)
        return as_parts(frames), ideal

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        return (pairs(BATCH, rng) for _ in range(STEPS_PER_EPOCH[arch]))

    def loss(frames: Tensor, ideal: Tensor) -> Tensor:
        return torch.nn.functional.mse_loss(network(frames), ideal)

    validation = pairs(VALIDATION_PAIRS, np.random.default_rng([run.seed, 1]))
    history = loop.fit(
        network,
        torch.optim.RMSprop(network.parameters(), 0.001)
        if published
        else torch.optim.Adam(network.parameters(), 0.01, betas=(0.9, 0.98), eps=1e-10),
        run,
        batches=batches,
        steps_per_epoch=STEPS_PER_EPOCH[arch],
        default_epochs=DEFAULT_EPOCHS[arch],
        loss=loss,
        validate=lambda: loss(*(torch.as_tensor(x, device=device) for x in validation)).item(),
        schedule=loop.constant if published else loop.warm_cosine,
        max_gradient=None if published else 0.003,
    )
    info = ModelInfo(
        task="sen",
        arch=arch,
        features=SenSettings(window=window).model_dump(),
        data=TrainingData(origin="simulated", description="synthetic spectra of 0 to 5 tones"),
    )
    free = {"frames": {0: "count"}, "magnitudes": {0: "count"}}
    examples = {"frames": validation[0][-64:]}
    model = export_onnx(network, info, examples, ["magnitudes"], free, EXPORT_TOLERANCE[arch])
    return with_scores(model, score(Sen(model).run, window, run.seed)), history
