import io
from types import SimpleNamespace

import pytest

from stirwave.cli.commands.record import _cell_numbers
from stirwave.csi.align import Batch
from stirwave.errors import UserError
from stirwave.prompting import session
from stirwave.prompting.dataset_writer import DatasetWriter
from stirwave.prompting.plan import Prompt, cell_plan, gesture_plan, remaining
from stirwave.prompting.verdict import find_fault
from stirwave.simulator import Scene, grid_links, inputs
from stirwave.storage.datasets import open_dataset

LAYOUT = grid_links(rate_hz=100, columns=2, rows=1)
SECONDS = 3.5
CLAP, EMPTY = Prompt("gesture", "clap", "gesture"), Prompt("gesture", "none", "empty")


def capture(has_gesture=True, seed=0, **radio):
    scene = Scene(LAYOUT, seed)
    scene.change(0, [1], **radio)
    if has_gesture:
        scene.add_person().place((1, 1), 90).stand(0.7).gesture("clap")
    heard = {b.link: b for b in inputs(scene, SECONDS, 2 * SECONDS) if isinstance(b, Batch)}
    return {
        name: (heard[link].records, heard[link].host_us) if link in heard else ([], [])
        for link, name in enumerate(LAYOUT.link_names)
    }


@pytest.mark.parametrize(
    ("prompt", "take", "fault"),
    [
        (CLAP, {}, None),
        (EMPTY, {"has_gesture": False}, None),
        (CLAP, {"has_gesture": False}, "no motion was seen"),
        (EMPTY, {}, "something moved"),
        (CLAP, {"loss": 1}, "link2 is dead"),
        (CLAP, {"loss": 0.6}, "link2 lost"),
    ],
)
def test_a_bad_take_is_rejected_with_its_cause(prompt, take, fault):
    found = find_fault(capture(**take), LAYOUT, prompt, SECONDS)
    assert found is None if fault is None else found.startswith(fault)


def test_plans_start_with_a_baseline_and_mix_in_other_takes():
    gestures = gesture_plan(["push", "clap"], 6, "seed")
    assert gestures[0] == EMPTY
    assert {p.activity for p in gestures if p.label == "none"} == {"empty", "walk", "sit", "fidget"}
    assert [p.label for p in gestures].count("push") == 6
    assert gestures != gesture_plan(["push", "clap"], 6, "another")
    cells = cell_plan(range(1, 21), 1, 3, "seed")
    assert cells[0].label == ""
    assert sorted(len(p.label.split()) for p in cells) == [0] * 2 + [1] * 20 + [2] * 4 + [3] * 4


def test_cells_are_given_as_numbers_and_ranges():
    assert _cell_numbers("7, 1 3-5,4", 20) == [1, 3, 4, 5, 7]
    for text in ("", "0", "5-3", "19-21", "1-", "desk"):
        with pytest.raises(UserError, match="from 1 to 20"):
            _cell_numbers(text, 20)


def run_session(monkeypatch, writer, prompts, takes, keys):
    monkeypatch.setattr("sys.stdin", io.StringIO(keys))
    monkeypatch.setattr(session, "LEAD_IN_S", 0)
    monkeypatch.setattr(session, "unpack", lambda captured: captured)
    client = SimpleNamespace(capture=lambda _: takes.pop(0))
    return session.Session(client, LAYOUT, writer, SECONDS, 0, True, False).run(prompts)


def test_a_session_retries_redoes_stops_and_resumes(monkeypatch, tmp_path, capsys):
    plan = [EMPTY, CLAP, CLAP]
    redone = capture(seed=2)
    takes = [capture(False), capture(False), capture(seed=1), redone]
    writer = DatasetWriter(tmp_path, LAYOUT, "2027-01-04", "ana")
    assert run_session(monkeypatch, writer, plan, takes, "\n\nr\nq\n") == 1
    assert "Rejected: no motion" in capsys.readouterr().out
    dataset = open_dataset(tmp_path)
    assert ([row.gesture for row in dataset], dataset.layout) == (["none", "clap"], LAYOUT)
    assert dataset.rows[1].open().logs["link1"].read_bytes() == b"".join(redone["link1"][0])
    assert (len(list(tmp_path.glob("*/*"))), dataset.origin) == (2, "recorded")

    same_day = DatasetWriter(tmp_path, LAYOUT, "2027-01-04", "Ana")
    assert remaining(plan, same_day.done("gesture")) == [CLAP]
    with pytest.raises(UserError, match="4 takes in a row failed"):
        run_session(monkeypatch, same_day, [CLAP], [capture(loss=1)] * 4, "\n")


def test_each_new_day_is_appended_with_its_own_baseline(tmp_path):
    take = capture(False)
    for day in ("monday", "tuesday"):
        writer = DatasetWriter(tmp_path, LAYOUT, day, "ana")
        for prompt in remaining(cell_plan([1], 1, 1, day), writer.done("cells")):
            writer.add(prompt, take)
    standing = [row for row in open_dataset(tmp_path) if row.cells]
    assert [row.baseline for row in standing] == [
        tmp_path / day / "empty-001" for day in ("monday", "tuesday")
    ]
    with pytest.raises(UserError, match="recorded in another room"):
        DatasetWriter(tmp_path, grid_links(2, columns=2, rows=1), "friday", "ana")


def test_the_users_own_labels_are_never_lost(tmp_path):
    labels, own = tmp_path / "labels.csv", "Lab notes\ntake;gesture;\nold;push;bad antenna\n"
    labels.write_text(own)
    writer = DatasetWriter(tmp_path, LAYOUT, "monday", "ana")
    writer.add(EMPTY, capture(False))
    labels.write_text(labels.read_text() + "typed,clap,,,\n")
    writer.replace_last(EMPTY, capture(False))
    assert [row.path.name for row in open_dataset(tmp_path)] == ["old", "typed", "empty-002"]
    assert (tmp_path / "labels.old1.csv").read_text() == own
