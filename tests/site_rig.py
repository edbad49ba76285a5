"""A whole site on one machine: a daemon and nine collectors, each in its own network namespace.

The site comes from `stirwave init`, so records go through real netlink and then over CURVE. Every
host's clock is hours out, and every card's clock drifts.
"""

import contextlib
import itertools
import re
import subprocess
import threading
import time
from collections import Counter

import numpy as np

from stirwave.client import UnreachableError
from stirwave.csi.clock import LinkClock
from stirwave.csi.records import headers, stack_records
from stirwave.simulator import Scene, grid_links, link_packets
from stirwave.storage.logs import read_batches
from tests.live import COLLECTOR, STIRWAVE, Served, wait_for
from tests.netlink_rig import Feeder, Namespace, restamp

LINKS = 9
_DAEMON = "10.77.0.1"
_CARD_DRIFTS = np.linspace(-40e-6, 40e-6, LINKS).tolist()


class SiteRig(contextlib.ExitStack):
    def __init__(self, folder, rate_hz):
        super().__init__()
        self.folder, self.rate_hz = folder, rate_hz
        self.sent = 0  # on each link
        self.events = []  # of the daemons that have stopped
        self.totals = Counter()  # likewise
        self.collectors = [None] * LINKS
        self._is_feeding = True
        scene = Scene(grid_links(rate_hz=100))
        self._records = [next(link_packets(scene, link, 1)).records() for link in range(LINKS)]

    def start(self):
        init = [STIRWAVE, "init", self.folder, "--host", _DAEMON, "--rate-hz", str(self.rate_hz)]
        subprocess.run(init, check=True, stdout=subprocess.DEVNULL)
        with (self.folder / "site.toml").open("a") as site:
            site.write("[recording]\nenabled = true\n")
        self.server = self.enter_context(Namespace())
        self.server.run("ip", "address", "add", _DAEMON, "dev", "lo")
        self.hosts = [self.enter_context(Namespace()) for _ in range(LINKS)]
        for link, host in enumerate(self.hosts):
            net = f"10.77.{link + 1}"
            self.server.connect(host, f"cable{link}", f"{net}.1/24", f"{net}.2/24")
            host.run("ip", "route", "add", _DAEMON, "via", f"{net}.1")
        self._feeders = [self.enter_context(contextlib.closing(x.call(Feeder))) for x in self.hosts]
        self.start_daemon()
        self.callback(lambda: self.daemon.stop())
        for link in range(LINKS):
            self.start_collector(link)
        for feeder in self._feeders:
            feeder.wait_for_listener()
        self.status_when(lambda status: all(x.round_trip_ms for x in status.collectors))
        self._feeding = threading.Thread(target=self._feed, daemon=True)
        self._feeding.start()
        self.callback(self.stop_feeding)

    def start_daemon(self):
        self.daemon = Served(self.folder / "site.toml", self.server.start).__enter__()

    def stop_daemon(self):
        assert self.daemon.stop() == 0, self.daemon.log
        self.events += self.daemon.events
        farewell = next(line for line in self.daemon.log if line.startswith("stopped"))
        self.totals.update({name: int(n) for n, name in re.findall(r"(\d+) (\w+)", farewell)})

    def start_collector(self, link):
        skew = ["unshare", "--time", f"--monotonic={3600 * (link + 1)}"]
        folder = self.folder / "hosts" / f"link{link + 1}"
        options = ["--connector-id=26", "--accept-user-space", "--quiet"]
        self.collectors[link] = self.hosts[link].start(
            *skew, COLLECTOR, "run", folder, *options, stderr=subprocess.DEVNULL
        )

    def set_cable(self, link, state):
        self.server.run("ip", "link", "set", f"cable{link}", state)

    def status_when(self, condition):
        def matching():
            with contextlib.suppress(UnreachableError):
                return condition(status := self.server.call(self.daemon.client.status)) and status

        return wait_for(matching)

    def wait_until_healthy(self):
        return self.status_when(lambda status: all(x.state == "ok" for x in status.links))

    def stop_feeding(self):
        self._is_feeding = False
        self._feeding.join()

    def finish(self):
        """Stops the cards, then the collectors, which deliver what they hold, then the daemon."""
        self.stop_feeding()
        for collector in self.collectors:
            collector.terminate()
        assert [collector.wait() for collector in self.collectors] == [0] * LINKS
        status = self.status_when(lambda status: not any(x.connected for x in status.collectors))
        self.stop_daemon()
        return status

    def record(self, link, number):
        card_us = round(number * 1e6 / self.rate_hz * (1 + _CARD_DRIFTS[link]))
        records = self._records[link]
        # Every card's clock wraps within the first seconds.
        return restamp(records[number % len(records)], card_us - 300_000 * link, number)

    def recorded(self, link):
        """The link's records as the daemons got them, and their stream times."""
        records, times_us = [], []
        logs = sorted(self.folder.glob(f"site.state/recordings/*/*/link{link + 1}.dat"))
        clock = LinkClock()
        for piece, host_us in itertools.chain(*(read_batches(log, True) for log in logs)):
            records += piece
            times_us.append(clock.times(headers(stack_records(piece))["timestamp_us"], host_us)[0])
        return records, np.concatenate(times_us)

    def _feed(self):
        start_s = time.monotonic()
        while self._is_feeding:
            time.sleep(max(0, start_s + self.sent / self.rate_hz - time.monotonic()))
            for link, feeder in enumerate(self._feeders):
                feeder.send(self.record(link, self.sent))
            self.sent += 1


def misalignment_ms(times_us):
    """For each packet, how far apart its earliest and latest link put it."""
    return np.ptp(np.stack(times_us), axis=0) / 1000
