"""Records: whatever a well-framed record holds, the pipeline senses it and stays finite.

The first byte turns host times and Doppler spectra on. Each 24 bytes after it make a run of
records, since few random bytes would pass the framing.
"""

import struct

import numpy as np

from stirwave.csi.align import Batch
from stirwave.csi.decode import snr_gain, unpack
from stirwave.csi.records import headers, stack_records
from stirwave.sensing.inputs import Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import grid_links
from stirwave_collector.framing import matrix_bytes

_LAYOUT = grid_links(rate_hz=50, columns=1, rows=1)
# Link, count, shape, clock step, counter step, six bytes from RSSI to permutation, rate, values.
_RUN = struct.Struct("<BBBIH6sH7s")
_MAX_RUNS = 8


def seeds() -> list[bytes]:
    signal = bytes([38, 36, 35, 0x81, 40, 0x24])
    runs = [_RUN.pack(link, 60, 2, 20_000, 1, signal, 0x101, b"stirred") for link in (0, 1, 0)]
    return [bytes([mode]) + b"".join(runs) for mode in (0, 1, 0x81)]


def check(data: bytes) -> None:
    pipeline = Pipeline(_LAYOUT)
    pipeline.spectra.watched = data[:1] > b"\x7f"
    stamps_us, counters, now_us, events = [0, 0], [0, 0], 0, []
    for start in range(1, len(data) - _RUN.size + 1, _RUN.size)[:_MAX_RUNS]:
        link, count, shape, step_us, step, signal, rate, values = _RUN.unpack_from(data, start)
        link, count, shape = link % 2, count % 64 + 1, divmod(shape % 9, 3)
        streams, antennas = shape[0] + 1, shape[1] + 1
        size, records = matrix_bytes(antennas, streams), []
        for index in range(count):
            stamps_us[link] = (
                stamps_us[link] + (step_us if index < 4 else step_us % 50_000)
            ) % 2**32
            counters[link] = (counters[link] + step) % 2**16
            fields = (stamps_us[link], counters[link], antennas, streams, signal, size, rate)
            header = struct.pack(">HB", size + 21, 0xBB) + struct.pack("<IH2xBB6sHH", *fields)
            records.append(header + (values * 90)[index % 7 :][:size])
        rows = stack_records(records)
        assert np.isfinite(snr_gain(unpack(rows), headers(rows))).all()

        host_us = now_us + 20_000 * np.arange(count)
        now_us += 20_000 * count * link
        pipeline.push(Batch(link, records, host_us if data[0] % 2 else None))
        events += pipeline.apply(Tick(now_us))
        if latest := pipeline.spectra.latest:
            assert np.isfinite(latest.raw).all()
    times = [event.t for event in events + pipeline.finish()]
    assert times == sorted(times)
    assert all(c.received == c.sensed + c.late + c.dropped for c in pipeline.counts)
