"""A scripted collector, which can also say what a real one never would."""

import time
from dataclasses import replace

import numpy as np
import zmq

from stirwave.csi.encode import encode
from stirwave_collector import wire


def make_records(count, first=0, interval_us=1000):
    """Numbered records of an unchanging channel."""
    numbers = first + np.arange(count)
    csi = np.broadcast_to(20 + 10j + np.arange(30), (count, 1, 3, 30))
    return [row.tobytes() for row in encode(csi, numbers * interval_us, numbers)]


class ManualTime:
    """Stands in for the `time` module."""

    monotonic_us = 5_000_000
    wall_step_us = 0

    def monotonic_ns(self):
        return self.monotonic_us * 1000

    def time_ns(self):
        return (1_700_000_000_000_000 + self.monotonic_us + self.wall_step_us) * 1000


class Peer:
    def __init__(self, address, name="a", run=1, keys=None, clock_us=0, machine=time):
        """`keys` are the daemon's public key and this host's secret one."""
        self.name, self.run, self.clock_us = name, run, clock_us
        self.machine = machine
        self.sequence = 0
        self.read = {}
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvtimeo = 0, 60_000
        if keys:
            self.socket.curve_serverkey, self.socket.curve_secretkey = (k.encode() for k in keys)
            self.socket.curve_publickey = zmq.curve_public(keys[1].encode())
        self.socket.connect(address)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def now_us(self):
        return self.machine.monotonic_ns() // 1000 + self.clock_us

    def ask(self, message):
        self.socket.send(message if isinstance(message, bytes) else wire.pack(message))
        return wire.unpack(self.socket.recv())

    def heartbeat(self, **fields):
        plain = wire.Heartbeat(
            self.name,
            self.run,
            self.now_us(),
            self.machine.time_ns() // 1000,
            wire.Counters(),
            {},
            {},
        )
        return replace(plain, **{"read_by_sender": dict(self.read)} | fields)

    def greet(self, trips=4, **fields):
        """Enough heartbeats for the daemon to know the clock."""
        trip = None
        for _ in range(trips):
            ack = self.ask(self.heartbeat(round_trip=trip, **fields))
            assert isinstance(ack, wire.Ack), ack
            trip = wire.RoundTrip(ack.echo_us, ack.received_us, ack.sent_us, self.now_us())
        return self

    def batch(self, count, sender="", age_s=0, **fields):
        """The next `count` records, a millisecond apart, of which the last was read `age_s` ago."""
        first = self.read.get(sender, 0)
        self.read[sender] = first + count
        self.sequence += 1
        host_us = self.now_us() - round(age_s * 1e6) - 1000 * np.arange(count)[::-1]
        content = b"".join(make_records(count, first)), host_us.astype("<i8").tobytes()
        plain = wire.Batch(self.name, self.run, self.sequence, sender, first, *content)
        return replace(plain, **fields)
