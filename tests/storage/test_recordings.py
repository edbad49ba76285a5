import errno
import signal
import subprocess
import sys

import csiread
import msgpack
import numpy as np
import pytest

import stirwave
from stirwave.csi.align import Batch
from stirwave.inference.binding import bind
from stirwave.sensing.inputs import Calibrate, Finish, LinkNote, Reload, Shed, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.sensing.presence import PresenceSettings
from stirwave.simulator import Scene, grid_links, inputs
from stirwave.storage import recording_writer
from stirwave.storage.models import load_model
from stirwave.storage.recorder import Recorder
from stirwave.storage.takes import recording_parts
from tests.waiting import ended, wait_for

START_US = 1_800_000_000_000_000
LAYOUT = grid_links(rate_hz=50, columns=2, rows=1)


def rough_inputs(seconds):
    """A live run with a link whose backlog comes late, lost batches, and each command."""
    scene = Scene(LAYOUT, seed=3)
    scene.add_person().enter(8).walk_to(scene.cell_centre(1)).sway(seconds)
    sen = bind(load_model("bundled:sen-published-125"), LAYOUT)
    commands = {
        40: Calibrate(),
        200: LinkNote(0, "on channel 1, not 64"),
        300: Reload(LAYOUT, (sen,), PresenceSettings(sensitivity=0.5)),
        400: Shed(START_US + 16_000_000),
    }
    backlog = []
    for number, item in enumerate(inputs(scene, seconds, start_us=START_US)):
        if number in commands:
            yield commands[number]
        if isinstance(item, Batch) and item.link == 1 and 100 < number < 180:
            backlog.append(item)
        elif number % 37:
            if number >= 180:
                yield from backlog
                backlog = []
            yield item
    yield Finish()


def record(folder, items, rotate_s=5, budget_bytes=1e9):
    pipeline = Pipeline(LAYOUT)
    tape = Recorder(folder, rotate_s, budget_bytes, pipeline, None)
    events = []
    for item in items:
        if isinstance(item, Batch):
            pipeline.push(item)
        else:
            events += pipeline.apply(item)
        tape.note(item)
    tape.close()
    return events, pipeline, tape


def test_a_replay_gives_exactly_the_live_events(tmp_path):
    events, pipeline, _ = record(tmp_path, rough_inputs(24))
    (run,) = tmp_path.iterdir()
    assert pipeline.counts[1].late
    assert pipeline.counts[0].dropped
    assert {"presence", "link", "baseline"} <= {event.type for event in events}
    assert len(recording_parts(run)) == 5
    assert list(stirwave.replay(run)) == events


def test_other_tools_open_a_recording(tmp_path):
    batches = [item for item in rough_inputs(3) if isinstance(item, Batch) and item.link == 0]
    record(tmp_path, rough_inputs(3))
    log = csiread.Intel(str(next(tmp_path.glob("*/*/link1.dat"))), 3, 1, if_report=False)
    log.read()
    log.readstp("little")
    host_us = np.concatenate([batch.host_us for batch in batches])
    assert log.count == len(host_us)
    np.testing.assert_allclose(log.stp, host_us / 1e6, rtol=0, atol=1e-6)


def test_the_oldest_parts_make_way_but_the_users_files_stay(tmp_path, caplog):
    kept = tmp_path / "20200101T000000Z" / "notes.txt"
    kept.parent.mkdir()
    kept.write_text("mine")
    items = [item for item in rough_inputs(24) if not isinstance(item, Reload)]
    record(tmp_path, items, rotate_s=600, budget_bytes=400_000)
    assert 200_000 < sum(f.stat().st_size for f in tmp_path.rglob("*") if f.is_file()) <= 400_000
    assert kept.exists()
    events = list(stirwave.replay(max(tmp_path.iterdir())))
    assert events[0].t > START_US / 1e6 + 10
    assert "may differ from the live ones" in caplog.text


def test_on_a_full_disk_recording_stops_and_what_it_wrote_opens(tmp_path, monkeypatch):
    def fill_disk(host_us):
        if host_us[0] > START_US + 12_000_000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return pack_times(host_us)

    pack_times = recording_writer.pack_times
    monkeypatch.setattr(recording_writer, "pack_times", fill_disk)
    events, _, tape = record(tmp_path, rough_inputs(16), rotate_s=600)
    assert tape.problem == "the disk is full"
    before = [event for event in events if event.t < START_US / 1e6 + 10]
    assert list(stirwave.replay(next(tmp_path.iterdir())))[: len(before)] == before


@pytest.mark.parametrize("name", ["journal.msgpack", "link1.dat", "link2.datstp"])
def test_a_file_cut_anywhere_replays_up_to_there(tmp_path, name):
    events, *_ = record(tmp_path, rough_inputs(10), rotate_s=600)
    (path,) = tmp_path.glob(f"*/*/{name}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10 + 1])
    before = [event for event in events if event.t < START_US / 1e6 + 7]
    assert list(stirwave.replay(path.parents[1]))[: len(before)] == before


@pytest.mark.parametrize(
    "entry", [["batch", 4, 1], ["batch", 0, -1], ["note", 9, ""], ["tick", "x"], ["reload"], 7]
)
def test_a_damaged_journal_is_refused_in_one_line(tmp_path, entry):
    record(tmp_path, [Tick(START_US)])
    (path,) = tmp_path.glob("*/*/journal.msgpack")
    path.write_bytes(path.read_bytes() + msgpack.packb(entry))
    with pytest.raises(stirwave.UserError, match="is damaged"):
        list(stirwave.replay(path.parent))


def test_a_killed_recorder_leaves_a_recording_that_opens(tmp_path):
    program = (
        "import sys, pathlib; from tests.storage.test_recordings import record, rough_inputs;"
        "record(pathlib.Path(sys.argv[1]), rough_inputs(3600))"
    )
    with ended(subprocess.Popen([sys.executable, "-c", program, tmp_path])) as process:
        wait_for(lambda: list(tmp_path.glob("*/000004")) or process.poll() is not None)
        process.send_signal(signal.SIGKILL)
    events = list(stirwave.replay(next(tmp_path.iterdir())))
    assert any(event.type == "presence" and event.state == "occupied" for event in events)


def test_ticks_alone_record_a_silent_room(tmp_path):
    events, *_ = record(tmp_path, [Tick(START_US + n * 500_000) for n in range(20)] + [Finish()])
    assert {event.state for event in events if event.type == "link"} == {"silent"}
    assert list(stirwave.replay(next(tmp_path.iterdir()))) == events
