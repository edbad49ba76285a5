"""Presence through the whole pipeline, on simulated rooms and on real recordings."""

import pytest

from benchmarks import presence_scenes as scenes
from benchmarks import presence_takes
from stirwave.events import PresenceEvent
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import demo_scene, run

SHORT_S = {
    scenes.sits_still: 200,
    scenes.sleeps: 200,
    scenes.chair_is_moved: 10,
    scenes.router_restarts: 10,
    scenes.channel_changes: 10,
    scenes.power_steps: 10,
    scenes.drifts: 200,
    scenes.shapes_change: 200,
    scenes.fan_runs: 60,
    scenes.starts_occupied: 70,
    scenes.links_fall_silent: 30,
}


@pytest.mark.parametrize("setup", scenes.SETUPS)
@pytest.mark.parametrize("make", SHORT_S)
def test_simulated_trials(make, setup):
    # Stronger drift stands in for the day that the full trial lasts.
    scene = scenes.new_scene(setup, seed=1, drift=20 if make is scenes.drifts else 1)
    trial = make(scene, SHORT_S[make])
    assert trial.mistakes(trial.run()) == []


@pytest.mark.parametrize("fan", [scenes.fan_runs, scenes.fan_sweeps])
def test_a_fan_that_stirs_at_the_pace_of_breathing_can_be_calibrated(fan):
    trial = fan(scenes.new_scene("nine links", seed=2), 100)
    assert trial.mistakes(trial.run()) == []


def test_the_demo_gets_a_baseline_before_its_person_comes_in():
    scene = demo_scene()
    events = list(run(scene, Pipeline(scene.layout), 14, tick_s=2))
    provisional = next(e for e in events if e.type == "baseline" and e.state == "provisional")
    occupied = next(e for e in events if isinstance(e, PresenceEvent) and e.state == "occupied")
    assert provisional.t < 6 < occupied.t


@pytest.fixture(scope="module")
def takes(shared_data):
    return list(presence_takes.read_takes(shared_data / "presence"))


@pytest.mark.parametrize(
    "variant", ["as recorded", "started 1 s late", "10 packets/s at most", "antennas A and C"]
)
def test_real_recordings(takes, variant):
    assert len(takes) == 24
    assert presence_takes.misses(takes, variant) == []


def test_calibration_takes_in_no_real_person(takes):
    for take, label, blocks in takes:
        if label != "empty" and blocks[-1].end_s > 20:
            events = presence_takes.sense(blocks, calibrate=True)
            assert [e.state for e in events if e.type == "baseline"][-1] == "waiting", take


def test_the_real_still_person_is_present_because_of_breathing(takes):
    (blocks,) = (blocks for _, label, blocks in takes if label == "still")
    events = [event for event in presence_takes.sense(blocks) if event.type == "presence"]
    at_30_s = [event for event in events if event.t <= 30][-1]
    assert (at_30_s.reason, at_30_s.motion) == ("breathing", False)
    assert all("breathing" in event.reason for event in events if event.t > 30)
