import numpy as np
import pytest

from tests.rooms import (
    OTHER_SHAPE,
    SHAPE,
    PlainRoom,
    breathing,
    nothing,
    ripple,
    shifted,
    together,
    walking,
)

pytestmark = pytest.mark.filterwarnings("error")


def distance_db(first, second):
    return np.sqrt(np.mean((first - second) ** 2))


@pytest.fixture(scope="module")
def empty():
    return PlainRoom().play(60)


def test_a_provisional_baseline_comes_in_seconds_and_is_saved_only_once_confirmed(empty):
    room = PlainRoom()
    assert np.isnan(room.ambient_db()).all()
    assert room.play(5).new_states("baseline") == ["learning", "provisional"]
    assert distance_db(room.ambient_db(), empty.ambient_db()) < 0.1
    assert room.room.snapshot() is None
    assert room.play(20).baseline.state == "ready"
    assert [ambient.shape for ambient in room.room.snapshot().ambients] == [SHAPE]
    assert (room.room.ambient_csi(np.array([SHAPE])) == 5 - 3j).all()


def test_a_still_person_in_the_first_baseline_is_taken_out_again(empty):
    room = PlainRoom().play(40, together(shifted(), breathing()))
    assert room.new_states("baseline") == ["learning", "provisional", "waiting"]
    assert np.isnan(room.ambient_db()).all()
    room.play(3, walking()).play(70)
    assert (room.presence.state, room.baseline.state) == ("vacant", "ready")
    assert distance_db(room.ambient_db(), empty.ambient_db()) < 0.1


def test_somebody_who_slips_in_is_not_taken_in(empty):
    room = PlainRoom().play(150).play(200, together(shifted(0.05), breathing()))
    assert distance_db(room.ambient_db(), empty.ambient_db()) < 0.05


def test_drift_is_followed():
    direction = ripple(6)
    room = PlainRoom().play(600, lambda t_s: np.outer(t_s / 600 * 0.25, direction))
    assert room.new_states() == ["unknown", "vacant"]
    now = PlainRoom().play(30, shifted(0.25, seed=6))
    assert np.median(np.abs(room.ambient_db() - now.ambient_db())) < 0.3


def test_a_power_step_is_no_person_and_is_taken_in(empty):
    room = PlainRoom().play(30).play(30, gain=2)
    assert room.new_states() == []
    assert distance_db(room.ambient_db(), empty.ambient_db() + 6) < 0.1


def test_a_shape_whose_ambient_is_out_of_date_is_no_person():
    room = PlainRoom().play(30).play(40, shape=OTHER_SHAPE)
    assert distance_db(room.ambient_db(), room.ambient_db(OTHER_SHAPE)) > 1
    before_db = room.ambient_db()
    room.play(40, shifted())
    assert [event.state for event in room.events if event.type == "presence"][1:] == ["vacant"]
    assert distance_db(room.ambient_db(), before_db) > 1


def test_a_change_across_an_outage_is_relearned_without_presence():
    room = PlainRoom().play(30).play(30, dead=1).play(90, shifted())
    assert room.new_states() == ["unknown", "vacant"]


def test_a_saved_baseline_that_fits_is_ready_at_once(empty):
    room = PlainRoom(baseline=empty.room.snapshot()).play(3)
    assert room.new_states("baseline") == ["checking", "ready"]


def test_a_saved_baseline_of_another_room_is_replaced(empty):
    room = PlainRoom(baseline=empty.room.snapshot()).play(55, shifted())
    assert (room.new_states(), room.baseline.state) == (["unknown"], "checking")
    assert "differs" in room.baseline.reason
    assert room.play(15, shifted()).new_states() == ["vacant"]
    assert room.baseline.state == "ready"
    assert distance_db(room.ambient_db(), empty.ambient_db()) > 1


def test_a_saved_baseline_outlives_a_restart_with_a_sleeper(empty):
    room = PlainRoom(baseline=empty.room.snapshot()).play(120, together(shifted(), breathing()))
    assert room.new_states() == ["unknown", "occupied"]
    np.testing.assert_array_equal(room.ambient_db(), empty.ambient_db())


def test_a_trusted_baseline_works_from_the_first_row(empty):
    room = PlainRoom(baseline=empty.room.snapshot(), trusted=True)
    np.testing.assert_array_equal(room.ambient_db(), empty.ambient_db())
    assert room.play(5, shifted()).presence.state == "occupied"
    assert room.new_states("baseline") == ["ready"]


def test_calibration_shows_progress_and_ends_a_change_at_once():
    room = PlainRoom().play(30).play(10, shifted())
    assert room.presence.state == "occupied"
    room.calibrate().play(22, shifted())
    progress = [event.progress for event in room.new if event.type == "baseline"]
    assert progress == sorted(progress)
    assert len(progress) > 5
    assert (room.baseline.reason, room.presence.state) == ("calibrated", "vacant")


@pytest.mark.parametrize(("cause", "word"), [(walking(), "moving"), (breathing(0.03), "breathing")])
def test_calibration_says_what_stops_it_and_gives_up(empty, cause, word):
    room = PlainRoom(baseline=empty.room.snapshot(), trusted=True).calibrate()
    room.play(130, together(shifted(), cause))
    assert room.new_states("baseline") == ["learning", "waiting", "failed", "ready"]
    assert all(word in e.reason for e in room.new if e.state in ("waiting", "failed"))
    np.testing.assert_array_equal(room.ambient_db(), empty.ambient_db())


def test_calibration_waits_for_the_user_to_leave(empty):
    room = PlainRoom().calibrate().play(10, together(shifted(), walking())).play(22)
    assert room.baseline.reason == "calibrated"
    assert distance_db(room.ambient_db(), empty.ambient_db()) < 0.05


def test_calibration_names_silent_links():
    room = PlainRoom(links=2).play(5, dead=2).calibrate()
    assert (room.baseline.state, "no link" in room.baseline.reason) == ("waiting", True)
    assert "link0" in room.play(22, dead=1).baseline.reason


def test_calibration_learns_a_machine_that_never_repeats():
    rng, ripples = np.random.default_rng(5), np.array([ripple(seed) for seed in range(20, 24)])

    def machine(t_s):
        return 0.05 * rng.normal(size=(len(t_s), 4)) @ ripples

    room = PlainRoom().play(20, machine)
    assert room.presence.state == "occupied"
    assert room.calibrate().play(22, machine).baseline.state == "waiting"
    assert room.play(28, machine).baseline.reason == "calibrated, with a steady machine"
    restarted = PlainRoom(baseline=room.room.snapshot()).play(60, machine)
    assert restarted.new_states() == ["unknown", "vacant"]
    assert restarted.play(3, together(machine, walking())).presence.motion


@pytest.mark.parametrize(("beside", "state"), [(nothing, "ready"), (breathing(0.02), "waiting")])
def test_calibration_tells_a_fans_sweep_from_breathing_beside_it(beside, state):
    rng, ripples = np.random.default_rng(5), np.array([ripple(20), ripple(21)])

    def fan(t_s):
        sweep = np.sin(2 * np.pi * 3 * t_s / 11)[:, None]
        return (0.02 * rng.normal(size=(len(t_s), 2)) + 0.04 * sweep) @ ripples

    assert PlainRoom().calibrate().play(60, together(fan, beside)).baseline.state == state
