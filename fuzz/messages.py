"""Wire messages: bytes are refused with `WireError`, or the daemon can take and report them."""

import logging
from types import SimpleNamespace

import numpy as np

from stirwave.ingest.intake import Intake
from stirwave.ingest.listener import Envelope
from stirwave.ingest.problems import Problems
from stirwave.ingest.report import Reporter
from stirwave.sensing.inputs import Shed, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import grid_links
from stirwave_collector import wire
from tests.logs import make_records

_SEPARATOR = b"\xa5|\xa5"
_LAYOUT = grid_links(rate_hz=10, columns=1, rows=1)
_START_US = 1_800_000_000_000_000
_HOST_US = 1 << 40
_TURN_US = 200_000


def seeds() -> list[bytes]:
    # Numbers this large take nine bytes each, so that changing a byte reaches their whole range.
    big = 1 << 33

    def heartbeat(name: str, run: int) -> wire.Heartbeat:
        trip = wire.RoundTrip(_HOST_US, _START_US + 100, _START_US + 150, _HOST_US + 300)
        counters = wire.Counters(read=big, lost_in_host=big)
        return wire.Heartbeat(
            name, run, _HOST_US, _START_US, counters, {"a": big}, {"a": big}, trip
        )

    def batch(name: str, run: int, turn: int) -> wire.Batch:
        records = make_records(2, start_us=turn * _TURN_US, antennas=1)
        host_us = (_HOST_US + turn * _TURN_US + np.array([0, 10_000])).tobytes()
        counters = np.array([2 * turn, 2 * turn + 1], "<u4").tobytes()
        return wire.Batch(
            name, run, turn, "a", big + 2 * turn, b"".join(records), host_us, counters
        )

    talks = [
        [wire.Ack(1, 2), wire.Refusal("no")],
        [heartbeat("link1", 1), batch("link1", 1, 1), heartbeat("link2", 1), batch("link2", 1, 3)],
        [heartbeat("link1", 1), batch("link1", 1, 1), heartbeat("link1", 2), batch("link1", 2, 3)],
    ]
    return [_SEPARATOR.join(map(wire.pack, talk)) for talk in talks]


def check(data: bytes) -> None:
    pieces = []
    for piece in data.split(_SEPARATOR)[:12]:
        try:
            message = wire.unpack(piece)
        except wire.WireError:
            continue
        assert wire.unpack(wire.pack(message)) == message
        pieces.append(piece)
    if pieces:
        logging.disable()
        try:
            _take_in(pieces)
        finally:
            logging.disable(logging.NOTSET)


def _take_in(pieces: list[bytes]) -> None:
    def send(route: bytes, answer: wire.Message) -> bool:
        assert wire.unpack(wire.pack(answer)), "the collector must be able to read the answer"
        return False  # as if it had been killed, so that a new run is let in at once

    waiting: list[Envelope] = []
    listener = SimpleNamespace(receive=lambda: waiting.pop() if waiting else None, send=send)
    clock = SimpleNamespace(now_us=lambda: now_us)
    pipeline = Pipeline(_LAYOUT)
    intake = Intake(_LAYOUT.links, listener, pipeline.aligner, pipeline.push, clock, Problems())
    reporter = Reporter(pipeline, intake)
    pipeline.apply(Shed(_START_US))
    for turn, piece in enumerate(pieces, 1):
        now_us = _START_US + turn * _TURN_US
        waiting.append(Envelope(b"route", None, piece))
        intake.drain()
        pipeline.apply(Tick(now_us))
        intake.acknowledge()
        intake.each_second(now_us)
    pipeline.finish()
    reporter.collectors(now_us)
    for link in reporter.links(now_us):
        counts = link.counts
        assert min(counts.model_dump().values()) >= 0
        assert counts.read == counts.sensed + counts.late + counts.dropped + counts.waiting
