import socket

import msgpack
import pytest
import zmq
from zmq.auth.thread import ThreadAuthenticator

from stirwave_collector import uplink as uplink_module
from stirwave_collector import wire
from stirwave_collector.config import HostConfig
from stirwave_collector.uplink import Uplink, host_time_us
from tests.collector.peers import Receiver, csi_records
from tests.waiting import wait_for

ANY_PORT = "tcp://127.0.0.1:*"


@pytest.fixture
def connect(monkeypatch):
    monkeypatch.setattr(uplink_module, "REDIAL_US", 20_000)
    monkeypatch.setattr(uplink_module, "HEARTBEAT_US", 50_000)
    uplinks = []

    def make(address, **settings):
        uplinks.append(Uplink(HostConfig(name="host", daemon=address, **settings)))
        return uplinks[-1]

    yield make
    for uplink in uplinks:
        uplink.finish(0)


def add(uplink, records):
    for record in records:
        uplink.backlog.add(record, host_time_us(), "", None)


def turn_until(uplink, condition):
    wait_for(lambda: uplink.wait(host_time_us() + 1000) or condition())


def test_the_daemon_knows_the_clock_before_the_first_record(connect):
    hour_us = 3600 * 10**6
    with Receiver(ANY_PORT, clock_offset_us=hour_us) as daemon:
        uplink = connect(daemon.address)
        add(uplink, csi_records(600))
        turn_until(uplink, lambda: daemon.batches)
        uplink.finish(30)
    trips = [beat.round_trip for beat in daemon.heartbeats if beat.round_trip]
    assert sum(trip.received_us < daemon.arrivals_us[0] for trip in trips) >= 4
    assert all(abs(trip.offset_us - hour_us) <= trip.delay_us / 2 + 1 for trip in trips)
    assert daemon.heartbeats[-1].final
    assert daemon.heartbeats[-1].counters == wire.Counters(read=600, acknowledged=600)


def test_a_heartbeat_that_is_nearly_due_follows_an_acknowledgement(connect, monkeypatch):
    monkeypatch.setattr(uplink_module, "HEARTBEAT_US", 3600 * 10**6)
    monkeypatch.setattr(uplink_module, "_EARLY_US", 3600 * 10**6)
    with Receiver(ANY_PORT) as daemon:
        uplink = connect(daemon.address)
        add(uplink, csi_records(10))
        turn_until(uplink, lambda: any(beat.counters.acknowledged for beat in daemon.heartbeats))
        uplink.finish(30)
    assert (daemon.heartbeats[-2].counters.acknowledged, daemon.heartbeats[-2].final) == (10, False)


def test_records_wait_for_a_daemon_that_is_late_and_then_restarts(connect, ipc):
    records, uplink = csi_records(300), connect(ipc)
    add(uplink, records[:100])
    turn_until(uplink, lambda: "nothing listens" in uplink.problem)
    with Receiver(ipc) as first:
        turn_until(uplink, lambda: not uplink.backlog.counters.held)
        first.reply = b""
        add(uplink, records[100:200])
        turn_until(uplink, lambda: first.ignored_batches)
    add(uplink, records[200:])
    with Receiver(ipc) as second:
        turn_until(uplink, lambda: not uplink.backlog.counters.held)
    assert first.log() + second.log() == b"".join(records)
    assert second.batches[0].first == 100


def test_the_last_acknowledgements_of_a_stopped_daemon_count(connect, ipc):
    with Receiver(ipc) as daemon:
        uplink = connect(ipc)
        turn_until(uplink, lambda: not uplink.problem)
        daemon.pause.acquire()
        add(uplink, csi_records(wire.MAX_BATCH_RECORDS))
        uplink.wait(0)
        daemon.pause.release()
        wait_for(daemon.count)
    add(uplink, csi_records(wire.MAX_BATCH_RECORDS))
    turn_until(uplink, lambda: uplink.problem)
    assert uplink.backlog.counters.acknowledged == wire.MAX_BATCH_RECORDS


def test_a_silent_connection_is_given_up_for_a_new_one(connect, monkeypatch):
    with Receiver(ANY_PORT) as daemon:
        uplink = connect(daemon.address)
        turn_until(uplink, lambda: not uplink.problem)
        daemon.reply = b""
        add(uplink, csi_records(50))
        with monkeypatch.context() as patch:
            patch.setattr(uplink_module, "SILENCE_US", 200_000)
            turn_until(uplink, lambda: "no answer" in uplink.problem)
        daemon.reply = None
        turn_until(uplink, lambda: not uplink.backlog.counters.held)
    assert daemon.log() == b"".join(csi_records(50))


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (wire.pack(wire.Refusal("link1 is taken")), "refuses: link1 is taken"),
        (msgpack.packb([2, "ack", {}]), "version 2 does not match"),
        (b"hello", "not a stirwave message"),
    ],
)
def test_a_refusal_is_logged_once_and_loses_nothing(connect, caplog, reply, told):
    with Receiver(ANY_PORT) as daemon:
        daemon.reply = reply
        uplink = connect(daemon.address)
        add(uplink, csi_records(10))
        turn_until(uplink, lambda: daemon.messages > 3 and told in uplink.problem)
        daemon.reply = None
        turn_until(uplink, lambda: daemon.count() == 10)
    assert caplog.text.count(told) == 1
    assert not daemon.ignored_batches


def test_curve_with_the_right_a_wrong_and_no_key(connect):
    (public, secret), (other_public, host_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    with Receiver(ANY_PORT, secret) as daemon:
        right = connect(daemon.address, daemon_key=public.decode(), secret_key=host_secret.decode())
        add(right, csi_records(10))
        turn_until(right, lambda: daemon.count() == 10)
        for key in (other_public.decode(), ""):
            wrong = connect(daemon.address, daemon_key=key, secret_key=host_secret.decode())
            turn_until(wrong, lambda wrong=wrong: "keys differ" in wrong.problem)


def test_an_unknown_key_is_named(connect):
    (public, secret), (_, host_secret) = zmq.curve_keypair(), zmq.curve_keypair()
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        nobody = ThreadAuthenticator(context)
        nobody.start()
        try:
            router.curve_server, router.curve_secretkey, router.linger = True, secret, 0
            router.bind(ANY_PORT)
            address = router.last_endpoint.decode()
            uplink = connect(address, daemon_key=public.decode(), secret_key=host_secret.decode())
            turn_until(uplink, lambda: "does not know this host's key" in uplink.problem)
        finally:
            nobody.stop()


def test_a_port_that_never_speaks_is_given_up(connect, monkeypatch):
    monkeypatch.setattr(uplink_module, "SILENCE_US", 100_000)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        uplink = connect(f"tcp://127.0.0.1:{mute.getsockname()[1]}")
        turn_until(uplink, lambda: "no answer" in uplink.problem)
