"""Runs the real daemon in simulated time, with scripted collectors in place of its sockets.

Time passes only while the daemon waits, so a minute takes a moment and every run is the same.
"""

import heapq
import itertools
import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, field
from types import SimpleNamespace
from unittest import mock

import numpy as np
from onnxruntime import InferenceSession

from stirwave.csi.align import decode_block
from stirwave.events import Event, parse_event
from stirwave.inference.metadata import METADATA_KEY
from stirwave.ingest.daemon import Daemon
from stirwave.ingest.listener import Envelope
from stirwave.ingest.status import Status
from stirwave.simulator import link_packets
from stirwave.simulator.card import Packets
from stirwave.simulator.takes import site_text
from stirwave.site.file import load_site
from stirwave_collector import wire
from stirwave_collector.uplink import HEARTBEAT_US

UNIX_START_US = 1_800_000_000_000_000
BATCH_US = 160_000
ONE_WAY_US = 300


@dataclass
class Faults:
    """Each hook is given the true time in seconds. The defaults do no harm."""

    stage: Callable | None = None  # changes the scene before it is played
    # From a link, a run of its records [packets, bytes] and their times, to those that are read.
    records: Callable = lambda link, rows, t_s: (rows, t_s)
    # How late each copy of a link's message arrives, in seconds; none if it is lost.
    delays_s: Callable = lambda link, t_s, message: [0]
    host_clock_s: Callable = lambda link, t_s: 0 * t_s  # added to a collector's monotonic clock
    host_wall_clock_s: Callable = lambda link, t_s: 0
    daemon_wall_clock_s: Callable = lambda t_s: 0
    block_cost_s: Callable = lambda t_s: 0  # what the daemon takes to sense one block
    model_returns_nan: Callable = lambda task, t_s: False


@dataclass
class Trace:
    events: list[tuple[float, Event]] = field(default_factory=list)  # with the true time of each
    statuses: list[tuple[float, Status]] = field(default_factory=list)

    def of_type(self, kind, from_s=0, to_s=np.inf):
        return [(t_s, e) for t_s, e in self.events if e.type == kind and from_s <= t_s < to_s]

    def states(self, kind, from_s, to_s, **fields):
        """Every state that held at some time in the span."""
        events = self.of_type(kind, 0, to_s)
        events = [(t_s, e) for t_s, e in events if fields.items() <= vars(e).items()]
        before = [event.state for t_s, event in events if t_s <= from_s]
        return {*before[-1:], *(event.state for t_s, event in events if t_s > from_s)}


class Collector:
    def __init__(self, link: int, name: str, pieces: list[Packets], faults: Faults):
        self.link, self.name, self.faults = link, name, faults
        altered = []
        for _, alike in itertools.groupby(pieces, lambda piece: piece.rows.shape[1]):
            rows, host_us = map(np.concatenate, zip(*map(astuple, alike), strict=True))
            altered.append(faults.records(link, rows, host_us / 1e6))
        self.records = [row.tobytes() for rows, _ in altered for row in rows]
        self.t_s = np.concatenate([t_s for _, t_s in altered])
        self.read = self.sequence = 0
        self.trip = None

    def clock_us(self, t_s):
        boot_s = 5000 * (self.link + 1)
        return np.rint((boot_s + t_s + self.faults.host_clock_s(self.link, t_s)) * 1e6).astype(int)

    def heartbeat(self, t_s):
        unix_us = UNIX_START_US + round((t_s + self.faults.host_wall_clock_s(self.link, t_s)) * 1e6)
        counters, trip, self.trip = wire.Counters(read=self.read), self.trip, None
        sent_us = int(self.clock_us(t_s))
        return [wire.Heartbeat(self.name, 1, sent_us, unix_us, counters, {"": self.read}, {}, trip)]

    def batches(self, t_s):
        due = int(self.t_s.searchsorted(t_s))
        while self.read < due:
            first, self.read = self.read, min(due, self.read + wire.MAX_BATCH_RECORDS)
            self.sequence += 1
            records = b"".join(self.records[first : self.read])
            host_us = self.clock_us(self.t_s[first : self.read]).astype("<i8").tobytes()
            yield wire.Batch(self.name, 1, self.sequence, "", first, records, host_us)

    def hear(self, answer, t_s):
        assert isinstance(answer, wire.Ack), answer
        if answer.echo_us:
            times_us = (answer.echo_us, answer.received_us, answer.sent_us)
            self.trip = wire.RoundTrip(*times_us, int(self.clock_us(t_s)))


class World:
    """Stands in for the daemon's `Listener`."""

    address = "simulated"

    def __init__(self, collectors, faults, seconds):
        self.now_us = 0
        self._collectors, self._faults = collectors, faults
        self._order = itertools.count()
        self._arrivals = []
        heartbeats_us = [0, 10_000, *range(HEARTBEAT_US, round(seconds * 1e6), HEARTBEAT_US)]
        batches_us = range(BATCH_US + 2000, round(seconds * 1e6), BATCH_US)
        plan = [(t_us, Collector.heartbeat) for t_us in heartbeats_us]
        plan += [(t_us, Collector.batches) for t_us in batches_us]
        self._plan = sorted(plan, key=lambda step: -step[0])
        self.on_wait = lambda: None

    @property
    def now_s(self):
        return self.now_us / 1e6

    def unix_ns(self):
        wrong_us = round(self._faults.daemon_wall_clock_s(self.now_s) * 1e6)
        return (UNIX_START_US + self.now_us + wrong_us) * 1000

    def wait(self, timeout_us):
        self.on_wait()
        until_us = self.now_us + max(timeout_us, 100)
        while self._plan and self._plan[-1][0] <= max(self.now_us, self._next_us(until_us)):
            self._send_all(*self._plan.pop())
        self.now_us = max(self.now_us, self._next_us(until_us))

    def receive(self):
        if not self._arrivals or self._arrivals[0][0] > self.now_us:
            return None
        return heapq.heappop(self._arrivals)[2]

    def send(self, route, message):
        self._collectors[route[0]].hear(message, (self.now_us + ONE_WAY_US) / 1e6)
        return True

    def watch(self, descriptor, read):
        pass

    def close(self):
        pass

    def decode_block(self, *arguments):
        self.now_us += round(self._faults.block_cost_s(self.now_s) * 1e6)
        return decode_block(*arguments)

    def _next_us(self, until_us):
        return min(until_us, self._arrivals[0][0]) if self._arrivals else until_us

    def _send_all(self, t_us, speak):
        for link, collector in enumerate(self._collectors):
            for message in speak(collector, t_us / 1e6):
                envelope = Envelope(bytes([link]), None, wire.pack(message))
                for delay_s in self._faults.delays_s(link, t_us / 1e6, message):
                    arrival_us = t_us + ONE_WAY_US + round(delay_s * 1e6)
                    heapq.heappush(self._arrivals, (arrival_us, next(self._order), envelope))


def play(scene, seconds):
    return [list(link_packets(scene, link, seconds)) for link in range(len(scene.layout.links))]


def write_site(folder, layout, models=()):
    path = folder / "site.toml"
    closed = "[outputs.web]\nenabled = false\n[outputs.publisher]\nenabled = false\n"
    path.write_text(site_text(layout, models) + closed)
    return load_site(path)


def serve(site, packets: list[list[Packets]], faults: Faults, seconds: float) -> Trace:
    """Also checks what must hold whatever happens: order, finite numbers and whole counts."""
    collectors = [
        Collector(link, name, packets[link], faults) for link, name in enumerate(site.link_names)
    ]
    world, trace = World(collectors, faults, seconds), Trace()
    clocks = SimpleNamespace(monotonic_ns=lambda: world.now_us * 1000, time_ns=world.unix_ns)

    run_session = InferenceSession.run

    def run_model(session, *arguments):
        outputs = run_session(session, *arguments)
        task = json.loads(session.get_modelmeta().custom_metadata_map[METADATA_KEY])["task"]
        is_spoiled = faults.model_returns_nan(task, world.now_s)
        return [output * np.nan for output in outputs] if is_spoiled else outputs

    def keep_events(events):
        trace.events += [(world.now_s, event) for event in events]

    def keep_status():
        if not trace.statuses or trace.statuses[-1][1] is not daemon.status:
            trace.statuses.append((world.now_s, daemon.status))
        if world.now_s >= seconds:
            daemon.stop()

    with (
        np.errstate(over="raise", invalid="raise", divide="raise"),
        mock.patch("stirwave.ingest.daemon.Listener", lambda *_: world),
        mock.patch.object(InferenceSession, "run", run_model),
        mock.patch("stirwave.ingest.clock.time", clocks),
        mock.patch("stirwave.csi.align.decode_block", world.decode_block),
    ):
        daemon = Daemon(site, keep_events)
        world.on_wait = keep_status
        daemon.run()
    keep_status()

    times = [event.t for _, event in trace.events]
    assert times == sorted(times)
    for _, event in trace.events:
        assert parse_event(event.model_dump_json()) == event  # NaN would not come back
    for link, collector in zip(daemon.status.links, collectors, strict=True):
        counts = link.counts
        assert counts.sensed + counts.late + counts.dropped == counts.read == collector.read
    return trace
