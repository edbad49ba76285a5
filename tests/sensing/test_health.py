import numpy as np
import pytest

from stirwave.csi.align import LATENESS_US, Aligner, Batch
from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.encode import encode
from stirwave.layout import Layout, Link
from stirwave.sensing.health import LinkHealth
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import open_take


def judge(t_s, *, counter=None, value=20, note="", **link):
    """The events of a link that hears packets at `t_s`, beside one that keeps time moving."""
    layout = Layout(links=[Link(name="a", **link), Link(name="steady")])
    aligner, health = Aligner(layout.links), LinkHealth(layout)
    for index, times_s in enumerate([t_s, np.arange(0, 30, 0.1)]):
        t_us = np.round(times_s * 1e6).astype(np.int64)
        numbers = np.arange(len(t_us)) if counter is None or index else counter
        csi = np.full((len(t_us), 1, 3, 30), 20 if index else value)
        aligner.add(Batch(index, [row.tobytes() for row in encode(csi, t_us, numbers)], t_us))
    health.note(0, note)
    events = [e for step in aligner.finish() if isinstance(step, Block) for e in health.step(step)]
    return [event for event in events if event.link == "a"]


def states(events):
    return [event.state for event in events]


@pytest.mark.parametrize("rate_hz", [12.5, 100])
@pytest.mark.parametrize("cut_s", [10.0, 10.09, 10.23])
def test_a_cut_shows_within_two_seconds_and_neither_end_reads_as_loss(rate_hz, cut_s):
    t_s = np.r_[np.arange(0, cut_s, 1 / rate_hz), np.arange(20.07, 30, 1 / rate_hz)]
    events = judge(t_s, rate_hz=rate_hz)
    assert states(events) == ["ok", "silent", "ok"]
    assert events[1].t + LATENESS_US / 1e6 - cut_s <= 2
    assert (events[1].rate_hz, events[1].loss) == (0, 1)
    assert events[2].t < 22 and events[2].rate_hz == pytest.approx(rate_hz, rel=0.1)


def test_loss_degrades_a_link_until_it_ends():
    t_s = np.arange(0, 30, 0.01)
    is_kept = (np.random.default_rng(0).random(len(t_s)) > 0.5) | (t_s < 5) | (t_s > 20)
    by_rate = judge(t_s[is_kept], rate_hz=100)
    by_counter = judge(t_s[is_kept], counter=np.flatnonzero(is_kept) + 65_000)
    for events in (by_rate, by_counter):
        assert states(events) == ["ok", "degraded", "ok"]
        assert events[1].t < 10 and events[1].loss > 0.3 and events[2].t < 25


def test_a_counter_that_is_shared_dead_or_restarted_is_no_loss():
    t_s, numbers = np.arange(0, 30, 0.01), np.arange(3000)
    assert states(judge(t_s, counter=numbers * 3, sender="tx")) == ["ok"]
    assert states(judge(t_s, counter=numbers * 0 + 128)) == ["ok"]
    assert states(judge(t_s, counter=numbers % 1000)) == ["ok"]


def test_a_slow_link_with_random_gaps_does_not_flap():
    t_s = np.random.default_rng(1).exponential(1 / 4, 150).cumsum()
    assert states(judge(t_s[t_s < 30], rate_hz=4)) == ["ok"]


def test_reasons_name_the_cause():
    t_s = np.arange(0, 30, 0.01)
    assert [(e.state, e.reason) for e in judge(t_s, value=0)] == [
        ("silent", "its records are all zero")
    ]
    assert [(e.state, e.reason) for e in judge(t_s[:0])] == [("silent", "no records")]
    assert [(e.state, e.reason) for e in judge(t_s, note="why")] == [("degraded", "why")]


def test_real_slow_links_stay_ok(shared_data):
    for path in (shared_data / "presence" / "slow-link").glob("*.dat"):
        layout = Layout(links=[Link(name=path.stem)])
        health = LinkHealth(layout)
        blocks = (step for step in take_blocks(open_take(path), layout) if isinstance(step, Block))
        events = [event for block in blocks for event in health.step(block)]
        assert states(events) == ["ok"], path
        assert events[0].t <= 12 * BLOCK_S + 0.01
