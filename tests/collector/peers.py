"""Made-up records, and the least daemon that the protocol allows."""

import random
import struct
import sys
import threading

import zmq

from stirwave_collector import wire
from stirwave_collector.framing import matrix_bytes
from stirwave_collector.uplink import host_time_us

COLLECTOR = [sys.executable, "-m", "stirwave_collector"]


def csi_record(count, rx=3, tx=1, stamp_us=None):
    size = matrix_bytes(rx, tx)
    stamp_us = 1000 * count if stamp_us is None else stamp_us
    fields = (stamp_us % 2**32, count % 2**16, 0, rx, tx, 38, 38, 38, -127, 38, 0x24, size, 0x101)
    body = struct.pack("<IHHBBBBBbBBHH", *fields) + random.Random(count).randbytes(size)
    return struct.pack(">HB", len(body) + 1, 0xBB) + body


def csi_records(count, first=1):
    return [csi_record(index) for index in range(first, first + count)]


class Receiver:
    """Acknowledges in a thread, and keeps each batch once.

    `reply`, when set, is sent in place of every answer; empty bytes mean silence.
    """

    def __init__(self, address, secret_key=None, clock_offset_us=0, block_us=0):
        self.batches, self.heartbeats, self.arrivals_us = [], [], []
        self.messages = self.ignored_batches = 0
        self.reply = None
        self.pause = threading.Lock()
        self._clock_offset_us, self._block_us = clock_offset_us, block_us
        self._sequences = {}
        self._send_by_us = 1
        self._context = zmq.Context()
        self._context.linger = 1000  # a connection takes it at bind, and by default waits for ever
        self._socket = self._context.socket(zmq.ROUTER)
        if secret_key:
            self._socket.curve_server, self._socket.curve_secretkey = True, secret_key
        self._socket.bind(address)
        self.address = self._socket.last_endpoint.decode()
        self._closing = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def count(self):
        return sum(map(len, self.batches))

    def log(self, sender=None):
        return b"".join(each.records for each in self.batches if sender in (None, each.sender))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing = True
        self._thread.join()
        self._context.destroy()

    def _serve(self):
        while not self._closing:
            if self._socket.poll(20):
                with self.pause:
                    peer, data = self._socket.recv_multipart()
                message, reply = wire.unpack(data), self.reply
                if reply is None:
                    reply = self._answer(message)
                else:
                    self.ignored_batches += isinstance(message, wire.Batch)
                self.messages += 1
                if reply:
                    self._socket.send_multipart([peer, reply])

    def _answer(self, message):
        now_us = host_time_us()
        sequence, times = self._sequences.get(message.run, 0), ()
        if isinstance(message, wire.Heartbeat):
            self.heartbeats.append(message)
            times = (message.sent_us, *[now_us + self._clock_offset_us] * 2)
        elif message.sequence > sequence:
            self._sequences[message.run] = sequence = message.sequence
            self.arrivals_us.append(now_us)
            self.batches.append(message)
            if self._block_us:
                self._send_by_us = (host_times(message)[-1] // self._block_us + 1) * self._block_us
        send_by_us = self._send_by_us if self._block_us else 0
        return wire.pack(wire.Ack(message.run, sequence, send_by_us, *times))


def host_times(batch):
    return struct.unpack(f"<{len(batch)}q", batch.host_us)
