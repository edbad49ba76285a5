"""The unit of work: everything that all links heard in one fixed stretch of stream time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.clock import US_PER_S
from stirwave.csi.decode import power_scale, rss_mw, unpack
from stirwave.csi.records import headers
from stirwave.csi.shape import shape_keys
from stirwave_collector.framing import HEADER_BYTES

# Two MLTF rows and 16 Doppler frames. Longer blocks cost less, and make events wait longer.
BLOCK_US = 160_000
BLOCK_S = BLOCK_US / US_PER_S
# No card receives outside -120 to +10 dBm. Such a packet is damaged, and would outweigh the rest.
_WEAKEST_MW, _STRONGEST_MW = 1e-12, 10.0

type Packets = tuple[np.ndarray, np.ndarray]  # consecutive stream times, and their stacked records
NO_PACKETS: Sequence[Packets] = ()


@dataclass(frozen=True, eq=False)
class Block:
    """Each link's packets come first, in time order, and padding fills the rest of its row."""

    start_us: int
    end_us: int  # start_us + BLOCK_US, but earlier where a clock step ends the segment
    counts: np.ndarray  # int [links]: packets before the padding
    offset_s: np.ndarray  # float32 [links, packets]: time since start_us
    csi: np.ndarray  # complex64 [links, packets, streams, antennas, subcarriers], in card units
    gain: np.ndarray  # float32 [links, packets]: csi * gain is in sqrt(mW), free of gain control
    shape: np.ndarray  # uint8 [links, packets]: NO_SHAPE for padding, all-zero and damaged packets
    rss_mw: np.ndarray  # float64 [links, packets]
    counter: np.ndarray  # uint16 [links, packets]: the driver's count

    @property
    def start_s(self) -> float:
        return self.start_us / US_PER_S

    @property
    def end_s(self) -> float:
        return self.end_us / US_PER_S


def count_packets(pieces: Sequence[Packets]) -> int:
    return sum([len(t_us) for t_us, _ in pieces])


def decode_block(start_us: int, end_us: int, links: Sequence[Sequence[Packets]]) -> Block:
    counts = [count_packets(pieces) for pieces in links]
    size = (len(links), max(1, *counts))
    widths = [records.shape[1] for pieces in links for _, records in pieces]
    rows = np.zeros((*size, max(widths, default=HEADER_BYTES)), np.uint8)
    times_us = np.full(size, start_us)
    for link, pieces in enumerate(links):
        stop = 0
        for t_us, records in pieces:
            start, stop = stop, stop + len(t_us)
            rows[link, start:stop, : records.shape[1]] = records
            times_us[link, start:stop] = t_us

    rows = rows.reshape(-1, rows.shape[2])
    header = headers(rows)
    rss, keys = rss_mw(header), shape_keys(header)  # before unpacking empties the cache
    rss *= (rss > _WEAKEST_MW) & (rss < _STRONGEST_MW)
    csi = unpack(rows)
    scale = power_scale(csi, rss)
    return Block(
        start_us=start_us,
        end_us=end_us,
        counts=np.array(counts),
        offset_s=((times_us - start_us) / US_PER_S).astype(np.float32),
        csi=csi.reshape(*size, *csi.shape[1:]),
        gain=np.sqrt(scale).astype(np.float32).reshape(size),
        shape=(keys * (scale > 0)).reshape(size),
        rss_mw=rss.reshape(size),
        counter=header["counter"].reshape(size),
    )
