"""One link's true channel: fixed paths, which bodies shadow and time drifts, plus echoes.

A path of length L arrives as exp(-2 pi j L / wavelength), so a shortening path has positive
Doppler. Each end is a row of antennas half a wavelength apart, across the link.
"""

from collections.abc import Sequence

import numpy as np

from stirwave.csi.records import ANTENNAS, SUBCARRIERS
from stirwave.simulator.figure import Cluster, Figure
from stirwave.simulator.radio import Radio
from stirwave.simulator.room import Room, spreading
from stirwave.simulator.shadows import Rays
from stirwave.simulator.waves import phasor, subcarrier_phasors

_DRIFT_PERIODS_S = (3 * 3600, 30 * 3600)
_DRIFT_RAD = 0.25
_DRIFT_DB = 0.7


class Channel:
    def __init__(self, room: Room, link: int, radio: Radio, seed: int, drift: float) -> None:
        """`seed` fixes the hardware and the course of the drift, which `drift` scales."""
        self._radio = radio
        self._wavelength_m = radio.wavelength_m
        self._wavenumber = 2 * np.pi / self._wavelength_m
        self._drift = drift
        self._routes = room.routes(link)
        tx_m, rx_m = room.ends_m[link]
        bearing = np.arctan2(*(rx_m - tx_m)[1::-1])
        self._across = np.array([-np.sin(bearing), np.cos(bearing), 0], np.float32)

        paths = room.paths(link)
        self._rays = Rays(tx_m, paths.bounce_m[: paths.traced], rx_m)
        rng = np.random.default_rng([seed, 2, link])
        self._drift_hz = 1 / rng.uniform(*_DRIFT_PERIODS_S, (len(paths.gain), 1))
        self._drift_start = rng.random((len(paths.gain), 1))
        self._chains = self._chain_gains(
            rng, np.random.default_rng([seed, 3, link, radio.restarts])
        )

        out, out_m = _directions((paths.bounce_m - tx_m).T)
        back, back_m = _directions((paths.bounce_m - rx_m).T)
        back[:, 0] = -out[:, 0]
        length_m = out_m + back_m + paths.extra_m
        carrier = paths.gain * np.exp(-1j * self._wavenumber * length_m)
        by_antenna = carrier.astype(np.complex64)[:, None] * self._steering(out, back)
        by_subcarrier = subcarrier_phasors(length_m, radio.width_mhz)
        self._fixed = (by_antenna[..., None] * by_subcarrier[:, None]).reshape(len(length_m), -1)

    def response(self, age_s: np.ndarray, figures: Sequence[Figure]) -> np.ndarray:
        """complex64 [packets, streams, antennas, subcarriers], in sqrt(mW)."""
        wander = self._drift * np.sin(
            (2 * np.pi * (self._drift_hz * age_s + self._drift_start)).astype(np.float32)
        )
        weights = phasor(wander * _DRIFT_RAD)
        weights[0] = 10 ** (wander[0] * (_DRIFT_DB / 20))
        for figure in figures:
            if figure.screen:
                transmission = self._rays.transmission(figure.screen, self._wavelength_m)
                weights[: len(transmission)] *= transmission
        response = (weights.T @ self._fixed).reshape(len(age_s), -1, SUBCARRIERS)

        if echoes := [self._echo(cluster) for figure in figures for cluster in figure.clusters]:
            by_antenna, length_m = (np.concatenate(parts) for parts in zip(*echoes, strict=True))
            by_subcarrier = subcarrier_phasors(length_m.T, self._radio.width_mhz)
            response += np.ascontiguousarray(by_antenna.transpose(1, 2, 0)) @ by_subcarrier
        return response.reshape(len(age_s), self._radio.streams, -1, SUBCARRIERS)

    def _echo(self, cluster: Cluster) -> tuple[np.ndarray, np.ndarray]:
        """The gains, [routes, packets, streams * antennas], and the lengths, [routes, packets]."""
        centre_m = cluster.centre_m.astype(np.float32)[:, None]
        out, out_m = _directions(centre_m - self._routes.tx_m.astype(np.float32)[..., None])
        back, back_m = _directions(centre_m - self._routes.rx_m.astype(np.float32)[..., None])
        length_m = out_m + back_m
        bisector = (out + back)[:, :, None]  # how the length grows with each coordinate
        offsets_m = cluster.offsets_m.astype(np.float32)
        parts_m = length_m[:, None] + sum(bisector[axis] * offsets_m[axis] for axis in range(3))
        backward = _directions(bisector)[1]  # 2 straight back, and 0 straight on
        if cluster.swell_m is not None:
            parts_m -= backward * cluster.swell_m.astype(np.float32)
        parts = phasor(parts_m * -self._wavenumber) * cluster.strength_m.astype(np.float32)
        gain = spreading(out_m, back_m) * self._routes.gain.astype(np.float32)[:, None]
        # A cylinder reflects nothing straight on: what it does there is its shadow.
        gain *= np.sqrt(backward[:, 0] / 2)
        return (parts.sum(1) * gain)[..., None] * self._steering(out, back), length_m

    def _steering(self, out: np.ndarray, back: np.ndarray) -> np.ndarray:
        """From directions [3, ...] away from each end to gains [..., streams * antennas]."""
        sent, heard = (np.pi * np.tensordot(self._across, way, 1)[..., None] for way in (out, back))
        tx, rx = np.indices((self._radio.streams, ANTENNAS), np.float32).reshape(2, -1)
        pairs = phasor(sent * tx + heard * rx)
        return (pairs.reshape(-1, len(tx)) @ self._chains).reshape(*pairs.shape[:-1], -1)

    def _chain_gains(self, card: np.random.Generator, sender: np.random.Generator) -> np.ndarray:
        """[antenna pairs, streams * antennas]. The sender spreads each stream over its antennas."""
        radio = self._radio
        rx, tx = (
            10 ** (rng.uniform(-spread_db, spread_db, ANTENNAS) / 20)
            * np.exp(2j * np.pi * rng.random(ANTENNAS))
            for rng, spread_db in ((card, 3.0), (sender, 1.0))
        )
        mapping = tx[: radio.streams, None] * np.fft.fft(np.eye(radio.streams)) / radio.streams
        free_space_m = 10 ** (radio.power_dbm / 20) * self._wavelength_m / (4 * np.pi)
        chains = np.kron(mapping, np.diag(rx)[:, list(radio.antennas)])
        return (free_space_m * chains).astype(np.complex64)


def _directions(steps_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors [3, ...] and lengths [...]."""
    length_m = np.sqrt((steps_m * steps_m).sum(0))
    return steps_m / np.maximum(length_m, 1e-6), length_m
