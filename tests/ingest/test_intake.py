"""The protocol, against a running daemon on real sockets."""

import logging
import threading
import time

import msgpack
import numpy as np
import pytest

from stirwave.ingest.ledger import MAX_BURST_RECORDS
from stirwave.ingest.requests import CalibrateRequest
from stirwave.layout import MAX_RATE_HZ
from stirwave_collector import wire
from tests.ingest.peer import Peer, make_records
from tests.live import daemon_thread, wait_for, write_site

SITE = """
[[links]]
name = "a"
[[links]]
name = "b"
[[links]]
name = "left"
collector = "Shared"
sender = "tx1"
[[links]]
name = "right"
collector = "Shared"
sender = "AA:BB:CC:DD:EE:FF"
"""


@pytest.fixture
def daemon(tmp_path):
    with daemon_thread(write_site(tmp_path, SITE)) as running:
        yield running


def status(daemon):
    daemon.request(CalibrateRequest()).result(60)  # its answer comes with a fresh status
    return daemon.status


def arrived(daemon, link=0):
    counts = status(daemon).links[link].counts
    return counts.read - counts.dropped


def test_a_batch_that_is_sent_again_counts_once(daemon):
    with Peer(daemon.address) as peer:
        first, second = peer.greet().batch(10), peer.batch(20)
        acks = [peer.ask(batch).sequence for batch in (first, second, first, second)]
    assert acks == [1, 2, 2, 2]
    assert arrived(daemon) == 30


def test_what_a_backlog_dropped_is_counted_once(daemon):
    with Peer(daemon.address) as peer:
        peer.ask(peer.greet().batch(10))
        peer.batch(70)
        peer.ask(peer.heartbeat(dropped_by_sender={"": 70}))
        peer.ask(peer.batch(5))
        peer.ask(peer.batch(5))
    counts = status(daemon).links[0].counts
    assert (counts.read, counts.dropped_in_transit) == (90, 70)
    assert counts.read == counts.sensed + counts.late + counts.dropped + counts.waiting


def test_what_an_earlier_daemon_took_is_not_a_loss(daemon):
    with Peer(daemon.address) as peer:
        peer.batch(500)
        peer.greet(counters=wire.Counters(read=500, acknowledged=460), dropped_by_sender={"": 40})
        peer.ask(peer.batch(10))
    counts = status(daemon).links[0].counts
    assert (counts.read, counts.dropped_in_transit) == (50, 40)


def test_a_killed_collector_is_replaced_at_once_and_its_losses_are_counted(daemon):
    with Peer(daemon.address) as old:
        old.ask(old.greet().batch(200, age_s=1))
        old.batch(30)
        old.ask(old.heartbeat())
    with Peer(daemon.address, run=2) as new:
        wait_for(lambda: isinstance(new.ask(new.heartbeat()), wire.Ack))
        new.ask(new.greet().batch(10, records=b"".join(make_records(10, first=1000))))
    counts = status(daemon).links[0].counts
    assert (counts.read, counts.dropped_in_transit, counts.lost_in_host) == (240, 30, 770)


def test_what_a_host_of_two_senders_missed_between_its_runs_is_counted(daemon):
    def send(peer, sender, first, age_s):
        """The two senders' records alternate in the driver's count."""
        records = b"".join(make_records(200, first)[::2])
        host_us = peer.clock_us + now_us - round(age_s * 1e6) - 1000 * np.arange(100)[::-1]
        peer.ask(peer.batch(100, sender, records=records, host_us=host_us.tobytes()))

    now_us = time.monotonic_ns() // 1000

    with Peer(daemon.address, "shared", clock_us=10**9) as old:
        send(old.greet(), "tx1", 0, age_s=1.001)
        send(old, "aa:bb:cc:dd:ee:ff", 1, age_s=1)
        old.ask(old.heartbeat(final=True))
    with Peer(daemon.address, "shared", run=2) as new:
        send(new.greet(), "tx1", 700, age_s=0)
    assert status(daemon).links[2].counts.lost_in_host == 500


def test_a_second_host_of_one_name_is_refused_on_both_ends(daemon, caplog):
    with Peer(daemon.address) as first, Peer(daemon.address, run=2) as second:
        assert isinstance(second.ask(second.heartbeat(probe=True)), wire.Ack)
        first.greet()
        assert "connected already" in second.ask(second.heartbeat()).reason
        assert isinstance(second.ask(second.heartbeat(probe=True)), wire.Ack)
        assert "before its clock" in second.ask(second.batch(5)).reason
    assert "connected already" in caplog.text
    assert arrived(daemon) == 0


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        (msgpack.packb([2, "heartbeat", {}]), "protocol version 2"),
        (b"GET / HTTP/1.1", "not a stirwave message"),
        (bytes(wire.MAX_MESSAGE_BYTES + 1), "over the limit"),
        (wire.pack(wire.Ack(1, 1)), "only batches and heartbeats"),
        (wire.pack(wire.Heartbeat("c", 1, 1, 1, wire.Counters(), {}, {})), "it has a, b, Shared"),
    ],
    ids=["version", "noise", "size", "kind", "name"],
)
def test_a_wrong_message_is_refused_on_both_ends(daemon, caplog, message, reason):
    with Peer(daemon.address) as peer:
        assert reason in peer.ask(message).reason
        peer.greet()
    assert reason in caplog.text
    assert any(reason in problem for problem in status(daemon).problems)


def test_a_repeated_error_is_logged_once(daemon, caplog):
    with Peer(daemon.address) as peer, caplog.at_level(logging.INFO):
        for number in range(300):
            assert isinstance(peer.ask(peer.heartbeat(collector=f"x{number}")), wire.Refusal)
    assert len(caplog.records) == 1


def test_a_damaged_batch_is_counted_and_the_stream_goes_on(daemon):
    with Peer(daemon.address) as peer:
        peer.ask(peer.greet().batch(10, records=b"\xbb" * 2150))
        peer.ask(peer.batch(10))
    counts = status(daemon).links[0].counts
    assert (counts.read, counts.dropped_in_daemon) == (20, 10)


def test_one_host_serves_a_link_for_each_sender(daemon):
    with Peer(daemon.address, "shared") as peer:
        peer.greet()
        for count, sender in [(10, "tx1"), (20, "aa:bb:cc:dd:ee:ff"), (4, "guest"), (3, "")]:
            peer.ask(peer.batch(count, sender))
    assert (arrived(daemon, 2), arrived(daemon, 3)) == (10, 20)
    assert status(daemon).collectors[2].ignored == 7


def test_a_link_that_names_no_sender_keeps_to_the_busiest(daemon):
    with Peer(daemon.address) as peer:
        peer.greet()
        for count, sender in [(1, "guest"), (500, "router"), (1, "guest"), (500, "router")]:
            peer.ask(peer.batch(count, sender))
    assert arrived(daemon) == 1001


def test_an_old_backlog_is_late_and_a_future_time_is_not_believed(daemon):
    ahead_us = 3_600_000_000  # on a machine that has just started, old times would be negative
    with Peer(daemon.address, clock_us=ahead_us) as old, Peer(daemon.address, "b") as early:
        old.ask(old.greet().batch(100, age_s=30))
        old.ask(old.batch(100, age_s=60))
        early.ask(early.greet().batch(100, age_s=-3600))
    wait_for(lambda: status(daemon).links[1].counts.waiting == 0)
    assert daemon.status.links[0].counts.late == 200
    assert max(event.t for event in daemon.events) < time.time() + 1


def test_a_flood_is_cut_to_the_limit_and_starves_nobody(daemon):
    with Peer(daemon.address) as flooder, Peer(daemon.address, "b") as honest:
        batch = vars(flooder.greet().batch(wire.MAX_BATCH_RECORDS))
        is_done = threading.Event()

        def flood():
            while not is_done.is_set():
                batch["host_us"] = np.full(wire.MAX_BATCH_RECORDS, flooder.now_us()).tobytes()
                flooder.socket.send(wire.pack(wire.Batch(**batch)))
                batch["sequence"] += 1
                batch["first"] += wire.MAX_BATCH_RECORDS

        started_s, thread = time.monotonic(), threading.Thread(target=flood)
        thread.start()
        try:
            wait_for(lambda: any("packets/s" in problem for problem in status(daemon).problems))
            honest.greet()
            assert [honest.ask(honest.batch(10)).sequence for _ in range(5)] == [1, 2, 3, 4, 5]
        finally:
            is_done.set()
            thread.join()
    assert arrived(daemon, 1) == 50
    assert arrived(daemon) <= MAX_BURST_RECORDS + MAX_RATE_HZ * (time.monotonic() - started_s)


def test_collectors_are_asked_to_send_at_the_end_of_a_block(daemon):
    with Peer(daemon.address, clock_us=3_600_000_000) as peer:
        peer.greet()
        asked_us = peer.now_us()
        send_by_us = peer.ask(peer.batch(10)).send_by_us
        assert asked_us - 20_000 < send_by_us < peer.now_us() + 200_000
