"""The compact default: one small network, shared by all links, judges each link on its own.

It says how likely a link's changes are if the link is clear or cut, for each number of people. The
daemon joins that with the coverage, which the model carries, and with bearings. No weight belongs
to a cell, so there is nothing to learn by heart, and a few takes are enough.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from stirwave.features.shadows import AMPLITUDE_FEATURES
from stirwave.layout import Grid, Link
from stirwave.sensing.location_evidence import (
    COUNTS,
    LINK_FEATURES,
    LocationSettings,
    PhaseReader,
    link_features,
)
from stirwave_models import loop
from stirwave_models.location import crowds
from stirwave_models.location.arrays import measure_arrays
from stirwave_models.location.samples import Sample
from stirwave_models.location.trained import Trained
from stirwave_models.options import Run

_LINKS_PER_COUNT = 9000  # examples made for each number of people
_WIDTH, _BATCH, _EPOCHS = 32, 512, 25
_SMOOTHING = 0.005


class Compact(nn.Module):
    coverage: torch.Tensor

    def __init__(self, coverage: np.ndarray) -> None:
        super().__init__()
        self.register_buffer("coverage", torch.from_numpy(coverage))
        self.layers = nn.Sequential(
            nn.Linear(LINK_FEATURES, _WIDTH),
            nn.Tanh(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.Tanh(),
            nn.Linear(_WIDTH, 2 * COUNTS),
        )

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        return self.layers(features)

    def forward(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """[stretches, links, features] to [stretches, counts, 2, links], and [cells, links]."""
        likelihoods = self.logits(features).softmax(2).transpose(1, 2)
        return likelihoods.reshape(-1, COUNTS, 2, self.coverage.shape[1]), self.coverage.clone()


def train_compact(
    train: Sequence[Sample],
    validation: Sequence[Sample],
    links: Sequence[Link],
    grid: Grid,
    use_phase: bool,
    run: Run,
) -> Trained:
    rng = np.random.default_rng(run.seed)
    arrays = measure_arrays(train, validation, links, grid) if use_phase else {}
    reader = PhaseReader(arrays, links, grid)
    coverage = crowds.learn_coverage(train, links, grid)
    features, classes = _examples(train, coverage, reader, _LINKS_PER_COUNT, rng)
    # With the classes' shares added in training, the network's own output is a likelihood.
    shares = torch.from_numpy(np.bincount(classes, minlength=2 * COUNTS) + 1.0).log().float()
    network = Compact(coverage)

    def loss(features: torch.Tensor, classes: torch.Tensor) -> torch.Tensor:
        logits = network.logits(features)
        misfit = functional.cross_entropy(logits + shares.to(logits.device), classes)
        return misfit - _SMOOTHING * logits.log_softmax(1).mean()

    def batches(rng: np.random.Generator) -> Iterator[loop.Batch]:
        for chosen in loop.shuffled_batches(len(classes), _BATCH, rng):
            yield features[chosen], classes[chosen]

    held = []
    if validation:
        examples = _examples(validation, coverage, reader, _LINKS_PER_COUNT // 4, rng)
        held = [torch.as_tensor(part, device=run.device) for part in examples]
    history = loop.fit(
        network,
        torch.optim.AdamW(network.parameters(), lr=0.01, weight_decay=0.05),
        run,
        batches=batches,
        steps_per_epoch=-(-len(classes) // _BATCH),
        default_epochs=_EPOCHS,
        loss=loss,
        validate=(lambda: loss(*held).item()) if held else None,
    )
    return Trained(
        network,
        history,
        LocationSettings(input="links", arrays=arrays),
        {"link_features": np.resize(features, (3, len(links), LINK_FEATURES))},
        ["likelihoods", "coverage"],
    )


def _examples(
    samples: Sequence[Sample],
    coverage: np.ndarray,
    reader: PhaseReader,
    links_per_count: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One link each: features [examples, LINK_FEATURES], and classes (2 * count + cut)."""
    features, classes = [], []
    for scenes in _scenes(samples, coverage, links_per_count // coverage.shape[1], rng):
        phase = reader.features(scenes.channel, scenes.ambient, scenes.has_phase)
        by_link = link_features(abs(scenes.channel), abs(scenes.ambient), phase)[scenes.heard]
        features.append(by_link)
        classes.append((2 * scenes.counts[:, None] + scenes.cut)[scenes.heard])
        if reader:  # while people walk, the daemon goes by amplitudes alone
            features.append(by_link * (np.arange(LINK_FEATURES) < AMPLITUDE_FEATURES))
            classes.append(classes[-1])
    return np.concatenate(features), np.concatenate(classes)


def _scenes(
    samples: Sequence[Sample], coverage: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[crowds.Scenes]:
    recorded = crowds.recorded_scenes(samples, coverage)
    yield recorded
    occupied = np.flatnonzero(recorded.counts)
    if len(occupied):
        yield crowds.empty_scenes(recorded, rng.choice(occupied, count), rng)
    for people in range(1, COUNTS):
        if len(groups := crowds.draw_groups(samples, people, count, rng)):
            yield crowds.crowd_scenes(recorded, groups, rng)
