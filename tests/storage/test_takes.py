import logging

import numpy as np
import pytest

from stirwave import read_log
from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.layout import Layout, Link
from stirwave.storage.log_summary import summarise_log
from stirwave.storage.playback import take_blocks
from stirwave.storage.replays import with_offsets, with_rate
from stirwave.storage.takes import open_take
from tests.logs import make_records, other_record, write_log


def packet_times(take, layout=None):
    blocks = [step for step in take_blocks(take, layout) if isinstance(step, Block)]
    return [
        np.concatenate(
            [b.start_s + b.offset_s[link, : b.counts[link]].astype(float) for b in blocks]
        )
        for link in range(len(blocks[0].counts))
    ]


def test_logs_are_known_by_content_and_sorted_by_number(tmp_path):
    folder = tmp_path / "salle à manger"
    for name in ("r10.dat", "r9", "r1.LOG", "._r1.dat", "r9.bak", "r2.dat~"):
        write_log(folder / name, make_records(3))
    (folder / "notes.txt").write_text("the door was open")
    (folder / "photo.dat").write_bytes(bytes(range(256)) * 9)
    (folder / "r3.dat").touch()
    assert list(open_take(folder).logs) == ["r1", "r3", "r9", "r10"]


def test_a_widar_take_is_named_by_its_prefix(tmp_path):
    for name in ("u-1-r1", "u-1-r2", "u-2-r1", "u-2-r6"):
        write_log(tmp_path / f"{name}.dat", make_records(3))
    take = open_take(tmp_path / "u-2")
    assert list(take.logs) == ["r1", "r6"]
    layout = Layout(links=[Link(name=f"link{number}") for number in range(1, 7)])
    assert take.names_for(layout) == {"link1": "r1", "link6": "r6"}
    with pytest.raises(UserError, match="holds 2 takes"):
        open_take(tmp_path)


def test_a_log_may_start_with_a_long_stretch_of_other_records(tmp_path):
    frames = [other_record(0xC1, bytes(1500))] * 400
    summary = summarise_log(write_log(tmp_path / "log", frames + make_records(5)))
    assert open_take(summary.path).logs == {"log": summary.path}
    assert (summary.records, summary.other_records, summary.damaged_bytes) == (5, {"0xC1": 400}, 0)


def test_a_summary_counts_loss_gaps_and_steps(tmp_path):
    records = make_records(3000, start_us=5_000_000)
    log = write_log(tmp_path / "log", records[:1000] + records[1100:] + make_records(9, streams=2))
    summary = summarise_log(log)
    assert (summary.lost_in_host, summary.gaps, summary.clock_steps) == (100, 1, 1)
    assert summary.longest_gap_s == pytest.approx(1.01)
    assert summary.shapes == {"1x3 ABC 20 MHz": 2900, "2x3 ABC 20 MHz": 9}


def test_host_times_align_logs_and_may_end_early(tmp_path):
    start_us = 1_800_000_000_000_000
    write_log(tmp_path / "a.dat", make_records(100), start_us + np.arange(100) * 10_000)
    write_log(
        tmp_path / "b.dat", make_records(50, start_us=77), start_us + np.arange(50, 70) * 10_000
    )
    first, second = packet_times(open_take(tmp_path))
    np.testing.assert_allclose(second, first[50:], rtol=0, atol=1e-5)


def test_unequal_spans_are_reported_and_offsets_mend_them(tmp_path, caplog):
    write_log(tmp_path / "a.dat", make_records(500))
    write_log(tmp_path / "b.dat", make_records(300))
    with caplog.at_level(logging.WARNING):
        first, second = packet_times(with_offsets(open_take(tmp_path), {"a": -2}))
        assert not caplog.text
        packet_times(open_take(tmp_path))
    np.testing.assert_allclose(second, first[200:], atol=1e-5)
    assert "b spans 2.99 s and a 4.99 s" in caplog.text


def test_a_dead_clock_needs_a_rate(tmp_path):
    take = open_take(write_log(tmp_path / "log", make_records(20, rate_hz=np.inf)))
    with pytest.raises(UserError, match=r"clock is dead.*--rate"):
        packet_times(take)
    assert packet_times(take, with_rate(take.layout(), 10))[0][-1] == pytest.approx(1.9)


def test_host_times_that_go_back_or_lose_their_records_follow_the_card(tmp_path):
    records, true_us = make_records(300), 1_800_000_000_000_000 + np.arange(300) * 10_000
    set_back = write_log(
        tmp_path / "a.dat", records, true_us - 3600 * 10**6 * (np.arange(300) > 99)
    )
    np.testing.assert_allclose(read_log(set_back).t, true_us / 1e6, rtol=0, atol=1e-5)
    damaged = write_log(tmp_path / "b.dat", [*records[:9], bytes(9000), *records[50:]], true_us)
    assert read_log(damaged).t[-1] == pytest.approx(true_us[-1] / 1e6, abs=1e-5)
    blank = write_log(tmp_path / "c.dat", records, np.zeros(300, int))
    assert read_log(blank).t[-1] == pytest.approx(2.99)


def test_one_damaged_stamp_does_not_shift_the_rest(tmp_path):
    records = make_records(50)
    records[20] = make_records(1, start_us=268_000_000)[0]
    np.testing.assert_allclose(read_log(write_log(tmp_path / "a", records)).t, np.arange(50) / 100)


def test_each_log_finds_its_link_by_name_case_or_number(tmp_path):
    for name in ("Hall.dat", "link2.dat", "csi.3", "csi.4"):
        write_log(tmp_path / name, make_records(3))
    layout = Layout(links=[Link(name=name) for name in ("hall", "link2", "link3")])
    names = open_take(tmp_path).names_for(layout)
    assert names == {"hall": "Hall", "link2": "link2", "link3": "csi.3"}


def test_logs_that_never_overlap_are_reported(tmp_path, caplog):
    for hour, name in enumerate("ab", 500_000):
        write_log(tmp_path / name, make_records(9), hour * 3600 * 10**6 + np.arange(9) * 10_000)
    packet_times(open_take(tmp_path))
    assert "starts 3599.9 s after another ends" in caplog.text
