import numpy as np

from stirwave.csi.align import LATENESS_US, MAX_BLOCK_PACKETS, Aligner, Batch, SegmentEnd
from stirwave.csi.block import BLOCK_US, Block
from stirwave.layout import Link
from tests.logs import make_records

LINKS = [Link(name="a"), Link(name="b")]


def batch(link, start_us, packets):
    return Batch(link, make_records(packets, 100, start_us), start_us + np.arange(packets) * 10_000)


def test_a_block_closes_as_soon_as_every_link_has_passed_it():
    aligner = Aligner(LINKS)
    aligner.add(batch(0, 0, 17))
    aligner.add(batch(1, 0, 16))
    assert list(aligner.advance(BLOCK_US)) == []
    aligner.add(batch(1, BLOCK_US, 1))
    (block,) = aligner.advance(BLOCK_US)
    assert block.counts.tolist() == [16, 16]


def test_a_cut_link_holds_the_others_up_once_and_its_backlog_is_late():
    aligner = Aligner(LINKS)
    aligner.add(batch(0, 0, 200))
    assert list(aligner.advance(BLOCK_US + LATENESS_US - 1)) == []
    assert len(list(aligner.advance(BLOCK_US + LATENESS_US))) == 4
    assert len(list(aligner.advance(5 * BLOCK_US))) == 1
    aligner.add(batch(1, 0, 100))
    list(aligner.finish())
    assert (aligner.counts[1].late, aligner.counts[1].sensed) == (80, 20)


def test_a_long_gap_ends_the_segment_and_costs_no_blocks():
    aligner = Aligner(LINKS[:1])
    aligner.add(batch(0, 0, 16))
    aligner.add(batch(0, 86_400_000_000, 16))
    steps = [*aligner.advance(86_500_000_000), *aligner.finish()]
    assert sum(isinstance(step, SegmentEnd) for step in steps) == 2
    assert len(steps) < 80
    assert aligner.counts[0].sensed == 32


def test_a_clock_step_cuts_the_block_there():
    aligner = Aligner([Link(name="a", rate_hz=100)])
    aligner.add(Batch(0, make_records(20, start_us=9_000_000) + make_records(5)))
    steps = list(aligner.finish())
    assert [(s.end_us, s.counts[0]) if isinstance(s, Block) else s for s in steps] == [
        (160_000, 16),
        (200_000, 4),
        SegmentEnd(200_000),
        (360_000, 5),
        SegmentEnd(360_000),
    ]


def test_shed_and_flooding_records_are_counted_as_dropped():
    aligner = Aligner(LINKS)
    aligner.add(batch(0, 0, 100))
    flood = MAX_BLOCK_PACKETS + 7
    aligner.add(Batch(1, make_records(1) * flood, np.full(flood, 700_000)))
    list(aligner.drop_before(500_000))
    list(aligner.finish())
    assert [(c.sensed, c.dropped) for c in aligner.counts] == [(50, 50), (MAX_BLOCK_PACKETS, 7)]


def test_the_grid_starts_at_the_first_record_whichever_link_delivers_first():
    aligner = Aligner(LINKS)
    assert len([*aligner.advance(0), *aligner.advance(1_000_000)]) == 3
    aligner.add(batch(0, 1_007_000, 1))
    list(aligner.advance(1_010_000))
    aligner.add(batch(1, 1_003_000, 1))
    block = next(aligner.finish())
    assert (block.start_us, block.counts.tolist()) == (1_003_000, [1, 1])
