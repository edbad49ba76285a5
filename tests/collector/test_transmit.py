"""`inject` and `ping`, over a veth pair between two network namespaces."""

import contextlib
import errno
import json
import socket
import subprocess
from dataclasses import replace

import pytest

from stirwave_collector import frames, pacing
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.inject import inject
from stirwave_collector.ping import ping
from stirwave_collector.service import Stop
from tests.collector.peers import COLLECTOR
from tests.waiting import wait_for

CLIENT = HostConfig(mode="client", ssid="lab", rate_hz=500)
EVERY_PROTOCOL = 3


@pytest.fixture
def pair(new_namespace, monkeypatch):
    monkeypatch.setattr(pacing, "RETRY_S", 0.01)
    return new_namespace(), new_namespace()


@contextlib.contextmanager
def running(namespace, function, *arguments):
    stop = Stop()
    future = namespace.submit(function, *arguments, stop)
    try:
        yield future
    finally:
        stop.asked = True
        future.result()


def listen(namespace):
    protocol = socket.htons(EVERY_PROTOCOL)
    air = namespace.call(socket.socket, socket.AF_PACKET, socket.SOCK_RAW, protocol)
    air.settimeout(60)
    return air


def next_injected(air):
    while not (packet := air.recv(2000)).startswith(frames.RADIOTAP):
        pass
    return packet[len(frames.RADIOTAP) :]


def test_the_command_injects_numbered_frames_that_the_firmware_measures(pair):
    sender, receiver = pair
    sender.connect(receiver, "air0")
    with listen(receiver) as air:
        options = ["--interface", "air0", "--sender", "tx1", "--count", "50", "--json"]
        totals = json.loads(sender.run(*COLLECTOR, "inject", *options))
        heard = [next_injected(air) for _ in range(50)]
    assert totals["sent"] == 50
    assert [frames.identify(frame) for frame in heard] == [("tx1", count) for count in range(50)]
    assert heard[0][:22].hex() == "08000000" + "0016ea123456" * 2 + "ff" * 6


def test_injection_outlasts_a_late_and_a_lost_interface(pair, laptop, caplog):
    sender, receiver = pair
    with running(sender, inject, laptop.host, HostConfig(sender="tx1")):
        wait_for(lambda: "there is no interface mon0" in caplog.text)
        counts = []
        for _ in range(2):
            with listen(receiver) as air:
                peer = ["peer", "name", "mon0", "netns", sender.id]
                receiver.run("ip", "link", "add", "air0", "type", "veth", *peer)
                receiver.run("ip", "link", "set", "air0", "up")
                subprocess.check_call(
                    ["nsenter", "-t", str(sender.id), "-n", "ip", "link", "set", "mon0", "up"]
                )
                counts.append(frames.identify(next_injected(air))[1])
                receiver.run("ip", "link", "del", "air0")
    assert counts[1] > counts[0]


def test_pings_take_the_wireless_interface_whatever_the_routes_say(pair, new_namespace, laptop):
    client, router = pair
    client.connect(router, "wlp3s0", CLIENT.address, f"{CLIENT.router}/24")
    client.connect(new_namespace(), "eth0")
    client.run("ip", "route", "add", f"{CLIENT.router}/32", "dev", "eth0")
    client.call(subprocess.check_call, ["sysctl", "-qw", "net.ipv4.conf.all.rp_filter=0"])
    client.call(subprocess.check_call, ["sysctl", "-qw", "net.ipv4.conf.wlp3s0.rp_filter=0"])
    laptop.load()
    totals = client.call(ping, laptop.host, replace(CLIENT, ssid=""), Stop(), 50)
    assert (totals.sent, totals.replies) == (50, 50)
    assert laptop.changes() == ["iw dev wlp3s0 set power_save off"]


def test_ping_joins_and_joins_again_after_a_silence(pair, laptop, monkeypatch, caplog):
    monkeypatch.setattr("stirwave_collector.ping.SILENCE_S", 0.1)
    client, router = pair
    client.connect(router, "wlp3s0", CLIENT.address, f"{CLIENT.router}/24")
    laptop.load()
    laptop.host.run(["ip", "link", "set", "wlp3s0", "up"])

    def joins():
        return laptop.commands.count("iw dev wlp3s0 connect lab")

    def answered():
        rows = [line.split() for line in router.run("cat", "/proc/net/snmp").splitlines()]
        names, values = (row for row in rows if row[0] == "Icmp:")
        return int(values[names.index("OutEchoReps")])

    with running(client, ping, laptop.host, CLIENT):
        wait_for(answered)
        router.run("ip", "link", "set", "wlp3s0", "down")
        before = joins()
        wait_for(lambda: joins() > before)
        before = answered()
        router.run("ip", "link", "set", "wlp3s0", "up")
        wait_for(lambda: answered() > before + 20)
    assert "192.168.77.1 does not answer" in caplog.text


def test_a_counted_run_does_not_wait_for_an_interface(pair, laptop):
    with pytest.raises(CollectorError, match="no interface mon0"):
        pair[0].call(inject, laptop.host, HostConfig(sender="tx1"), Stop(), 5)


def test_turns_stay_on_their_grid_and_a_stall_makes_no_burst(monkeypatch):
    class Clock:
        now_s = 0.0

        def monotonic(self):
            return self.now_s

        def sleep(self, seconds):
            self.now_s += seconds + 0.0001

    def send(_):
        times_ms.append(round(clock.now_s * 1000, 1))
        clock.now_s += 0.0052 if len(times_ms) == 3 else 0.0002

    clock, times_ms, totals = Clock(), [], pacing.Totals()
    monkeypatch.setattr(pacing, "time", clock)
    pacing.transmit(lambda: socket.socket(socket.AF_UNIX), send, 1000, totals, Stop(), 6)
    assert times_ms == [0, 1.1, 2.1, 7.3, 8.1, 9.1]
    assert totals == pacing.Totals(sent=6, skipped=4)


def test_a_firewall_that_drops_a_packet_is_not_taken_for_a_missing_capability():
    def send(_):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    with pytest.raises(CollectorError, match="cannot send: Operation not permitted"):
        pacing.transmit(lambda: socket.socket(socket.AF_UNIX), send, 1, pacing.Totals(), Stop(), 1)
