"""What an image says of each link and cell, by a trained model or by rule of thumb."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stirwave.errors import UserError
from stirwave.features.bearings import PHASE_FEATURES, AntennaArray, Bearings
from stirwave.features.mltf import Image, MltfSettings
from stirwave.features.rows import ROW_S, ROW_VALUES
from stirwave.features.shadows import (
    AMPLITUDE_FEATURES,
    COVERAGE_RANGE,
    amplitude_features,
    change,
    coverage,
    without_power_step,
)
from stirwave.features.sway import Sway, aligned
from stirwave.inference.model import Model, ModelError
from stirwave.layout import Grid, Link
from stirwave.sensing.history import patterns, smooth_energy

COUNTS = 6  # evidence is given for 0 to 5 people, and the last serves for more
LINK_FEATURES = AMPLITUDE_FEATURES + PHASE_FEATURES + 1  # the last says whether phase is there

# The logarithm of a link's change, by the number of people: [counts, clear or cut].
_LEVEL_MEANS = np.array(
    [[-4.0, -1.2], [-3.0, -1.2], [-2.6, -1.15], [-2.35, -1.1], [-2.15, -1.1], [-2.0, -1.1]],
    np.float32,
)
_LEVEL_SPREADS = np.array([[0.9, 0.45], *[[0.68, 0.45]] * (COUNTS - 1)], np.float32)
_LEVEL_RANGE = (-4.5, -0.9)
_OUTLIER_DENSITY = 0.002
_CLEAR_CHANGE = 0.21
_LIVING_STIR = 0.004  # rms, as a share of the amplitude
_STIR_ROWS = 6  # averaged, which lowers the noise and keeps the breathing
_SLOWEST_BREATH_S = 6.0
# Untrained, a blocked reflection is easily taken for one more person, so each must earn a place.
_UNTRAINED_LOG_ODDS = -0.7
# Bearings are less certain than their likelihood claims, and an empty cell's is not the mean.
_BEARING_WEIGHT = 0.6
_BEARING_THRESHOLD = 2.25


class LocationSettings(MltfSettings):
    """A model takes a whole image and gives each cell's probability, or judges each link."""

    input: Literal["image", "links"] = "image"
    arrays: dict[int, AntennaArray] = {}  # noqa: RUF012 - by the index of the model's link


@dataclass(frozen=True, eq=False)
class Phases:
    """An image's complex channels, [links, 90]. They are real on a link that is not `usable`."""

    channel: np.ndarray
    ambient: np.ndarray
    modes: np.ndarray  # [links, modes, 90]
    usable: np.ndarray  # bool [links]


def with_phases(image: Image, sway: Sway, ambient_csi: np.ndarray) -> Phases:
    """Joins the image's amplitudes, which are well averaged, with the phases of a few packets."""
    usable = image.usable & sway.steady & ambient_csi.any(1)
    channel = image.amplitude()[0] * np.exp(1j * np.angle(sway.channel) * usable[:, None])
    ambient = image.ambient * np.exp(1j * np.angle(ambient_csi) * usable[:, None])
    return Phases(channel, aligned(ambient, channel)[0], sway.modes, usable)


class Judge:
    """Gives likelihoods, float32 [stretches, counts, clear or cut, links], at most 1 a link."""

    def __init__(self, links: Sequence[Link], grid: Grid, model: Model | None) -> None:
        self._model = model
        self.coverage = coverage(links, grid)
        self.cell_log_odds = np.full(grid.cell_count, 0 if model else _UNTRAINED_LOG_ODDS)
        self.phase = PhaseReader(
            model.settings(LocationSettings).arrays if model else {}, links, grid
        )
        if model is not None:
            self.coverage = _learned_coverage(model, len(links), grid.cell_count)

    def links(
        self,
        amplitude: np.ndarray,
        ambient: np.ndarray,
        usable: np.ndarray,
        phase_features: np.ndarray | None = None,
    ) -> np.ndarray:
        """`amplitude` is [stretches, links, 90]. A link that is not usable says nothing."""
        amplitude = without_power_step(amplitude, ambient)
        if self._model is None:
            likelihoods = level_likelihoods(change(amplitude, ambient))
        else:
            features = link_features(amplitude, ambient, phase_features)
            likelihoods = self._model.run(features)[0].clip(1e-6, 1)
        return likelihoods if usable.all() else np.where(usable, likelihoods, np.float32(1))


class PhaseReader:
    """Reads the links whose antenna arrays training could measure."""

    def __init__(self, arrays: dict[int, AntennaArray], links: Sequence[Link], grid: Grid) -> None:
        if not all(0 <= index < len(links) and links[index].is_placed for index in arrays):
            raise UserError("the location model has an antenna array for a link with no position")
        self._links = list(arrays)
        placed = [links[index] for index in arrays]
        self._bearings = Bearings(list(arrays.values()), placed, grid) if arrays else None
        self._cell_count = grid.cell_count

    def __bool__(self) -> bool:
        return self._bearings is not None

    def features(self, channel: np.ndarray, ambient: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """float32 [..., links, PHASE_FEATURES + 1], all zero on a link without phase."""
        features = np.zeros((*usable.shape, PHASE_FEATURES + 1), np.float32)
        if self._bearings:
            view = self._bearings.view(channel[..., self._links, :], ambient[..., self._links, :])
            features[..., self._links, :-1] = self._bearings.phase_features(view)
            features[..., self._links, -1] = 1
        return features * usable[..., None]

    def cell_evidence(self, phases: Phases) -> np.ndarray:
        """The log-odds that bearings add for somebody in each cell, [cells]."""
        usable = phases.usable[self._links]
        if self._bearings is None or not usable.any():
            return np.zeros(self._cell_count)
        view = self._bearings.view(phases.channel[self._links], phases.ambient[self._links])
        evidence = self._bearings.cell_evidence(view, phases.modes[self._links], usable)
        return _BEARING_WEIGHT * (evidence - _BEARING_THRESHOLD * usable.mean())


def link_features(
    amplitude: np.ndarray, ambient: np.ndarray, phase_features: np.ndarray | None
) -> np.ndarray:
    """A model's input: float32 [stretches, links, LINK_FEATURES]."""
    features = np.zeros((*amplitude.shape[:-1], LINK_FEATURES), np.float32)
    features[..., :AMPLITUDE_FEATURES] = amplitude_features(amplitude, ambient)
    if phase_features is not None:
        features[..., AMPLITUDE_FEATURES:] = phase_features
    return features


def level_likelihoods(changes: np.ndarray) -> np.ndarray:
    """The rule of thumb, from [stretches, links]. Every person disturbs the clear links too."""
    levels = np.log(changes).clip(*_LEVEL_RANGE)[:, None, None]
    means, spreads = _LEVEL_MEANS[..., None], _LEVEL_SPREADS[..., None]
    density = np.exp(-0.5 * ((levels - means) / spreads) ** 2) / (spreads * (2 * np.pi) ** 0.5)
    return density + _OUTLIER_DENSITY


def change_odds(amplitude: np.ndarray, earlier: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """That somebody has come onto each link or left it, [stretches, links].

    A link that is as it was speaks against that. One that differs says little, because a walker
    disturbs every link.
    """
    odds = (change(amplitude, earlier) / _CLEAR_CHANGE) ** 2.5
    return np.where(usable, odds.clip(0.03, 1), np.float32(1))


def is_lifeless(image: Image) -> bool:
    """Whether no link stirred as much as a sleeper's breathing stirs the best of them.

    Such an image holds nobody, whatever its shadows say: they are furniture, or drift. A single
    link proves nothing, because a body's echo can stir a clear link more than the one that it cuts.
    """
    rows = image.dynamics_db.shape[1]
    if rows * ROW_S < _SLOWEST_BREATH_S:
        return False
    pattern = patterns(image.amplitude(rows // _STIR_ROWS, _STIR_ROWS)[:, image.usable])
    return bool(smooth_energy(pattern - pattern.mean(0)).mean(0).max() < _LIVING_STIR**2)


def _learned_coverage(model: Model, links: int, cells: int) -> np.ndarray:
    blank = np.ones((1, links, ROW_VALUES), np.float32)
    expected = [(1, COUNTS, 2, links), (cells, links)]
    outputs = try_model(model, link_features(blank, blank, None), expected)
    return outputs[1].clip(*COVERAGE_RANGE).astype(np.float32)


def try_model(model: Model, example: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    """Runs a model once, so that one that cannot work is refused before the first image."""
    try:
        outputs = model.run(example)
    except (ModelError, ValueError) as error:
        raise UserError(
            f"model {model.name} does not take {list(example.shape)}: {error}"
        ) from None
    if (found := [output.shape for output in outputs[: len(shapes)]]) != shapes:
        raise UserError(
            f"model {model.name} gives shapes {found}; its links and grid need {shapes}"
        )
    return outputs
