import random
from collections import Counter

import pytest

from stirwave_collector import wire
from stirwave_collector.backlog import MAX_IN_FLIGHT, NEVER_US, Backlog
from tests.collector.peers import csi_record, host_times

RECORD = csi_record(1)


def drain(backlog):
    return list(iter(backlog.next_to_send, None))


def feed(backlog, times_us, sender=""):
    for t_us in times_us:
        backlog.add(RECORD, t_us, sender, None)
        if t_us >= backlog.due_us:
            backlog.close_due(t_us)


@pytest.mark.parametrize(
    ("send_by_us", "last_times_us"),
    [(0, [20_000, 41_000]), (10**9, [200_000]), (159_500, [160_000])],
)
def test_the_daemon_decides_when_a_batch_leaves(send_by_us, last_times_us):
    backlog = Backlog("host", 1, 10**6)
    backlog.acknowledge(wire.Ack(1, 0, send_by_us))
    feed(backlog, range(0, last_times_us[-1] + 10_000, 1000))
    assert [host_times(batch)[-1] for batch in drain(backlog)] == last_times_us


def test_a_slow_link_does_not_keep_the_daemon_waiting():
    backlog = Backlog("host", 1, 10**6)
    backlog.acknowledge(wire.Ack(1, 0, 160_000))
    feed(backlog, [100_000])
    assert backlog.due_us == 180_000


def test_a_request_that_comes_late_is_met_at_once_for_each_sender():
    backlog = Backlog("host", 1, 10**6)
    feed(backlog, [1000], "a")
    feed(backlog, [2000], "b")
    backlog.acknowledge(wire.Ack(1, 0, 500))
    backlog.close_due(2000)
    assert [batch.sender for batch in drain(backlog)] == ["a", "b"]


def test_a_burst_makes_batches_that_the_daemon_accepts():
    backlog = Backlog("host", 1, 10**7)
    for index in range(1200):
        backlog.add(csi_record(1, 3, 3), 0, "tx", index if index < 1100 else None)
    backlog.close_due(NEVER_US)
    batches = [wire.unpack(wire.pack(batch)) for batch in drain(backlog)]
    sizes = [(batch.first, len(batch), len(batch.counters) // 4) for batch in batches]
    assert sizes == [(0, 512, 512), (512, 512, 512), (1024, 76, 76), (1100, 100, 0)]


def test_senders_past_the_limit_are_unknown():
    backlog = Backlog("host", 1, 10**6)
    for index in range(100):
        backlog.add(RECORD, 0, f"tx{index}", index)
    read = backlog.read_by_sender()
    assert (len(read), read[""]) == (wire.MAX_SENDERS + 1, 100 - wire.MAX_SENDERS)


def test_only_a_window_of_batches_is_in_flight():
    backlog = Backlog("host", 1, 10**6)
    for t_us in range(100):
        feed(backlog, [t_us])
        backlog.close_due(NEVER_US)
    assert len(drain(backlog)) == MAX_IN_FLIGHT
    backlog.acknowledge(wire.Ack(1, 3))
    assert len(drain(backlog)) == 3


@pytest.mark.parametrize("seed", range(5))
def test_every_record_arrives_once_or_is_counted_as_dropped(seed):
    """Connections break at random, with batches and acknowledgements on their way."""
    rng = random.Random(seed)
    backlog = Backlog("host", 1, 60_000)
    on_the_way, latest, arrived, gaps = [], 0, Counter(), Counter()

    def deliver():
        nonlocal latest
        batch = on_the_way.pop(0)
        if batch.sequence > latest:
            latest = batch.sequence
            gaps[batch.sender] = batch.first - arrived[batch.sender]
            arrived[batch.sender] += len(batch)

    for t_us in range(0, 6_000_000, 1000):
        feed(backlog, [t_us], rng.choice("ab"))
        in_outage = t_us // 1_000_000 % 2 == 0
        if rng.random() < 0.01:
            on_the_way.clear()
            backlog.rewind()
        if not in_outage:
            on_the_way += drain(backlog)
            if on_the_way and rng.random() < 0.3:
                deliver()
            if rng.random() < 0.1:
                backlog.acknowledge(wire.Ack(1, latest))
        counters = backlog.counters
        assert counters.read == counters.acknowledged + counters.held + counters.dropped
        assert backlog.fullness < 2

    backlog.close_due(NEVER_US)
    while counters.held:
        on_the_way += drain(backlog)
        if on_the_way:
            deliver()
        backlog.acknowledge(wire.Ack(1, latest))
    assert counters.dropped > 0
    assert gaps == backlog.dropped_by_sender
    assert arrived + gaps == backlog.read_by_sender()
