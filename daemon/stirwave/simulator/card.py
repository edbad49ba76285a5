"""What an Intel 5300 and its host make of the true channel."""

import functools
from dataclasses import dataclass

import numpy as np

from stirwave.csi.clock import US_PER_S
from stirwave.csi.encode import encode
from stirwave.csi.records import ANTENNAS, RSSI_OFFSET_DB, SUBCARRIERS, WIDE_RATE_FLAG
from stirwave.simulator.radio import Radio
from stirwave.simulator.waves import phasor, subcarrier_phasors

_NOISE_FLOOR_MW = 10 ** (-92 / 10)
_LEVELLED_RSSI_DB = 42  # the gain control holds the total near this
_LEVELLED_RMS = 26  # and the values near this many card units
_DETECTION_DELAY_M, _DETECTION_SPREAD_M = 50.0, 20.0  # 170 to 230 ns, new for each packet
_NOISE_POOL = 1 << 19
_FILTER_SHAPE = (1 - 0.35 * np.linspace(-1, 1, SUBCARRIERS) ** 6).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Packets:
    """A run of one link's records, all of one shape."""

    rows: np.ndarray  # uint8 [packets, bytes]: `tobytes()` is a log
    host_us: np.ndarray  # int64 [packets], from the start of the scene

    def records(self) -> list[bytes]:
        return self.rows.view(f"V{self.rows.shape[1]}")[:, 0].tolist()


class Card:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._clock_rate = 1 + rng.uniform(-20e-6, 20e-6)
        self._clock_start_us = int(rng.integers(1 << 32))
        self._counter = int(rng.integers(1 << 16))
        self._restarts = 0
        self._host_us = 0

    def packet_times(self, start_s: float, end_s: float, radio: Radio) -> np.ndarray:
        """When the packets that get through arrive."""
        slots = np.arange(np.ceil(start_s * radio.rate_hz), np.ceil(end_s * radio.rate_hz))
        slots = slots[self._rng.random(len(slots)) >= radio.loss]
        t_s = (slots + radio.jitter * self._rng.random(len(slots))) / radio.rate_hz
        return np.minimum(t_s, np.nextafter(end_s, 0))

    def receive(self, t_s: np.ndarray, response: np.ndarray, radio: Radio) -> Packets:
        """`response` is [packets, streams, antennas, subcarriers] in sqrt(mW), and is used up."""
        rng = self._rng
        packets, streams, antennas, _ = response.shape
        delays_m = _DETECTION_DELAY_M + _DETECTION_SPREAD_M * np.asarray(rng.random(packets))
        response *= (subcarrier_phasors(delays_m, radio.width_mhz) * _FILTER_SHAPE)[:, None, None]

        parts = response.view(np.float32)
        antenna_mw = np.vecdot(parts, parts).sum(1) / SUBCARRIERS
        total_mw = antenna_mw.sum(1) + _NOISE_FLOOR_MW
        wanted_db = _LEVELLED_RSSI_DB - RSSI_OFFSET_DB - 10 * np.log10(total_mw)
        agc_db = np.rint(wanted_db + rng.normal(0, 0.4, packets))
        heard_db = 10 * np.log10(antenna_mw + _NOISE_FLOOR_MW) + rng.normal(
            0, 0.25, antenna_mw.shape
        )
        scale = _LEVELLED_RMS * 10 ** ((agc_db - wanted_db) / 20)
        scale *= np.sqrt(streams * antennas / total_mw)
        agc_db = agc_db.clip(0, 63)
        rssi_db = np.zeros((packets, ANTENNAS))
        rssi_db[:, radio.antennas] = np.rint(heard_db + RSSI_OFFSET_DB + agc_db[:, None]).clip(
            1, 99
        )

        turns = rng.random((packets, 1)) + np.zeros(antennas)
        if radio.quarter_turns:
            turns += rng.integers(4, size=turns.shape) / 4
        response *= (phasor(2 * np.pi * turns) * scale.astype(np.float32)[:, None])[
            :, None, :, None
        ]
        noise_mw = total_mw / (streams * antennas) * 10 ** (-radio.snr_db / 10) + _NOISE_FLOOR_MW
        noise = _noise(rng, packets, parts[0].size)
        noise *= (scale * np.sqrt(noise_mw / 2)).astype(np.float32)[:, None]
        parts += noise.reshape(parts.shape)

        strongest_first = np.argsort(-heard_db, axis=1)
        first_rows = np.arange(0, packets * streams * antennas, antennas).reshape(-1, streams, 1)
        raw = response.reshape(-1, SUBCARRIERS).take(first_rows + strongest_first[:, None], axis=0)
        unused = [antenna for antenna in range(ANTENNAS) if antenna not in radio.antennas]
        order = np.c_[np.take(radio.antennas, strongest_first), np.tile(unused, (packets, 1))]

        rows = encode(
            raw,
            self._stamps_us(t_s, radio),
            self._counter + np.arange(packets),
            rssi_db=rssi_db,
            agc_db=agc_db,
            antenna_order=order.astype(int),
            rate=0x0101 | (streams - 1) << 3 | WIDE_RATE_FLAG * (radio.width_mhz == 40),
        )
        self._counter += packets
        kept = rng.random(packets) >= radio.host_loss
        return Packets(rows[kept], self._read_times_us(t_s)[kept])

    def _stamps_us(self, t_s: np.ndarray, radio: Radio) -> np.ndarray:
        elapsed_us = (t_s * (self._clock_rate * US_PER_S)).astype(np.int64)
        if radio.restarts != self._restarts:
            # A client's clock follows its router's, which counts from power-on.
            self._restarts = radio.restarts
            self._clock_start_us = 30 * US_PER_S - int(elapsed_us[0])
        return self._clock_start_us + elapsed_us

    def _read_times_us(self, t_s: np.ndarray) -> np.ndarray:
        """The host reads in order, a little late, and now and then after a stall of some ms."""
        delay_us = 60 + self._rng.exponential(80, len(t_s))
        delay_us += (self._rng.random(len(t_s)) < 0.003) * self._rng.exponential(3000, len(t_s))
        host_us = np.maximum((t_s * US_PER_S + delay_us).astype(np.int64), self._host_us)
        np.maximum.accumulate(host_us, out=host_us)
        self._host_us = int(host_us[-1])
        return host_us


def _noise(rng: np.random.Generator, packets: int, values: int) -> np.ndarray:
    """Unit Gaussian noise, float32 [packets, values].

    Drawing each value would cost more than the whole channel, so each packet takes a run from a
    random place in one long pool.
    """
    runs = np.lib.stride_tricks.sliding_window_view(_noise_pool(), values)
    return runs[rng.integers(len(runs), size=packets)]


@functools.cache
def _noise_pool() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(_NOISE_POOL, np.float32)
