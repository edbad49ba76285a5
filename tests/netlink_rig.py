"""Stands in for the driver: multicasts records into a real netlink socket.

It works only in a network namespace of its own, where no kernel service can hear it.
As a program, inside such a namespace: `python -m tests.netlink_rig LOG [--rate-hz 1000]`.
"""

import argparse
import contextlib
import ctypes
import os
import socket
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stirwave_collector.frames import injected_frame
from stirwave_collector.framing import split_records
from stirwave_collector.replay import timed_records
from tests.waiting import wait_for

NETLINK_CONNECTOR = 11
GROUP = 26
_CLONE_NEWNET = 0x40000000


class Namespace:
    """A new network namespace with loopback up. It lasts as long as one thread that lives in it.

    Sockets and processes made by `call` and `start` are inside. Without root it raises
    PermissionError. `id` names it to `ip link set DEVICE netns ID`.
    """

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self._processes = []
        try:
            self.id = self.call(_unshare)
        except OSError:
            self._thread.shutdown()
            raise
        self.run("ip", "link", "set", "lo", "up")

    def call(self, function, *arguments, **options):
        return self.submit(function, *arguments, **options).result()

    def submit(self, function, *arguments, **options):
        """Like `call`, but returns a future. The namespace takes no other call until it is done."""
        return self._thread.submit(function, *arguments, **options)

    def run(self, *command):
        return self.call(subprocess.check_output, list(map(str, command)), text=True)

    def start(self, *command, **options):
        """The process is killed when the namespace closes."""
        self._processes.append(self.call(subprocess.Popen, list(map(str, command)), **options))
        return self._processes[-1]

    def connect(self, other, device, address=None, other_address=None, other_device=None):
        """A veth pair, up at both ends. Addresses are like 10.0.0.1/24."""
        other_device = other_device or device
        peer = ["peer", "name", other_device, "netns", other.id]
        self.run("ip", "link", "add", device, "type", "veth", *peer)
        for end, name, own in [(self, device, address), (other, other_device, other_address)]:
            if own:
                end.run("ip", "address", "add", own, "dev", name)
            end.run("ip", "link", "set", name, "up")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            with process:
                process.kill()
        self._thread.shutdown()


def _unshare():
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return threading.get_native_id()


def datagram(record, connector_id=GROUP, value=1):
    """`record` is framed as in a log. The fields that the driver leaves unset hold junk."""
    body = record[2:]
    header = struct.pack("=IHHII", 36 + len(body), 3, 0, 0, 0)
    connector = struct.pack("=IIIIHH", connector_id, value, 0, 0xDEADBEEF, len(body), 0xF00D)
    return header + connector + body + b"\xa5" * (-len(body) % 4)


def frame_record(frame):
    """The driver's report of a received frame, with a stand-in for its checksum."""
    return struct.pack(">HB", len(frame) + 5, 0xC1) + frame + b"crc!"


def restamp(record, stamp_us=None, count=None):
    """The record with another card time or driver count. Both wrap."""
    record = bytearray(record)
    if stamp_us is not None:
        struct.pack_into("<I", record, 3, stamp_us & 0xFFFFFFFF)
    if count is not None:
        struct.pack_into("<H", record, 7, count & 0xFFFF)
    return bytes(record)


class Feeder:
    """Make it inside the namespace, as `namespace.call(Feeder)`. Any thread may then use it."""

    def __init__(self, group=GROUP):
        self._group = group
        self._table = Path(f"/proc/{threading.get_native_id()}/net/netlink")
        if any(port == 0 for port, *_ in self._sockets()):
            raise RuntimeError("the kernel listens here: use a network namespace of its own")
        self._sender, self._sink = (
            socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, NETLINK_CONNECTOR) for _ in range(2)
        )
        self._sender.bind((0, 0))
        self._sink.bind((0, 0))
        # A multicast also goes to one port, which must not be 0, the kernel's.
        self._address = (self._sink.getsockname()[0], 1 << group - 1)

    def has_listener(self):
        return any(groups >> self._group - 1 & 1 for _, groups, _ in self._sockets())

    def is_drained(self):
        """After an overflow, a socket takes nothing more until it has been read empty."""
        return not any(queued for _, _, queued in self._sockets())

    def wait_for_listener(self):
        wait_for(self.has_listener)

    def send_datagram(self, data):
        self._sender.sendto(data, self._address)
        self._sink.recv(1)

    def send(self, record, sender=None, counter=0):
        """With a `sender`, that injector's frame goes first, as with connector_log=0x5."""
        if sender is not None:
            self.send(frame_record(injected_frame(sender, counter)))
        self.send_datagram(datagram(record, self._group))

    def play(self, timed, start_s=None, sender=None):
        """Sends (microseconds, record) pairs on time, from `start_s` on the monotonic clock."""
        start_s = time.monotonic() if start_s is None else start_s
        sent = 0
        for t_us, record in timed:
            if (wait_s := start_s + t_us / 1e6 - time.monotonic()) > 0:
                time.sleep(wait_s)
            self.send(record, sender, sent)
            sent += 1
        return sent

    def close(self):
        self._sender.close()
        self._sink.close()

    def _sockets(self):
        """The port, the group mask and the queued bytes of each connector socket."""
        rows = [line.split() for line in self._table.read_text().splitlines()[1:]]
        ours = [row for row in rows if int(row[1]) == NETLINK_CONNECTOR]
        return [(int(row[2]), int(row[3], 16), int(row[4])) for row in ours]


def at_rate(records, rate_hz):
    return ((index * 1e6 / rate_hz, record) for index, record in enumerate(records))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--rate-hz", type=float, help="instead of the log's own pace")
    parser.add_argument("--start-at", type=float, help="Unix time of the first record")
    parser.add_argument("--sender", help="put this injector's frame before each record")
    args = parser.parse_args()
    if args.rate_hz:
        timed = at_rate(split_records(args.log.read_bytes()), args.rate_hz)
    else:
        timed = timed_records(args.log, 1000, loop=False)
    with contextlib.closing(Feeder()) as feeder:
        feeder.wait_for_listener()
        start_s = args.start_at and args.start_at - time.time() + time.monotonic()
        print(feeder.play(timed, start_s, args.sender))


if __name__ == "__main__":
    main()
