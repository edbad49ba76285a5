import numpy as np
import pytest

from stirwave.simulator import GESTURES, Scene, body, demo_scene, grid_links
from stirwave.simulator.hands import perform


def test_the_truth_follows_the_script():
    scene = Scene(grid_links())
    person = scene.add_person().enter(10).walk_to(scene.cell_centre(8)).wait_until(30)
    person.gesture("clap").sit(5).leave()
    assert [activity.name for activity in person.activities(100)] == [
        *("away", "doorway", "walk", "stand", "gesture"),
        *("settle", "sit", "settle", "walk", "doorway", "away"),
    ]
    assert [scene.cells_at(t_s) for t_s in (9, 25, 99)] == [(), (8,), ()]
    assert [len(scene.positions_at(t_s)) for t_s in (9, 11, 99)] == [0, 1, 0]
    assert [(g.label, g.start_s) for g in scene.gestures(100)] == [("clap", 30)]
    assert scene.gestures(30.1) == []


def test_no_part_of_a_body_ever_jumps():
    scene = Scene(grid_links())
    person = scene.add_person().place((1, 1)).walk_to((3, 2)).walk_to((3, 2.1)).turn(200).sway(2)
    for label in GESTURES:
        person.gesture(label)
    person.sit(1).fidget(2).sleep(1).stand(1).leave()
    t_s = np.arange(0, person.now_s + 1, 0.002)
    for cluster in person.figure(t_s).clusters:
        parts_m = cluster.centre_m[:, None] + cluster.offsets_m
        assert np.linalg.norm(np.diff(parts_m), axis=0).max() / 0.002 < 4


def test_a_gesture_differs_more_between_people_than_between_repetitions():
    rng = np.random.default_rng(0)
    durations_s = [[perform("sweep", who, rng).duration_s for _ in range(20)] for who in range(20)]
    assert 0 < np.std(durations_s, axis=1).mean() < np.mean(durations_s, axis=1).std()


@pytest.mark.parametrize("away_s", [0, 45])
def test_the_demo_gestures_soon_and_goes_on_for_ever(away_s):
    scene = demo_scene(away_s=away_s)
    assert scene.positions_at(9.9) == []
    assert scene.gestures(20)
    assert {gesture.label for gesture in scene.gestures(45)} == set(GESTURES)
    late = scene.gestures(20_000)[-1]
    assert late.end_s > 19_900
    assert scene.cells_at(late.start_s) == (scene.layout.grid.cell_at(*late.to_m),)
    poses = scene.people[0].poses(np.arange(0, 700, 0.02))
    assert np.abs(np.diff(poses[body.PLACE])).max() < 0.04
    assert (poses[body.PRESENCE, 1000:].min() < 0.5) == bool(away_s)
