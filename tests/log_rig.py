"""One log, multicast into real netlink in a namespace of its own, through to `stirwave serve`."""

import contextlib
import itertools
import json
import subprocess

from stirwave.storage.logs import read_batches
from stirwave_collector.framing import split_records
from stirwave_collector.replay import timed_records
from tests.live import COLLECTOR, STIRWAVE, Served, wait_for
from tests.netlink_rig import Feeder, Namespace, at_rate


def through_netlink(log, folder, rate_hz=None):
    """The records sent, those that the daemon recorded, and its events timed from the first."""
    sent = split_records(log.read_bytes())
    site = folder / "site.toml"
    site.write_text('[[links]]\nname = "a"\n[recording]\nenabled = true\n')
    with (
        Namespace() as host,
        contextlib.closing(host.call(Feeder)) as feeder,
        Served(site, host.start) as daemon,
    ):
        options = ["--name=a", "--connector-id=26", "--accept-user-space", "--quiet"]
        collector = host.start(COLLECTOR, "run", *options, stdout=subprocess.DEVNULL)
        feeder.wait_for_listener()
        wait_for(lambda: host.call(daemon.client.status).collectors[0].connected)
        feeder.play(at_rate(sent, rate_hz) if rate_hz else timed_records(log, 1000, loop=False))
        collector.terminate()
        assert collector.wait() == 0
    logs = sorted(folder.glob("site.state/recordings/*/*/a.dat"))
    pieces = list(itertools.chain(*(read_batches(path, with_times=True) for path in logs)))
    first_s = pieces[0][1][0] / 1e6
    events = [event | {"t": event["t"] - first_s} for event in daemon.events]
    return sent, [record for records, _ in pieces for record in records], events


def live_and_replayed(log, folder):
    """Each change of the presence state, with its time: live at the log's pace, and replayed."""
    sent, received, live = through_netlink(log, folder)
    assert received == sent
    replay = subprocess.run([STIRWAVE, "replay", log, "--json"], capture_output=True, check=True)
    return _changes(live), _changes(map(json.loads, replay.stdout.splitlines()))


def _changes(events):
    presence = (event for event in events if event["type"] == "presence")
    runs = itertools.groupby(presence, lambda event: event["state"])
    changes = [(state, next(run)["t"]) for state, run in runs]
    return list(itertools.dropwhile(lambda change: change[0] == "unknown", changes))
