import numpy as np
import pytest

from tests.rooms import PlainRoom, breathing, ripple, shifted, together, walking

pytestmark = pytest.mark.filterwarnings("error")


def vacant_room(**options):
    room = PlainRoom(**options).play(30)
    assert room.new_states() == ["unknown", "vacant"]
    return room


@pytest.mark.parametrize("rate_hz", [4, 12.5])
def test_motion_shows_quickly_and_the_state_outlasts_it(rate_hz):
    room = PlainRoom().play(30, rate_hz=rate_hz).play(3, walking(), rate_hz=rate_hz)
    assert (room.room.state, room.room.motion) == ("occupied", True)
    assert room.presence.score > 1
    room.play(15, rate_hz=rate_hz)
    assert (room.presence.state, room.presence.motion) == ("occupied", False)
    assert room.play(12, rate_hz=rate_hz).presence.state == "vacant"
    assert room.room.score < 1


@pytest.mark.parametrize("per_minute", [10, 15, 24, 34])
@pytest.mark.parametrize("rate_hz", [4, 12.5])
def test_breathing_is_presence_without_motion(per_minute, rate_hz):
    room = PlainRoom().play(40, breathing(rate_hz=per_minute / 60), rate_hz=rate_hz)
    assert room.new_states() == ["unknown", "occupied"]
    assert (room.presence.reason, room.presence.motion) == ("breathing", False)


def test_two_sleepers_do_not_hide_each_other():
    both = together(breathing(rate_hz=0.22), breathing(rate_hz=0.31, seed=5))
    assert PlainRoom().play(25, both).presence.reason == "breathing"


def test_faint_breathing_shows_within_a_minute():
    assert PlainRoom().play(60, breathing(0.002)).presence.reason == "breathing"


def test_a_pause_in_breathing_is_not_a_vacancy_but_its_end_is():
    room = PlainRoom().play(60, breathing()).play(150)
    assert room.new_states() == ["occupied"]
    assert room.play(90).presence.state == "vacant"


def test_a_sleeper_who_leaves_frees_the_room_in_about_a_minute():
    room = vacant_room().play(3, walking()).play(60, breathing()).play(3, walking()).play(65)
    assert room.presence.state == "vacant"


def test_a_lasting_change_is_a_person_for_three_minutes_and_then_furniture():
    room = vacant_room().play(3, walking())
    before_db = room.ambient_db()
    assert room.play(170, shifted()).new_states() == ["occupied"]
    assert "baseline" in room.presence.reason
    np.testing.assert_array_equal(room.ambient_db(), before_db)
    assert room.play(120, shifted()).new_states() == ["vacant"]
    assert np.std(room.ambient_db() - before_db) > 1


def test_a_fan_needs_no_calibration_and_hides_nobody():
    def fan(t_s):
        angle = 2 * np.pi * 51.9 * t_s
        return 0.05 * (np.outer(np.cos(angle), ripple(7)) + np.outer(np.sin(angle), ripple(8)))

    room = PlainRoom().play(90, fan)
    assert room.new_states() == ["unknown", "vacant"]
    assert room.play(25, together(fan, breathing())).presence.reason == "breathing"


def test_stray_packets_and_a_flipping_filter_are_not_people():
    rng = np.random.default_rng(4)

    def radio(t_s):
        flipped = np.repeat(rng.random(len(t_s)) < 0.1, 8)[: len(t_s)]
        strays = (rng.random((len(t_s), 1)) < 0.03) * walking(0.3)(t_s)
        return np.outer(flipped, 0.05 * ripple(9)) + strays

    assert PlainRoom().play(200, radio).new_states() == ["unknown", "vacant"]


def test_lower_sensitivity_ignores_a_pet_and_not_a_person():
    assert vacant_room().play(10, walking(0.05)).presence.state == "occupied"
    room = vacant_room(sensitivity=0.25).play(10, walking(0.05))
    assert room.presence.state == "vacant"
    assert room.play(3, walking(0.2)).presence.state == "occupied"


@pytest.mark.parametrize("hold_s", [5, 100])
def test_vacant_after_sets_the_hold(hold_s):
    room = vacant_room(vacant_after_s=hold_s).play(3, walking())
    stopped_s = room.t
    room.play(hold_s + 10)
    assert room.presence.state == "vacant"
    assert hold_s < room.presence.t - stopped_s < hold_s + 3


def test_silence_is_unknown_and_vacancy_must_be_earned_again():
    room = vacant_room().play(60, dead=1)
    assert room.new_states() == ["unknown"]
    assert "no link" in room.presence.reason
    assert room.play(20).new_states() == ["unknown"]
    assert room.play(5).new_states() == ["vacant"]


def test_somebody_who_came_during_a_brief_outage_is_never_called_absent():
    room = vacant_room().play(4, dead=1).play(6, walking())
    assert room.new_states() == ["unknown", "occupied"]


def test_a_pause_in_packets_does_not_end_an_occupancy():
    room = vacant_room().play(5, walking()).play(2, dead=1)
    assert room.new_states() == []
    assert room.play(2, dead=1).new_states() == ["unknown"]


def test_too_slow_a_link_is_unknown():
    room = PlainRoom().play(60, rate_hz=1)
    assert room.new_states() == ["unknown"]
    assert "packets a second" in room.presence.reason


def test_vacancy_needs_half_of_the_links():
    room = vacant_room(links=4).play(10, dead=2)
    assert room.presence.state == "vacant"
    assert room.play(10, dead=3).presence.state == "unknown"
    assert room.play(3, walking(), dead=3).presence.state == "occupied"


def test_the_end_of_input_leaves_the_state_alone():
    room = vacant_room()
    assert room.room.interrupt(room.t) == []
    assert room.room.state == "vacant"


def test_times_count_from_the_first_packet():
    def delay_s(silent_s):
        return PlainRoom().play(silent_s, dead=1).play(30).presence.t - silent_s

    assert delay_s(0.16) == pytest.approx(delay_s(0)) == pytest.approx(delay_s(0.32))
