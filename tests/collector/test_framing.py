import io
import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzz import framing as fuzzed
from stirwave.csi.records import stack_records
from stirwave_collector.framing import Framer, Repeats
from tests.logs import make_records, other_record

RECORDS = make_records(6) + make_records(3, streams=3) + make_records(3, streams=2, antennas=2)


def frame(data, cuts=()):
    framer = Framer()
    bounds = [0, *sorted(cuts), len(data)]
    records = [r for a, b in itertools.pairwise(bounds) for r in framer.feed(data[a:b])]
    return records + framer.finish(), framer


def test_other_records_are_counted_by_code_and_are_not_damage():
    extras = other_record(0xC1, bytes(5000)) + other_record(0xD0, b"1234")
    records, framer = frame(extras + other_record(0x77, b"new").join(RECORDS) + extras)
    assert records == RECORDS
    assert framer.other_records == {0xC1: 2, 0xD0: 2, 0x77: len(RECORDS) - 1}
    assert (framer.damaged_bytes, framer.cut_off_bytes) == (0, 0)


def test_saved_netlink_padding_costs_no_record():
    records, framer = frame(b"\0\0\0".join(RECORDS))
    assert records == RECORDS
    assert (framer.damaged_places, framer.damaged_bytes) == (11, 33)
    assert framer.first_damage_offset == len(RECORDS[0])


@pytest.mark.parametrize("kept", [1, 2, 3, 19, 20, 21, 22, 23, 100, 200, 214])
def test_a_cut_off_record_is_left_out_at_the_end_and_at_a_join(kept):
    cut_short = b"".join(RECORDS[:3]) + RECORDS[3][:kept]
    records, framer = frame(cut_short)
    assert (records, framer.cut_off_bytes, framer.damaged_bytes) == (RECORDS[:3], kept, 0)
    records, framer = frame(cut_short + b"".join(RECORDS))
    assert (records, framer.damaged_bytes) == (RECORDS[:3] + RECORDS, kept)


def test_a_cut_off_record_does_not_swallow_smaller_ones_that_fill_its_place():
    cut_off = RECORDS[6][: len(RECORDS[6]) - 2 * len(RECORDS[0])]
    assert frame(cut_off + b"".join(RECORDS))[0] == RECORDS


@pytest.mark.parametrize("between", [b"", other_record(0xC1, bytes(30))])
def test_a_cut_off_record_is_found_in_the_middle_of_a_run(between):
    large, small = make_records(8, streams=2), RECORDS[0]
    spoilt = [*large[:4], large[4][: -len(small)] + small, *large[5:]]
    assert frame(between.join(spoilt))[0] == [*large[:4], small, *large[5:]]


@pytest.mark.parametrize("between", [b"", other_record(0xC1, bytes(30))])
@pytest.mark.parametrize("count", [1, 2, 3000])
def test_a_log_of_one_shape_is_read_in_place(between, count):
    records, framer = make_records(count), Framer()
    pieces = list(framer.read(io.BytesIO(between + between.join(records))))
    assert all(isinstance(piece, Repeats) for piece in pieces)
    assert [bytes(row) for piece in pieces for row in stack_records(piece)] == records
    assert framer.other_records.total() == (count if between else 0)
    assert (framer.damaged_bytes, framer.cut_off_bytes) == (0, 0)


@pytest.mark.parametrize("offset", [0, 1, 2, 11, 12, 19, 20])
def test_a_record_whose_sizes_disagree_is_skipped(offset):
    broken = bytearray(RECORDS[2])
    broken[offset] ^= 0x44
    records, _ = frame(b"".join([*RECORDS[:2], broken, *RECORDS[3:]]))
    assert records == RECORDS[:2] + RECORDS[3:]


@given(
    st.lists(st.binary(max_size=40), min_size=len(RECORDS), max_size=len(RECORDS)),
    st.lists(st.integers(0, 4000), max_size=8),
)
def test_noise_between_records_loses_none_however_the_bytes_arrive(noise, cuts):
    data = b"".join(junk + record for junk, record in zip(noise, RECORDS, strict=True))
    records, framer = frame(data, cuts)
    assert records == RECORDS
    assert framer.damaged_bytes == frame(data)[1].damaged_bytes


def test_memory_is_bounded_across_long_noise():
    noise = np.random.default_rng(0).bytes(8_000_000)
    log, framer = io.BytesIO(RECORDS[0] + noise + RECORDS[1]), Framer()
    tracemalloc.start()
    records = [record for piece in framer.read(log) for record in piece]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert records == RECORDS[:2]
    assert (framer.damaged_bytes, framer.damaged_places) == (len(noise), 1)
    assert peak < 2_000_000


@pytest.mark.parametrize("kept", [100, 150, 214])
def test_a_cut_off_record_is_not_completed_by_the_next_logs_frame(kept):
    monitored = b"".join(other_record(0xC1, bytes(range(128))) + record for record in RECORDS)
    assert frame(RECORDS[0] + RECORDS[1][:kept] + monitored)[0] == RECORDS[:1] + RECORDS


@pytest.mark.parametrize("cuts", [(), range(50, 3000, 50)])
def test_records_that_a_frame_carries_are_not_the_logs_own(cuts):
    carrier = other_record(0xC1, b"".join(RECORDS[6:8]))
    records, framer = frame(carrier + carrier.join([RECORDS[0], RECORDS[9], RECORDS[1]]), cuts)
    assert records == [RECORDS[0], RECORDS[9], RECORDS[1]]
    assert (framer.other_records, framer.damaged_bytes) == ({0xC1: 3}, 0)


WHOLE = st.sampled_from([make_records(1, antennas=n)[0] for n in (1, 2, 3)])
CUT = st.builds(lambda r, n: r[:n], WHOLE, st.sampled_from([3, 20, 21, 60, 62, 120, 122]))
PLAIN = WHOLE | CUT | st.just(other_record(0xC1, bytes(30))) | st.binary(max_size=8)
CARRIERS = st.builds(other_record, st.sampled_from([0xC1, 0xD0]), PLAIN)


@given(st.lists(st.tuples(st.lists(PLAIN | CARRIERS, max_size=3), st.integers(1, 4)), max_size=4))
def test_any_join_of_whole_cut_and_carried_records_reads_alike_in_any_pieces(runs):
    log = b"".join(b"".join(parts) * count for parts, count in runs)
    for size in (10, 130):
        fuzzed.check(bytes([size]) + log)


@pytest.mark.parametrize("between", [b"", b"junk", other_record(0xD0, b"1234")])
def test_long_runs_are_read_in_place_whatever_parts_them(between):
    runs = [make_records(50, streams=streams) for streams in (1, 2, 1)]
    records = Framer().split(between.join(map(b"".join, runs)), is_last=True)
    assert [type(run) for run in records.runs] == [Repeats] * 3
    expected = list(itertools.chain(*runs))
    assert list(records) == expected
    np.testing.assert_array_equal(stack_records(records), stack_records(expected))
