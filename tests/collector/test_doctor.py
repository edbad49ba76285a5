import contextlib
import time
from dataclasses import replace

import pytest

from stirwave_collector import card, doctor, wire
from stirwave_collector.config import HostConfig
from stirwave_collector.uplink import host_time_us
from tests.collector.fake_host import RATE_FILE
from tests.collector.peers import Receiver, csi_record, csi_records
from tests.netlink_rig import Feeder, frame_record

CONFIG = HostConfig(name="host")
LISTEN = doctor._listen


@pytest.fixture
def ready(laptop, monkeypatch):
    """A host that is set up. Only tests with a namespace of their own listen to netlink."""
    monkeypatch.setattr(doctor, "_listen", lambda *_: [])
    card.set_up(laptop.host, CONFIG)
    return laptop


def troubles(report):
    found = [each for each in report.findings if each.verdict in ("failed", "warning")]
    assert all(each.remedy for each in found)
    assert report.csi_can_flow == all(each.verdict != "failed" for each in found)
    return {each.check: f"{each.verdict}: {each}" for each in found}


def examine(laptop, config=CONFIG, call_daemon=False):
    return doctor.examine(laptop.host, config, call_daemon, accept_user_space=True)


def test_a_sound_host_has_no_troubles(ready):
    report = examine(ready)
    assert troubles(report) == {}
    assert doctor.describe(report).endswith("CSI can flow.")


CLOCK_SOURCE = "sys/devices/system/clocksource/clocksource0/current_clocksource"


@pytest.mark.parametrize(
    ("path", "text", "check", "told"),
    [
        ("lib/firmware/iwlwifi-5000-2.ucode", "stock", "firmware", "failed"),
        ("lib/firmware/iwlwifi-5000-5.ucode", "stock", "firmware", "5000-5.ucode, which is not"),
        ("sys/module/iwlwifi/parameters/connector_log", "0", "connector_log", "modprobe.d"),
        ("sys/module/iwlwifi/parameters/connector_log", "1", "connector_log", "warning"),
        ("proc/net/connector", "Name ID", "connector id", "26 is a guess"),
        ("proc/self/status", "CapEff:\t0000000000000000", "privileges", "sudo"),
        ("sys/class/net/wlp3s0/flags", "0x1002", "interface", "is down"),
        ("sys/class/net/wlp3s0/phy80211/rfkill2/state", "2", "interface", "switched off"),
        (CLOCK_SOURCE, "jiffies", "clock", "warning"),
    ],
)
def test_one_fault_gives_one_finding(ready, path, text, check, told):
    ready.write(path, text)
    found = troubles(examine(ready))
    assert list(found) == [check]
    assert told in found[check]


def test_no_driver_the_stock_driver_and_a_wrong_kernel_differ(ready):
    ready.load(connector_log=None)
    assert "stock" in troubles(examine(ready))["driver"]
    ready.unload()
    assert next(iter(troubles(examine(ready)).values())).startswith("failed: iwlwifi is not loaded")
    ready.write("proc/sys/kernel/osrelease", "4.4.0-142-generic")
    assert next(iter(troubles(examine(ready)))) == "kernel"


def test_the_connector_id_is_the_setting_then_the_row_then_the_kernels(laptop):
    assert laptop.host.connector_id() == 26
    laptop.write("proc/sys/kernel/osrelease", "3.5.7+")
    assert laptop.host.connector_id() == 25
    laptop.load(connector_id=254)
    assert (laptop.host.connector_id(), laptop.host.connector_id(7)) == (254, 7)


def test_settings_that_cannot_work(ready):
    assert (
        "26, not 25" in troubles(examine(ready, replace(CONFIG, connector_id=25)))["connector id"]
    )
    ready.channel = 6
    assert "use 5 GHz" in troubles(examine(ready))["interface"]
    ready.interfaces["wlp3s0"].type = "managed"
    assert "must be open" in troubles(examine(ready))["interface"]


def test_an_injector_needs_its_rate(ready):
    injector = replace(CONFIG, mode="inject")
    card.set_up(ready.host, injector)
    assert troubles(examine(ready, injector)) == {}
    ready.write(RATE_FILE, "0x0")
    assert list(troubles(examine(ready, injector))) == ["injection rate"]


def test_the_way_to_the_daemon_and_the_clock(ready, ipc, monkeypatch):
    monkeypatch.setattr(doctor, "SLOW_ROUND_TRIP_US", 10**9)
    config = replace(CONFIG, daemon=ipc)
    assert "nothing listens" in troubles(examine(ready, config, True))["daemon"]
    an_hour_ago_us = time.time_ns() // 1000 - host_time_us() - 3600_500_000
    with Receiver(ipc, clock_offset_us=an_hour_ago_us) as daemon:
        found = troubles(examine(ready, config, True))
        assert list(found) == ["clock"]
        assert found["clock"].startswith("warning: 3600.")
        assert all(heartbeat.probe for heartbeat in daemon.heartbeats)
        daemon.reply = wire.pack(wire.Refusal("no link has the collector host"))
        assert "no link has" in troubles(examine(ready, config, True))["daemon"]


@pytest.mark.parametrize(
    ("records", "told"),
    [
        (csi_records(5), {}),
        ([], {"HT traffic": "nothing arrives"}),
        ([frame_record(bytes(30))], {"HT traffic": "none at an 802.11n rate"}),
        ([csi_record(1), csi_record(2, 2, 1)], {"antennas": "1x3 (1), 1x2 (1)"}),
        ([csi_record(count, stamp_us=4) for count in (1, 2)], {"card clock": "stands still"}),
    ],
)
def test_what_the_card_hears(ready, new_namespace, monkeypatch, records, told):
    namespace, open_reader = new_namespace(), doctor.Reader

    def open_and_feed(*arguments):
        reader = open_reader(*arguments)
        with contextlib.closing(Feeder()) as feeder:
            for record in records:
                feeder.send(record)
        while reader.read():
            pass
        return reader

    monkeypatch.setattr(doctor, "_listen", LISTEN)
    monkeypatch.setattr(doctor, "LISTEN_S", 0.01)
    monkeypatch.setattr(doctor, "Reader", open_and_feed)
    found = troubles(namespace.call(examine, ready))
    assert found.keys() == told.keys()
    assert all(text in found[check] for check, text in told.items())
