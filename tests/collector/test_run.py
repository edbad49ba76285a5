"""The collector as a process, fed through real netlink in a network namespace of its own."""

import contextlib
import json
import os
import signal
import socket
import subprocess

import pytest

from stirwave_collector import netlink, wire
from stirwave_collector.config import HostConfig
from stirwave_collector.framing import split_records
from stirwave_collector.run import run
from stirwave_collector.service import Stop
from tests.collector.peers import COLLECTOR, Receiver, csi_record, csi_records
from tests.netlink_rig import Feeder, at_rate, restamp
from tests.waiting import wait_for


@pytest.fixture
def rig(new_namespace):
    namespace = new_namespace()
    with contextlib.closing(namespace.call(Feeder)) as feeder:
        yield namespace, feeder


def start(rig, address, *options, **popen):
    namespace, feeder = rig
    command = [*COLLECTOR, "run", "--daemon", address, "--json", *options]
    process = namespace.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **popen)
    feeder.wait_for_listener()
    return process


def stop(process):
    process.terminate()
    output, log = process.communicate()
    assert process.returncode == 0, log
    return wire.Counters(**json.loads(output)), log.decode()


def test_a_real_log_arrives_byte_for_byte_at_1000_packets_a_second(rig, ipc, shared_data):
    records = split_records((shared_data / "circle-walk/rx1.dat").read_bytes())[:1000]
    with Receiver(ipc) as daemon:
        process = start(rig, ipc, "--accept-user-space")
        rig[1].play(at_rate(records, 1000))
        counters, _ = stop(process)
    assert daemon.log() == b"".join(records)
    assert counters.acknowledged == 1000


def test_two_injectors_an_overflow_and_a_reload_are_all_accounted_for(rig, ipc):
    feeder, records, flood = rig[1], csi_records(200), 30_000
    with Receiver(ipc) as daemon:
        process = start(rig, ipc, "--accept-user-space")
        for index, record in enumerate(records):
            feeder.send(record, f"tx{index % 2}", index // 2)
        wait_for(lambda: daemon.count() == 200)

        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        large = csi_record(0, 3, 3)
        for count in range(201, 201 + flood):
            feeder.send(restamp(large, count=count))
        process.send_signal(signal.SIGCONT)
        wait_for(feeder.is_drained)
        wait_for(lambda: daemon.count() > 200)
        for count in (201 + flood, 1, 2):
            feeder.send(csi_record(count))
        counters, _ = stop(process)

    assert [daemon.log("tx0"), daemon.log("tx1")] == [b"".join(records[n::2]) for n in (0, 1)]
    numbers = b"".join(batch.counters for batch in daemon.batches if batch.sender == "tx1")
    assert numbers == b"".join(number.to_bytes(4, "little") for number in range(100))
    assert (counters.overflows, counters.driver_restarts) == (1, 1)
    assert 0 < counters.lost_in_host < flood - 5000
    assert counters.read + counters.lost_in_host == 200 + flood + 3
    assert daemon.count() == counters.read


def test_only_the_kernel_is_believed_and_systemd_hears_of_progress_in_silence(rig, ipc):
    path = ipc.removeprefix("ipc://") + ".notify"
    environment = os.environ | {"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "400000"}
    with Receiver(ipc) as daemon, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(60)
        process = start(rig, ipc, env=environment)
        rig[1].send(csi_record(1))
        said = [systemd.recv(1000) for _ in range(3)]
        counters, _ = stop(process)
    assert [line.split(b"=")[0] for line in said] == [b"READY", b"STATUS", b"WATCHDOG"]
    assert (counters, daemon.batches) == (wire.Counters(foreign=1), [])
    assert daemon.heartbeats[-1].problem


def test_a_late_driver_is_followed_to_its_group(new_namespace, laptop, ipc, monkeypatch):
    monkeypatch.setattr("stirwave_collector.run.SURVEY_S", 0.02)
    monkeypatch.setattr("stirwave_collector.run.REVIEW_US", 20_000)
    monkeypatch.setattr("stirwave_collector.uplink.HEARTBEAT_US", 20_000)
    namespace, stopper = new_namespace(), Stop()

    def told():
        return daemon.heartbeats[-1].problem if daemon.heartbeats else ""

    with contextlib.closing(namespace.call(Feeder, 25)) as feeder, Receiver(ipc) as daemon:
        running = namespace.submit(run, HostConfig("host", ipc), laptop.host, stopper, True)
        try:
            wait_for(lambda: "iwlwifi is not loaded" in told())
            laptop.load(connector_id=25)
            laptop.host.run(["iw", "dev", "wlp3s0", "set", "type", "monitor"])
            laptop.host.run(["ip", "link", "set", "wlp3s0", "up"])
            feeder.wait_for_listener()
            wait_for(lambda: "nothing arrives" in told())
            feeder.send(csi_record(1))
            wait_for(daemon.count)
        finally:
            stopper.asked = True
        assert running.result().read == 1
    assert daemon.heartbeats[-1].radio == wire.Radio("monitor", 1, 2412, 20)


def test_the_reader_is_in_its_own_group_alone_with_a_large_buffer(rig):
    namespace, _ = rig
    counters, heard = wire.Counters(), []
    reader = namespace.call(netlink.Reader, 26, counters, lambda *args: heard.append(args), True)
    with contextlib.closing(reader):
        for group in (2, 4, 5, 25, 26):
            with contextlib.closing(namespace.call(Feeder, group)) as feeder:
                feeder.send(csi_record(1))
        while reader.read():
            pass
        with socket.socket(fileno=os.dup(reader.fileno())) as copy:
            assert copy.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) == 2 * netlink.BUFFER_BYTES
    assert (len(heard), counters) == (1, wire.Counters())


def test_without_the_capability_it_says_so(rig, ipc):
    command = ["setpriv", "--bounding-set", "-net_admin", *COLLECTOR, "run", "--daemon", ipc]
    process = rig[0].start(*command, stderr=subprocess.PIPE, text=True)
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, "needs CAP_NET_ADMIN" in line) == (2, True)
