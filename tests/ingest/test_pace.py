"""A daemon on a machine that is too slow, on a simulated clock."""

import numpy as np
import pytest

from stirwave.csi.align import LATENESS_US, Aligner, Batch
from stirwave.csi.block import BLOCK_US, Block
from stirwave.ingest.pace import Pace, next_close_us
from stirwave.layout import Link
from stirwave.sensing.inputs import Shed
from tests.ingest.peer import make_records


def serve(cost, cost_without_inference, seconds=60, frozen_s=0):
    """Costs are shares of real time. Returns the counts, the loads seen and each block's delay.

    At 10 s the machine freezes, and what was sent meanwhile arrives 0.1 s after it wakes.
    """
    aligner, pace, loads, delays_s = Aligner([Link(name="a")]), Pace(), set(), []
    now_us = sent = quiet_until_us = 0
    while now_us < seconds * 1e6:
        end_us = next_close_us(aligner)
        now_us = max(now_us, min(now_us + 40_000, pace.next_turn_us(end_us or 1 << 60)))
        if frozen_s and now_us >= 10e6 and not quiet_until_us:
            now_us += round(frozen_s * 1e6)
            pace.note_absence(round(frozen_s * 1e6), now_us)
            quiet_until_us = now_us + 100_000
        if now_us >= quiet_until_us and (count := now_us // 10_000 - sent):
            host_us = (sent + np.arange(count)) * 10_000
            aligner.add(Batch(0, make_records(count, sent, 10_000), host_us))
            sent += count
        tick_us = now_us
        for command in pace.commands(next_close_us(aligner), tick_us):
            if isinstance(command, Shed):
                list(aligner.drop_before(command.before_us))
                continue
            share = cost_without_inference if command.skip_inference else cost
            for step in aligner.advance(command.now_us):
                if isinstance(step, Block):
                    now_us += round(BLOCK_US * share)
                    delays_s.append((now_us - step.end_us) / 1e6)
        pace.note_absence(now_us - tick_us, now_us)
        loads.add(pace.load(now_us))
    return aligner.counts[0], loads, delays_s


@pytest.mark.parametrize(("cost", "frozen_s"), [(0.05, 2.5), (0.85, 1)])
def test_a_daemon_that_can_catch_up_gives_nothing_up(cost, frozen_s):
    counts, loads, delays_s = serve(cost, 0, seconds=30, frozen_s=frozen_s)
    assert (counts.dropped, counts.late, loads) == (0, 0, {"ok"})
    assert delays_s[-1] < 0.25


def test_inference_goes_first():
    counts, loads, delays_s = serve(1.3, 0.3)
    assert (counts.dropped, counts.late, loads) == (0, 0, {"ok", "skipping inference"})
    assert max(delays_s) < 3


def test_the_oldest_records_go_next_and_the_delay_stays_bounded():
    counts, loads, delays_s = serve(2, 1.5)
    assert "dropping records" in loads and max(delays_s) < 5
    assert counts.dropped > 0 and counts.sensed > counts.received / 2


def test_a_daemon_that_always_stalls_still_gives_up_on_a_dead_link():
    pace, ticks = Pace(), []
    for now_us in range(10_000_000, 10_400_000, 100_000):
        pace.note_absence(1_000_000, now_us)
        ticks += pace.commands(9_000_000, now_us)
    assert [tick.now_us >= 9_000_000 + LATENESS_US for tick in ticks] == [False] * 3 + [True]
