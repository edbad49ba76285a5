"""The daemon and nine collector processes for half an hour, with a random fault every few seconds.

The collectors loop a simulated take at 1000 packets/s, and the daemon runs the bundled models and
records. Memory, descriptors, threads and delay are compared between the second sixth of the run and
the last, and the record counts between the collectors and the daemon.
"""

import argparse
import contextlib
import json
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil

from stirwave.cli.console import print_json, print_table, progress
from stirwave.simulator import demo_scene, takes
from stirwave.site.file import load_site
from tests.live import COLLECTOR, Served, write_site

MAX_GROWTH_MB = 15
MAX_DELAY_GROWTH_S = 0.1
MAX_RECOVERY_S = 15
_TAKE_S = 60
_KILLABLE = 3  # a killed collector cannot say what it read, so the other six are never killed


class Soak(contextlib.ExitStack):
    def __init__(self, folder: Path, seed: int) -> None:
        super().__init__()
        self.rng = np.random.default_rng(seed)
        scene = demo_scene(seed=seed)
        self.logs = takes.write_logs(scene, folder, _TAKE_S)
        text = takes.site_text(scene.layout, takes.demo_models(scene.layout))
        recording = "[recording]\nenabled = true\nrotate_s = 30\nbudget_mb = 300"
        self.site = load_site(write_site(folder, text + recording))
        self.read = [0] * len(self.logs)  # as the collectors that have stopped counted it
        self.collectors: dict[int, subprocess.Popen[bytes]] = {}
        self.delays_s: list[tuple[float, float]] = []

    def start(self) -> None:
        self.daemon = self.enter_context(Served(self.site.path))
        self.callback(self.daemon.process.send_signal, signal.SIGCONT)
        self.callback(lambda: [collector.kill() for collector in self.collectors.values()])
        for link in range(len(self.logs)):
            self._start_collector(link)
        threading.Thread(target=self._time_events, daemon=True).start()

    def wait_until_healthy(self) -> float:
        """The seconds until every link is ok and the daemon keeps up."""
        start_s = time.time()
        self.daemon.status_when(
            lambda status: (
                time.sleep(0.2)
                or (
                    status.t > start_s
                    and status.load == "ok"
                    and all(link.state == "ok" for link in status.links)
                )
            )
        )
        return time.time() - start_s

    def sample(self) -> list[float]:
        daemon = psutil.Process(self.daemon.process.pid)
        collectors = [psutil.Process(collector.pid) for collector in self.collectors.values()]
        return [
            daemon.memory_info().rss / 1e6,
            daemon.num_fds(),
            daemon.num_threads(),
            max(collector.memory_info().rss for collector in collectors) / 1e6,
            max(collector.num_fds() for collector in collectors),
        ]

    def stop_collector(self, link: int) -> None:
        collector = self.collectors.pop(link)
        collector.terminate()
        self.read[link] += json.loads(collector.communicate()[0])["read"]

    def freeze_a_collector(self) -> None:
        self._freeze(self.collectors[self.rng.integers(len(self.logs))], self.rng.uniform(0.3, 10))

    def freeze_the_daemon(self) -> None:
        self._freeze(self.daemon.process, self.rng.uniform(0.3, 6))

    def restart_a_collector(self) -> None:
        self.stop_collector(link := int(self.rng.integers(len(self.logs))))
        time.sleep(self.rng.uniform(0, 6))
        self._start_collector(link)

    def kill_a_collector(self) -> None:
        with self.collectors.pop(link := int(self.rng.integers(_KILLABLE))) as collector:
            collector.kill()
        self._start_collector(link)

    def reload(self) -> None:
        self.daemon.process.send_signal(signal.SIGHUP)

    def calibrate(self) -> None:
        self.daemon.client.calibrate()

    def send_noise(self) -> None:
        for address in (self.site.listen.address, self.daemon.client.url):
            with self._connect(address) as connection, contextlib.suppress(ConnectionError):
                connection.sendall(self.rng.bytes(4096))

    def abandon_a_stream(self) -> None:
        """A client asks for events, reads none, and vanishes."""
        with self._connect(self.daemon.client.url) as connection:
            host = urlsplit(self.daemon.client.url).netloc
            connection.sendall(f"GET /api/live HTTP/1.1\r\nHost: {host}\r\n\r\n".encode())
            time.sleep(3)

    def _connect(self, address: str) -> socket.socket:
        return socket.create_connection(("127.0.0.1", urlsplit(address).port))

    def _freeze(self, process: subprocess.Popen, seconds: float) -> None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        process.send_signal(signal.SIGCONT)

    def _start_collector(self, link: int) -> None:
        options = ["--loop", "--json", "--quiet", "--daemon", self.site.listen.address]
        self.collectors[link] = subprocess.Popen(
            [COLLECTOR, "replay", self.logs[link], *options], stdout=subprocess.PIPE
        )

    def _time_events(self) -> None:
        for event in self.daemon.client.events():
            self.delays_s.append((time.monotonic(), time.time() - event.t))


FAULTS = (
    Soak.freeze_a_collector,
    Soak.freeze_the_daemon,
    Soak.restart_a_collector,
    Soak.kill_a_collector,
    Soak.reload,
    Soak.calibrate,
    Soak.send_noise,
    Soak.abandon_a_stream,
)
MEASURES = (
    "daemon MB",
    "daemon descriptors",
    "daemon threads",
    "collector MB",
    "collector descriptors",
)


def soak(rig: Soak, seconds: float) -> dict[str, bool]:
    rig.start()
    rig.wait_until_healthy()
    start_s, samples = time.monotonic(), []
    faults: Counter[str] = Counter()
    slowest_s: dict[str, float] = {}
    with progress("Soaking", seconds) as advance:
        while (now_s := time.monotonic()) < start_s + seconds:
            fault = FAULTS[rig.rng.integers(len(FAULTS))]
            fault(rig)
            name = fault.__name__.replace("_", " ")
            faults[name] += 1
            slowest_s[name] = max(slowest_s.get(name, 0), rig.wait_until_healthy())
            time.sleep(rig.rng.uniform(3, 10))
            samples.append([time.monotonic(), *rig.sample()])
            advance(time.monotonic() - now_s)
    for link in range(len(rig.logs)):
        rig.stop_collector(link)
    status = rig.daemon.status_when(
        lambda status: (
            not any(each.connected for each in status.collectors)
            and all(link.state == "silent" for link in status.links)
        )
    )

    def early_and_late(table: list) -> np.ndarray:
        values = np.array(table)
        sixth = (values[:, 0] - start_s) // (seconds / 6)
        return np.array([np.median(values[part, 1:], 0) for part in (sixth == 1, sixth >= 5)])

    early, late = np.hstack([early_and_late(samples), early_and_late(rig.delays_s)])
    print_table(
        ["median", "early", "late"],
        zip([*MEASURES, "delay s"], early.round(3), late.round(3), strict=True),
    )
    print_table(
        ["fault", "times", "slowest recovery s"],
        [(name, faults[name], round(slowest_s[name], 1)) for name in faults],
    )
    counts = [link.counts for link in status.links]
    print_table(
        ["link", "collectors read", "daemon's count", "sensed", "late", "dropped"],
        [(n + 1, rig.read[n], c.read, c.sensed, c.late, c.dropped) for n, c in enumerate(counts)],
    )
    growth = late - early
    return {
        "memory stays flat": max(growth[0], growth[3]) < MAX_GROWTH_MB,
        "descriptors and threads stay flat": max(growth[1], growth[2], growth[4]) <= 1,
        "delay stays flat": growth[5] < MAX_DELAY_GROWTH_S,
        "every fault heals in time": max(slowest_s.values()) < MAX_RECOVERY_S,
        "the record counts add up": all(c.read == c.sensed + c.late + c.dropped for c in counts)
        and [c.read for c in counts[_KILLABLE:]] == rig.read[_KILLABLE:],
        "the daemon stops cleanly": rig.daemon.stop() == 0
        and not rig.daemon.has_logged("Traceback"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="at least 3")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.minutes < 3:
        parser.error("a soak takes at least 3 minutes")
    with tempfile.TemporaryDirectory() as folder, Soak(Path(folder), args.seed) as rig:
        try:
            checks = soak(rig, args.minutes * 60)
        finally:
            Path("build").mkdir(exist_ok=True)
            Path("build/soak-live.log").write_text("".join(rig.daemon.log))
    print_json(checks)
    sys.exit(not all(checks.values()))


if __name__ == "__main__":
    main()
