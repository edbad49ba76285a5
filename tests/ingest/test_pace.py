"""A daemon on a machine that is too slow, on a simulated clock."""

import numpy as np
import pytest

from stirwave.csi.align import Aligner, Batch
from stirwave.csi.block import BLOCK_US, Block
from stirwave.ingest.pace import Pace, next_close_us
from stirwave.layout import Link
from stirwave.sensing.inputs import Shed
from tests.ingest.peer import make_records


def serve(cost, cost_without_inference, seconds=120):
    """Costs are shares of real time. Returns the counts, the loads seen and the longest delay."""
    aligner, pace, loads = Aligner([Link(name="a")]), Pace(), set()
    now_us, sent, delay_us = 0, 0, 0
    while now_us < seconds * 1e6:
        now_us += 50_000
        count = now_us // 10_000 - sent
        aligner.add(Batch(0, make_records(count, sent, 10_000), (sent + np.arange(count)) * 10_000))
        sent += count
        for command in pace.commands(next_close_us(aligner), now_us):
            if isinstance(command, Shed):
                list(aligner.drop_before(command.before_us))
                continue
            for step in aligner.advance(command.now_us):
                if isinstance(step, Block):
                    now_us += round(
                        BLOCK_US * (cost_without_inference if command.skip_inference else cost)
                    )
                    delay_us = max(delay_us, now_us - step.end_us)
        loads.add(pace.load(now_us))
    return aligner.counts[0], loads, delay_us / 1e6


def test_a_daemon_that_keeps_up_gives_nothing_up():
    counts, loads, delay_s = serve(0.5, 0.1, seconds=20)
    assert (counts.dropped, counts.late, loads) == (0, 0, {"ok"})
    assert delay_s < 0.5


def test_inference_goes_first():
    counts, loads, delay_s = serve(1.3, 0.3)
    assert (counts.dropped, counts.late, loads) == (0, 0, {"ok", "skipping inference"})
    assert delay_s < 3


def test_the_oldest_records_go_next_and_the_delay_stays_bounded():
    counts, loads, delay_s = serve(2, 1.5)
    assert "dropping records" in loads and delay_s < 6
    assert counts.dropped > 0 and counts.sensed > counts.received / 2


@pytest.mark.parametrize("stalls", [1, 5])
def test_after_a_stall_records_on_their_way_get_a_moment_and_no_more(stalls):
    pace = Pace()
    for stall in range(stalls):
        pace.note_absence(2_000_000, 10_000_000 + 40_000 * stall)
    assert pace.commands(8_000_000, 10_200_000) == []
    assert pace.commands(8_000_000, pace.next_turn_us(8_000_000, 10_200_000))
