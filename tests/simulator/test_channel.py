import numpy as np
import pytest

from stirwave.layout import Grid, Layout, Link
from stirwave.simulator import GESTURES, Door, Fan, Furniture, Scene, grid_links, single_link
from stirwave.simulator.channel import Channel
from tests.simulator.measure import capture, mean_db

HALL = Grid(columns=6, rows=6)
FREQUENCIES_HZ = np.arange(-60, 61)


def true_response(scene, t_s):
    channel = Channel(scene.room, 0, scene.radio_at(0, 0), 0, drift=0)
    return channel.response(t_s, [f for actor in scene.actors if (f := actor.figure(t_s))])


def doppler_power(scene, start_s, end_s):
    t_s = np.arange(start_s, end_s, 0.001)
    response = true_response(scene, t_s).reshape(len(t_s), -1)
    tones = np.exp(-2j * np.pi * np.outer(FREQUENCIES_HZ, t_s)) * np.hanning(len(t_s))
    return (np.abs(tones @ (response - response.mean(0))) ** 2).sum(1)


def expected_hz(at_m, velocity_m_s, scene):
    ways = np.subtract(at_m, scene.room.ends_m[0, :, :2])
    bisector = (ways / np.linalg.norm(ways, axis=1, keepdims=True)).sum(0)
    return -bisector @ velocity_m_s / scene.radio_at(0, 0).wavelength_m


@pytest.mark.parametrize("direction", [-1, 1])
def test_a_shortening_path_gives_positive_doppler(direction):
    scene = Scene(Layout(links=single_link(channel=64, length_m=1.0).links, grid=HALL))
    scene.add_person().place((0.5, 3 - 2 * direction)).walk_to((0.5, 3 + 2 * direction), 1.0)
    peak_hz = FREQUENCIES_HZ[doppler_power(scene, 2.1, 2.5).argmax()]
    assert np.sign(peak_hz) == -direction
    assert peak_hz == pytest.approx(expected_hz((0.5, 3), (0, direction), scene), abs=1.5)


def test_a_hand_follows_each_velocity_component_with_its_power():
    scene = Scene(single_link(channel=165, length_m=2.0))
    velocities = np.array([[0.0, -1.0], [0.3, 0.5], [2.0, 2.0]])
    person = scene.add_person().place((1.0, 1.0)).stand(1)
    person.follow("any", velocities, np.tile([0.8, 0.2, 0.0], (12, 1)))
    power = doppler_power(scene, 1.1, 2.1) * (np.abs(FREQUENCIES_HZ) > 4)  # less the body's sway
    towards_hz, away_hz = (round(expected_hz((1, 1), v, scene)) for v in velocities[:2])
    assert FREQUENCIES_HZ[power.argmax()] == towards_hz
    assert 0.15 < power[60 + away_hz] / power.max() < 0.4
    assert doppler_power(scene, 2.3, 3.3)[60 + towards_hz] < power.max() / 1e4


@pytest.mark.parametrize("channel", [6, 64])
def test_a_body_costs_a_cut_link_several_db_and_the_others_little(channel):
    layout = grid_links(rate_hz=12.5, channel=channel)
    empty = [mean_db(capture(Scene(layout), 1, link)[2]) for link in range(9)]
    cut, uncut = [], []
    for cell in (1, 7, 8, 14, 20):
        scene = Scene(layout, seed=cell)
        scene.add_person().place(scene.cell_centre(cell))
        for link in range(9):
            change_db = (mean_db(capture(scene, 1, link)[2]) - empty[link]).mean()
            is_cut = link in ((cell - 1) % 5, 5 + (cell - 1) // 5)
            (cut if is_cut else uncut).append(change_db)
    assert -10 < np.median(cut) < -3
    assert np.median(np.abs(uncut)) < 1


@pytest.mark.parametrize("posture", ["sit", "sleep"])
def test_a_still_person_shows_their_breathing(posture):
    scene = Scene(single_link(10))
    person = getattr(scene.add_person().place((1.5, 1.0)), posture)(70)
    t_s, _, csi = capture(scene, 70)
    amplitude = np.abs(csi[t_s > 6, 0]).reshape(-1, 90)
    amplitude /= amplitude.mean(1, keepdims=True)
    rates_hz = np.arange(0.1, 1, 0.005)
    spectrum = np.exp(-2j * np.pi * np.outer(rates_hz, t_s[t_s > 6])) @ (
        amplitude - amplitude.mean(0)
    )
    power = (np.abs(spectrum) ** 2).sum(1)
    assert rates_hz[power.argmax()] == pytest.approx(person.body.breathing_hz, abs=0.03)
    assert power.max() > 3 * np.median(power)


@pytest.mark.parametrize("label", GESTURES)
def test_a_gesture_moves_within_its_stated_times_only(label):
    scene = Scene(single_link(channel=64, length_m=2.0))
    scene.add_person().place((0.4, 1.0), facing_deg=-40).stand(1).gesture(label)
    (gesture,) = scene.gestures(10)
    is_fast = np.abs(FREQUENCIES_HZ) > 6
    during = doppler_power(scene, gesture.start_s, gesture.end_s)[is_fast].sum()
    after = doppler_power(scene, gesture.end_s, 2 * gesture.end_s - 1)[is_fast].sum()
    assert during > 1000 * after


def test_furniture_and_doors_change_the_channel_once_and_a_fan_while_it_runs():
    scene = Scene(single_link())
    scene.add(Furniture((2.0, 1.0)).move(2, (2.2, 0.7)))
    scene.add(Door(scene.room.door_m).swing(6, 80))
    scene.add(Fan((1.0, 1.0), start_s=10, end_s=12))
    response = true_response(scene, np.arange(0, 14, 0.01))
    steps = np.abs(np.diff(response, axis=0)).max((1, 2, 3)) / np.abs(response).mean()
    moving = np.r_[steps, 0].reshape(7, -1)[:, 5:-5].max(1) > 1e-3
    assert moving.tolist() == [False, True, False, True, False, True, False]


def test_the_room_drifts_over_hours_and_not_over_minutes():
    now, soon, later = (
        mean_db(capture(Scene(single_link(), age_s=age_s), 0.5)[2]) for age_s in (0, 60, 6 * 3600)
    )
    assert np.std(soon - now) < 0.1 < 0.2 < np.std(later - now) < 3


def test_links_with_no_position_or_with_both_ends_in_one_place_work():
    links = (Link(name="a"), Link(name="b", tx_m=(0, 0, 2.9), rx_m=(0, 0, 2.9)))
    scene = Scene(Layout(links=links))
    scene.add_person().place((0, 0)).walk_to((2, 2))
    for link in range(2):
        csi = capture(scene, 1, link)[2]
        assert len(csi) > 980
        assert np.abs(csi).max((1, 2, 3)).min() > 0
