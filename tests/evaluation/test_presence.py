import json

import pytest

from stirwave.errors import UserError
from stirwave.evaluation.presence import Spell, evaluate, score_spells, spells
from stirwave.events import PresenceEvent
from stirwave.simulator import Scene, single_link, write_take
from stirwave.storage.datasets import open_dataset


def test_time_delay_and_changes_follow_the_events():
    states = {2: "occupied", 4: "occupied", 10: "vacant", 30: "unknown", 35: "vacant"}
    events = [PresenceEvent(t=t, state=s, motion=False, reason="") for t, s in states.items()]
    assert spells(events, 5, 12) == [Spell("occupied", 5, 10), Spell("vacant", 10, 12)]
    scores = score_spells("take", "vacant", spells(events, 0, 40))
    assert (scores.right_s, scores.wrong_s, scores.delay_s, scores.changes) == (25, 8, 10, 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("presence"), Scene(single_link(12.5))
    write_take(scene, folder / "empty", 30)
    scene.add_person().place((1, -1)).walk_to((3, 1)).walk_to((1, 1)).walk_to((3, -1))
    write_take(scene, folder / "walk", 10)
    return folder


def test_the_command_scores_a_dataset(run, folder):
    (folder / "labels.csv").write_text("take,state\nempty,empty\nwalk,moving\n")
    scores = json.loads(run("stirwave", "evaluate", "presence", folder, "--json").stdout)
    assert scores["wrong_share"] == scores["changes_per_hour"] == 0
    assert scores["right_share"] + scores["unknown_share"] == pytest.approx(1)
    assert scores["occupied_delay_s"] < 3
    assert 20 < scores["vacant_delay_s"] < 25


@pytest.mark.parametrize("labels", ["state\nwalk,asleep", "gesture\nwalk,clap"])
def test_labels_that_say_nothing_of_presence_are_refused(folder, labels):
    (folder / "labels.csv").write_text(f"take,{labels}\n")
    with pytest.raises(UserError, match="`state`"):
        evaluate(open_dataset(folder))


def test_a_take_that_cannot_be_read_is_named_and_the_rest_are_scored(folder):
    (folder / "labels.csv").write_text("take,state\nwalk,moving\ngone,empty\n")
    scores = evaluate(open_dataset(folder))
    assert [take.take for take in scores.takes] == ["walk"]
    assert scores.unreadable == (f"{folder / 'gone'} does not exist",)
