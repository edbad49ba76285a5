"""The collector's CPU, memory and delay, beside a loop that only receives the same datagrams.

Both are members of one netlink group in a network namespace of their own, which needs root. The
collector sends over TCP with CURVE to a stand-in daemon that asks for a batch every 160 ms.
"""

import argparse
import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import zmq

from stirwave_collector import config
from tests.collector.peers import COLLECTOR, Receiver, csi_record, host_times
from tests.netlink_rig import GROUP, NETLINK_CONNECTOR, Feeder, Namespace, at_rate, restamp
from tests.waiting import wait_for

RATE_HZ = 1000
BLOCK_US = 160_000
BARE_LOOP = f"""
import socket
netlink = socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, {NETLINK_CONNECTOR})
netlink.setsockopt(socket.SOL_SOCKET, 33, 8 << 20)
netlink.bind((0, 1 << {GROUP - 1}))
buffer = bytearray(1 << 16)
while True:
    netlink.recv_into(buffer)
"""


def cpu_s(pid: int) -> float:
    """Of all its threads, to the nanosecond."""
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def peak_memory_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def core_shares(pids: list[int], work: Callable[[], object]) -> list[float]:
    before_s, start_s = [cpu_s(pid) for pid in pids], time.monotonic()
    work()
    elapsed_s = time.monotonic() - start_s
    return [(cpu_s(pid) - used_s) / elapsed_s for pid, used_s in zip(pids, before_s, strict=True)]


def write_folder(folder: Path, address: str, daemon_key: bytes) -> None:
    text = config.render(name="host", daemon=address, daemon_key=daemon_key.decode())
    (folder / config.CONFIG_FILE).write_text(text)
    (folder / config.KEY_FILE).write_bytes(zmq.curve_keypair()[1])


def measure(namespace: Namespace, feeder: Feeder, folder: Path, seconds: int) -> None:
    record, counts = csi_record(1), iter(range(1, sys.maxsize))

    def play(count: int, rate_hz: int, sender: str | None) -> None:
        records = (restamp(record, count=next(counts)) for _ in range(count))
        feeder.play(at_rate(records, rate_hz), sender=sender)

    public, secret = zmq.curve_keypair()
    with namespace.call(Receiver, "tcp://127.0.0.1:*", secret, block_us=BLOCK_US) as daemon:
        write_folder(folder, daemon.address, public)
        bare = namespace.start(sys.executable, "-c", BARE_LOOP)
        collector = namespace.start(*COLLECTOR, "run", folder, "--accept-user-space", "--quiet")
        wait_for(lambda: len(daemon.heartbeats) > 5)

        for label, sender in [("CSI alone", None), ("CSI with senders", "tx1")]:
            ours, least = core_shares(
                [collector.pid, bare.pid],
                lambda sender=sender: play(seconds * RATE_HZ, RATE_HZ, sender),
            )
            print(
                f"{label}: {ours:.2%} of a core, bare loop {least:.2%}: "
                f"{ours / least:.2f} times (target 4)"
            )
        wait_for(lambda: daemon.count() == 2 * seconds * RATE_HZ)
        print(f"memory: {peak_memory_mb(collector.pid):.0f} MB (target 60)")

        # The daemon waits for the first record past the end of a block, which ends its batch.
        delays_ms = [
            (arrival_us - times_us[-1]) / 1000
            for batch, arrival_us in zip(daemon.batches, daemon.arrivals_us, strict=True)
            for times_us in [host_times(batch)]
            if times_us[0] // BLOCK_US < times_us[-1] // BLOCK_US
        ]
        median, tail = np.percentile(delays_ms, [50, 99])
        print(f"from reading to the daemon's socket: median {median:.1f} ms, 99% {tail:.1f} ms")
        (idle,) = core_shares([collector.pid], lambda: time.sleep(seconds / 2))
        print(f"idle: {idle:.2%} of a core (target 1%)")

    (idle,) = core_shares([collector.pid], lambda: time.sleep(seconds / 2))
    print(f"idle with no daemon: {idle:.2%} of a core (target 1%)")
    play(120 * RATE_HZ, 20 * RATE_HZ, None)
    wait_for(feeder.is_drained)
    print(f"memory with a full backlog: {peak_memory_mb(collector.pid):.0f} MB (target 60)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="of each measurement")
    seconds = parser.parse_args().seconds
    try:
        namespace = Namespace()
    except PermissionError:
        print("skipped: the collector's benchmark needs root, for a network namespace")
        return
    with (
        namespace,
        contextlib.closing(namespace.call(Feeder)) as feeder,
        tempfile.TemporaryDirectory() as folder,
    ):
        measure(namespace, feeder, Path(folder), seconds)


if __name__ == "__main__":
    main()
