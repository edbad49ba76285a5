import itertools
import json
import subprocess
import time

import pytest

from stirwave_collector.framing import split_records
from stirwave_collector.replay import timed_records
from tests.collector.peers import (
    COLLECTOR,
    Receiver,
    csi_record,
    csi_records,
    host_times,
)
from tests.waiting import wait_for


def write(tmp_path, records):
    (tmp_path / "link 1.dat").write_bytes(b"".join(records))
    return tmp_path / "link 1.dat"


def test_a_log_arrives_whole_at_its_speed_through_a_small_backlog(tmp_path, ipc):
    records = csi_records(3000)
    log = write(tmp_path, [*records[:50], b"\0\0damage", *records[50:]])
    options = ["--speed", "50", "--backlog-mb", "0.3", "--sender", "tx1", "--json"]
    with Receiver(ipc) as daemon:
        output = subprocess.check_output([*COLLECTOR, "replay", log, "--daemon", ipc, *options])
    assert daemon.log("tx1") == b"".join(records)
    assert json.loads(output)["acknowledged"] == 3000
    times_us = [t_us for batch in daemon.batches for t_us in host_times(batch)]
    assert times_us == list(range(times_us[0], times_us[0] + 3000 * 20, 20))
    last_times_us = [host_times(batch)[-1] for batch in daemon.batches]
    assert all(map(int.__le__, last_times_us, daemon.arrivals_us))
    assert daemon.batches[0].collector == "link_1"


def test_a_pipe_is_sent_as_it_comes_from_a_given_start(ipc):
    records = csi_records(100)
    start_s, start_monotonic_s = time.time() - 5, time.monotonic() - 5
    command = [*COLLECTOR, "replay", "-", "--daemon", ipc, "--start-at", str(start_s)]
    with Receiver(ipc) as daemon, subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"".join(records[:50]))
        process.stdin.flush()
        wait_for(lambda: daemon.count() >= 49)
        process.communicate(b"".join(records[50:]))
    assert (process.returncode, daemon.log()) == (0, b"".join(records))
    assert host_times(daemon.batches[0])[0] / 1e6 == pytest.approx(start_monotonic_s, abs=0.5)


@pytest.mark.parametrize(
    ("stamps_us", "times_us"),
    [
        ([2**32 - 500, 700], [0, 1200]),
        ([4, 4, 4], [0, 10_000, 20_000]),
        ([9_000_000, 2_000_000, 2_000_300], [0, 10_000, 10_300]),
    ],
    ids=["wrap", "dead clock", "step back"],
)
def test_the_pace_survives_the_cards_clock(tmp_path, stamps_us, times_us):
    log = write(tmp_path, [csi_record(1, stamp_us=stamp_us) for stamp_us in stamps_us])
    assert [t_us for t_us, _ in timed_records(log, 100, loop=False)] == times_us


def test_a_loop_keeps_time_going(tmp_path):
    looped = itertools.islice(timed_records(write(tmp_path, csi_records(2)), 1000, loop=True), 5)
    assert [t_us for t_us, _ in looped] == [0, 1000, 2000, 3000, 4000]


def test_a_real_log_of_mixed_shapes(shared_data):
    log = shared_data / "format/csitool-supplementary/log.all_csi.6.7.6"
    records = [record for _, record in timed_records(log, 1000, loop=False)]
    assert records == split_records(log.read_bytes())
