"""A static channel and one moving path of known Doppler, as a card would report them."""

import numpy as np

from stirwave.csi.align import Aligner, Batch
from stirwave.csi.block import Block
from stirwave.csi.encode import encode
from stirwave.layout import Link


def tone_records(
    doppler_hz, seconds=2.0, rate_hz=1000, streams=1, antennas=3, turns=False, room=0, start_s=0.0
):
    """`doppler_hz` of None is a still room. `room` seeds the static channel."""
    rng, t = np.random.default_rng(room), start_s + np.arange(round(seconds * rate_hz)) / rate_hz

    def path():
        delay = np.exp(1j * rng.uniform(-0.1, 0.1) * np.arange(30))
        return np.exp(2j * np.pi * rng.random((streams, antennas, 1))) * delay

    static, moving = 40 * path() + 10 * path(), 4 * path() * (doppler_hz is not None)
    csi = static + moving * np.exp(2j * np.pi * (doppler_hz or 0) * t)[:, None, None, None]
    phase, slope, gain = rng.random((3, len(t), 1, 1, 1))
    csi *= np.exp(2j * np.pi * (phase + 0.02 * slope * np.arange(30))) * (1 + 0.5 * gain)
    if turns:
        csi *= 1j ** rng.integers(4, size=(len(t), 1, antennas, 1))
    return [row.tobytes() for row in encode(csi, np.rint(t * 1e6), np.arange(len(t)))]


def to_blocks(*links):
    """The blocks of links that are each given as a list of records."""
    aligner = Aligner([Link(name=f"link{number}") for number in range(len(links))])
    for number, records in enumerate(links):
        aligner.add(Batch(number, records))
    return [step for step in aligner.finish() if isinstance(step, Block)]


def pattern_records(tones_hz, room, start_s=0.0):
    parts = zip((None, *tones_hz, None), start_s + 0.5 * np.arange(4), strict=True)
    return [r for hz, t in parts for r in tone_records(hz, 0.5, 100, room=room, start_s=t)]
