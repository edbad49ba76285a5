"""Small generated logs, for tests that need records but no physics."""

import numpy as np

from stirwave.csi.encode import encode
from stirwave.storage.logs import pack_times, times_path


def random_csi(packets, streams=1, antennas=3, seed=0):
    parts = np.random.default_rng(seed).integers(-128, 128, (packets, streams, antennas, 30, 2))
    return parts @ [1, 1j]


def make_records(packets, rate_hz=100, start_us=0, streams=1, antennas=3, seed=0, **header):
    index = np.arange(packets)
    stamps_us = start_us + np.rint(index * 1e6 / rate_hz)
    rows = encode(random_csi(packets, streams, antennas, seed), stamps_us, index + 1, **header)
    return [row.tobytes() for row in rows]


def write_log(path, records, host_us=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(records))
    if host_us is not None:
        times_path(path).write_bytes(pack_times(np.asarray(host_us)))
    return path


def other_record(code, body):
    return (len(body) + 1).to_bytes(2) + bytes([code]) + body
