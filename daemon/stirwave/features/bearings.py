"""Where the echoes of swaying people come from, as each receiver's three antennas see them.

Shadows tell which rows and columns are taken, and not which row goes with which column. Bearings
do. A receiver's antennas stand in a line, half a wavelength apart. Their chains add fixed phases,
which training measures, and a quarter turn each that changes whenever the card starts, which the
empty room's channel gives away.

Everything is compared in nine dimensions a link: three antennas, by three polynomials over the
subcarriers, scaled so that a room's diffuse echoes are equally strong in all nine. A packet's
unknown gain, phase and delay look like the channel itself and its slope, so those two directions
are left out of every comparison.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.features.shadows import change, size
from stirwave.features.sway import MODES, SUBCARRIER_HZ, delay_response, delayed
from stirwave.layout import SPEED_OF_LIGHT_M_S, Grid, Link
from stirwave.schema import Schema

DEGREES = 3
DIMENSIONS = ANTENNAS * DEGREES
SIGNATURE_VECTORS = 4
PHASE_FEATURES = 8
# The outer antennas' quarter turns against the middle one: [16, antennas].
TURNS = np.array([[1j**a, 1, 1j**c] for a, c in itertools.product(range(4), repeat=2)], "complex64")

_DELAY_SPREAD_NS = 30
_ECHO_TO_DIFFUSE = 8.0  # along the echo's own direction
_ASTRAY_SHARE = 0.4  # of the links, on which a person's direct echo is blocked or drowned
_SLOPE = np.tile(SUBCARRIER_HZ / SUBCARRIER_HZ[-1], ANTENNAS).astype(np.float32)


@functools.cache  # numpy.random is slow to import
def _mixtures() -> np.ndarray:
    return np.random.default_rng(0).normal(size=(MODES, 128))


def _whitening_basis() -> np.ndarray:
    """complex64 [30, DEGREES]"""
    polynomials = np.linalg.qr(np.vander(_SLOPE[:SUBCARRIERS], DEGREES))[0]
    delays_ns = np.arange(4 * _DELAY_SPREAD_NS)
    echoes = delay_response(delays_ns) @ polynomials
    covariance = (echoes.conj().T * np.exp(-delays_ns / _DELAY_SPREAD_NS)) @ echoes
    powers, vectors = np.linalg.eigh(covariance / covariance.trace())
    # Not the eigenvectors themselves, whose signs differ from one LAPACK to the next.
    whitening = vectors / np.sqrt(powers + 0.002) @ vectors.conj().T
    return (polynomials @ whitening).astype(np.complex64)


_BASIS = _whitening_basis()
_Part = Annotated[float, Field(ge=-1, le=1)]


class AntennaArray(Schema):
    """What training measured of one receiver."""

    axis_deg: float  # from antenna A to antenna C, anticlockwise from the x axis
    offsets_rad: tuple[float, float]  # of A's chain and of C's, against B's
    delay_ns: float = Field(ge=-1000, le=1000)  # of the line of sight, as the card reports it
    # How the empty room has looked: vectors in the nine dimensions, as real and imaginary parts.
    signature: tuple[tuple[_Part, _Part], ...] = Field(
        min_length=SIGNATURE_VECTORS * DIMENSIONS, max_length=SIGNATURE_VECTORS * DIMENSIONS
    )


@dataclass(frozen=True, eq=False)
class View:
    """Channels in the nine dimensions, freed of each card's phases. Vectors are [..., links, 9]."""

    channel: np.ndarray
    ambient: np.ndarray
    unknown: np.ndarray  # [..., links, 2, 9]: the directions to leave out, orthonormal
    correction: np.ndarray  # [..., links, 9]: what took out the card's phases


class Bearings:
    def __init__(self, arrays: Sequence[AntennaArray], links: Sequence[Link], grid: Grid) -> None:
        self._delays_ns = np.array([array.delay_ns for array in arrays])
        offsets_rad = np.insert([array.offsets_rad for array in arrays], 1, 0, axis=1)
        corrections = np.exp(-1j * offsets_rad)[:, None] * TURNS.conj()
        self._corrections = corrections.repeat(DEGREES, -1).astype(np.complex64)
        axes_deg = [array.axis_deg for array in arrays]
        self._echoes = np.stack(
            [
                echo(link, axis_deg, grid.centres_m())
                for link, axis_deg in zip(links, axes_deg, strict=True)
            ]
        )
        self._sights = np.stack(list(map(line_of_sight, links, axes_deg, strict=True)))
        signatures = np.array([array.signature for array in arrays]) @ [1, 1j]
        signatures = signatures.reshape(len(arrays), SIGNATURE_VECTORS, DIMENSIONS)
        known = np.concatenate([signatures, 0.7 * self._sights[:, None]], 1)
        covariance = known.mT @ known.conj() + 0.5 / DIMENSIONS * np.eye(DIMENSIONS)
        self._ambient_precision = np.linalg.inv(covariance).astype(np.complex64)

    def view(self, channel: np.ndarray, ambient: np.ndarray) -> View:
        """Takes complex [..., links, 90], aligned with each other, and finds the quarter turns.

        The right turns make the empty room look as it did in training. If the link is cut, they
        also make what has gone missing look like the line of sight.
        """
        channel, ambient = (delayed(csi, -self._delays_ns) for csi in (channel, ambient))
        unknown, channel, ambient = unknown_directions(channel), reduced(channel), reduced(ambient)
        turned = unit(ambient)[..., None, :] * self._corrections
        misfit = np.vecdot(turned, turned @ self._ambient_precision.mT).real
        sights = self._sights[:, None] * self._corrections.conj()
        missing = unit(without(ambient[..., None, :], unknown))
        is_sight = echo_odds(
            np.abs(sights.conj() @ missing.mT)[..., 0] ** 2, visible_share(sights, unknown)
        )
        turns = ((1 + is_sight) / misfit**DIMENSIONS).argmax(-1)
        correction = self._corrections[np.arange(len(self._sights)), turns]
        unknown = unknown * correction[..., None, :]
        return View(channel * correction, ambient * correction, unknown, correction)

    def phase_features(self, view: View) -> np.ndarray:
        """How much of the line of sight has gone: float32 [..., links, PHASE_FEATURES]."""
        scale = size(view.ambient) + size(view.channel)
        visible = visible_share(self._sights[:, None], view.unknown)[..., 0]
        missing = without(view.ambient[..., None, :], view.unknown)[..., 0, :]
        difference = view.ambient - view.channel
        in_missing, in_difference, now, before = (
            np.abs(np.vecdot(self._sights, vector))
            for vector in (missing, difference, view.channel, view.ambient)
        )
        strengths = np.stack([in_missing / visible, in_difference, now, before]) / scale
        features = [
            *np.log(strengths + 0.005),
            np.log(change(view.channel, view.ambient) + 0.005),
            (in_missing / size(missing)) ** 2 / visible,
            (in_difference / size(difference)) ** 2,
            visible,
        ]
        return np.stack(features, -1, dtype=np.float32)

    def cell_evidence(self, view: View, modes: np.ndarray, usable: np.ndarray) -> np.ndarray:
        """A log-likelihood for somebody in each cell, [cells], from `modes` [links, MODES, 90].

        Each person sways in their own way, and every link hears that same course of time. So some
        mixture of the modes leaves mostly one person, and in that mixture all the receivers point
        at one cell. We try a fixed set of mixtures, stretched so that faint movers get their turn.
        """
        unknown, echoes = view.unknown[usable], self._echoes[usable]
        modes = reduced(delayed(modes, -self._delays_ns[:, None])) * view.correction[:, None]
        modes = without(modes[usable], unknown)
        modes /= size(size(modes))[:, None, None]
        powers, courses = np.linalg.eigh((modes @ modes.conj().mT).real.mean(0))
        mixtures = courses * (powers / (powers + 0.02) ** 1.5) @ courses.T @ _mixtures()
        mixed = unit(mixtures.T.astype(np.float32) @ modes)
        odds = echo_odds(
            np.abs(mixed @ echoes.conj().mT) ** 2, visible_share(echoes, unknown)[:, None]
        )
        odds = _ASTRAY_SHARE + (1 - _ASTRAY_SHARE) * odds / odds.mean(-1, keepdims=True)
        evidence = np.logaddexp.reduce(np.log(odds).sum(0), 0)
        return evidence - evidence.mean()


def echo(link: Link, axis_deg: float, points_m: np.ndarray) -> np.ndarray:
    """The unit vector of an echo from each of `points_m` [points, 2]: [points, 9]."""
    assert link.tx_m is not None and link.rx_m is not None
    tx_m, rx_m = np.array(link.tx_m[:2]), np.array(link.rx_m[:2])
    wavelength_m = SPEED_OF_LIGHT_M_S / (link.frequency_hz or 5e9)  # only the curvature needs it
    axis = [np.cos(np.radians(axis_deg)), np.sin(np.radians(axis_deg))]
    antennas_m = rx_m + np.outer([-1, 0, 1], axis) * wavelength_m / 2
    distances_m = np.linalg.norm(points_m[:, None] - antennas_m, axis=2)
    detour_m = np.linalg.norm(points_m - tx_m, axis=1) + distances_m[:, 1] - size(rx_m - tx_m)
    by_degree = delay_response(detour_m / SPEED_OF_LIGHT_M_S * 1e9) @ _BASIS
    vectors = np.exp(-2j * np.pi * distances_m / wavelength_m)[..., None] * by_degree[:, None]
    return unit(vectors.reshape(-1, DIMENSIONS)).astype(np.complex64)


def line_of_sight(link: Link, axis_deg: float) -> np.ndarray:
    return echo(link, axis_deg, np.array([link.tx_m])[:, :2])[0]


def echo_odds(share: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The likelihood of an echo among diffuse ones, over that of diffuse ones alone.

    `share` of the observed power lies along the echo's vector, of which `visible` can be seen.
    Both cases are Gaussian, and the observation's own strength is left out.
    """
    gain = 1 + _ECHO_TO_DIFFUSE * visible
    return (1 - share * _ECHO_TO_DIFFUSE / gain) ** (2 - DIMENSIONS) / gain


def reduced(csi: np.ndarray) -> np.ndarray:
    """[..., 90] to [..., 9]"""
    return (csi.reshape(-1, SUBCARRIERS) @ _BASIS).reshape(*csi.shape[:-1], DIMENSIONS)


def unknown_directions(channel: np.ndarray) -> np.ndarray:
    """[..., 90] to orthonormal [..., 2, 9]"""
    itself = unit(reduced(channel))[..., None, :]
    slope = unit(without(reduced(channel * _SLOPE)[..., None, :], itself))
    return np.concatenate([itself, slope], -2)


def without(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return vectors - vectors @ directions.conj().mT @ directions


def visible_share(vectors: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    return np.maximum(1 - (np.abs(vectors @ unknown.conj().mT) ** 2).sum(-1), 1e-4)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / size(vectors)[..., None]
