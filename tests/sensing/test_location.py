from dataclasses import replace

import pytest

from stirwave import Reading, read_log, replay
from stirwave.csi.align import Batch
from stirwave.errors import UserError
from stirwave.inference.binding import bind
from stirwave.inference.model import ModelError
from stirwave.layout import Grid, Layout, Link
from stirwave.sensing.inputs import Reload, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.sensing.presence import PresenceSettings
from stirwave.simulator import Furniture, Radio, Scene, grid_links, inputs, run
from stirwave.simulator.takes import write_logs
from stirwave.site.text import layout_text
from stirwave.storage.baselines import save_baseline
from stirwave.storage.given_baselines import open_baseline
from stirwave.storage.logs import pack_times, times_path
from stirwave.storage.models import load_model

ZONES = {"desk": (8, 9), "door": (1,)}
LAYOUT = grid_links(rate_hz=12.5).model_copy(update={"zones": ZONES})
BUNDLED = "bundled:location-demo"
ANOTHER_DAY = {"age_s": 86_400, "drift": 7}  # as much as a ray-traced lab drifts


@pytest.fixture
def play(tmp_path):
    """Runs a scene against a baseline of its own room, and sorts the events by type."""

    def play_scene(scene, seconds, model=None, radio=None, baseline=True, skip_s=(0, 0)):
        layout, given = scene.layout, None
        if baseline:
            write_logs(Scene(layout, seed=99, radio=radio), tmp_path, 4)
            given = open_baseline(tmp_path, layout)
        models = [bind(model, layout)] if model else []
        pipeline = Pipeline(layout, models, baseline=given, trust_baseline=True)
        events = []
        for item in inputs(scene, seconds, tick_s=1):
            if isinstance(item, Batch):
                pipeline.push(item)
            else:
                events += pipeline.apply(
                    Tick(item.now_us, skip_s[0] < item.now_us / 1e6 < skip_s[1])
                )
        events += pipeline.finish()
        return [[e for e in events if e.type == kind] for kind in ("location", "model", "zone")]

    return play_scene


def standing(cell, layout=LAYOUT, radio=None):
    scene = Scene(layout, seed=3, radio=radio)
    scene.add_person().place(scene.cell_centre(cell))
    return scene


def states(zones, name):
    return [event.state for event in zones if event.zone == name]


@pytest.mark.parametrize("name", [None, BUNDLED])
def test_a_take_of_one_image_gives_one_event(play, name):
    (location,), (model,), zones = play(standing(8), 7.4, name and load_model(name))
    assert (location.cells, location.count, location.degraded) == ((8,), 1, False)
    assert len(location.probabilities) == 20 and location.probabilities[7] > 0.9
    assert (model.model, model.state) == ("location-demo.onnx" if name else "geometry", "running")
    assert states(zones, "desk") == ["unknown", "occupied"]
    assert states(zones, "door") == ["unknown", "vacant"]


@pytest.mark.parametrize(
    ("layout", "radio"),
    [
        (grid_links(0.6, 12.5, columns=3, rows=6), None),
        (grid_links(2.0, 4, columns=4, rows=2), None),
        (grid_links(rate_hz=200, channel=6), Radio(streams=2, antennas=(0, 2), quarter_turns=True)),
    ],
    ids=["narrow cells", "wide cells at 4 packets a second", "2x2 at 2.4 GHz"],
)
def test_other_grids_rates_and_shapes_need_no_training(play, layout, radio):
    (location,), _, _ = play(standing(6, layout, radio), 8, radio=radio)
    assert 6 in location.cells and location.count <= 2
    assert location.probabilities[5] == max(location.probabilities)


def test_an_empty_room_has_no_cells(play):
    locations, _, zones = play(Scene(LAYOUT), 30, load_model(BUNDLED))
    assert len(locations) == 23 and not any(event.cells for event in locations)
    assert states(zones, "desk") == ["unknown", "vacant"]


@pytest.mark.parametrize("name", [None, BUNDLED])
def test_a_step_in_the_senders_power_is_nobody(play, name):
    scene = Scene(LAYOUT)
    scene.change(9, power_dbm=9)
    locations, _, _ = play(scene, 20, name and load_model(name))
    assert len(locations) == 13 and not any(event.cells for event in locations)


def test_with_no_baseline_a_still_person_is_never_an_empty_room(play):
    locations, models, zones = play(standing(8), 10, load_model(BUNDLED), baseline=False)
    assert not locations and {event.state for event in zones} == {"unknown"}
    assert {event.state for event in models} == {"suspended"} and "baseline" in models[0].reason


def test_a_take_shorter_than_an_image_says_so(play):
    locations, (model,), _ = play(standing(8), 5)
    assert not locations and model.state == "suspended" and "7.2 s" in model.reason


@pytest.mark.parametrize("name", [None, BUNDLED])
@pytest.mark.parametrize("dead", [0, 2])
def test_with_a_dead_link_location_goes_on_and_says_so(play, name, dead):
    """The person stands on link3, and beside link1."""
    scene = standing(8)
    scene.silence(0, 12, [dead])
    locations, models, _ = play(scene, 24, name and load_model(name))
    assert {event.cells for event in locations} == {(8,)}
    assert locations[0].degraded and f"silent: link{dead + 1}" in locations[0].reason
    assert (locations[-1].degraded, locations[-1].reason) == (False, "")
    assert [event.state for event in models] == ["running"]


def test_a_zone_that_no_live_link_crosses_is_unknown(play):
    scene = standing(8)
    scene.silence(10, 20, [0, 5])
    _, _, zones = play(scene, 16)
    assert states(zones, "door") == ["unknown", "vacant", "unknown"]
    assert states(zones, "desk")[-1] == "occupied"


def test_silence_suspends_location_until_there_is_a_new_image(play):
    scene = standing(8)
    scene.silence(10, 20)
    locations, models, zones = play(scene, 29)
    assert not [event for event in locations if 12.5 < event.t < 27]
    assert [event.state for event in models] == ["running", "suspended", "suspended", "running"]
    assert models[1].t < 12.5 and "packets" in models[1].reason
    assert states(zones, "desk") == ["unknown", "occupied", "unknown", "occupied"]


def test_a_daemon_that_stays_behind_gives_no_stale_answers(play):
    locations, models, zones = play(standing(8), 20, skip_s=(9.5, 15.5))
    assert not [event for event in locations if 10 < event.t < 15]
    assert [event.state for event in models] == ["running", "suspended", "running"]
    assert states(zones, "desk") == ["unknown", "occupied", "unknown", "occupied"]


def test_a_model_that_fails_is_suspended_and_tried_again(play, monkeypatch):
    model, calls = load_model(BUNDLED), iter(range(100))
    works = model.run

    def fails_once(*arrays):
        if next(calls) == 1:
            raise ModelError("the model returned NaN or infinity")
        return works(*arrays)

    monkeypatch.setattr(model, "run", fails_once)
    locations, models, _ = play(standing(8), 9, model)
    assert [(event.state, event.reason[-8:]) for event in models] == [
        ("suspended", "infinity"),
        ("running", ""),
    ]
    assert [event.cells for event in locations] == [(8,)]


def test_a_chair_moved_onto_a_link_is_nobody_once_it_has_stood_for_an_image():
    scene = Scene(LAYOUT, seed=1)
    scene.add(Furniture((-1, 2), top_m=1.3).move(45, scene.cell_centre(8)))
    events = [e for e in run(scene, Pipeline(LAYOUT), 270, tick_s=5) if e.t > 46]
    locations = [event for event in events if event.type == "location" and event.t > 56]
    assert {event.cells for event in locations} == {()}
    assert "nothing stirs" in locations[0].reason and not locations[-1].reason
    assert states([e for e in events if e.type == "zone"], "desk")[-2:] == ["unknown", "vacant"]


@pytest.mark.parametrize("name", [None, BUNDLED])
def test_an_empty_room_has_no_cells_against_a_baseline_of_another_day(play, name):
    locations, _, zones = play(Scene(LAYOUT, **ANOTHER_DAY), 12, name and load_model(name))
    assert {event.cells for event in locations} == {()} and "nothing stirs" in locations[0].reason
    assert "occupied" not in {event.state for event in zones}


def test_somebody_who_only_breathes_keeps_a_cell(play):
    scene = Scene(LAYOUT, seed=3)
    scene.add_person().place(scene.cell_centre(8)).stand(8).sit(60)
    locations, _, _ = play(scene, 50)
    assert all(event.cells for event in locations)


@pytest.mark.parametrize(("day", "cells"), [({}, {(8,)}), (ANOTHER_DAY, set())])
def test_a_baseline_of_another_day_must_fit_before_anybody_is_located(tmp_path, day, cells):
    scene = Scene(LAYOUT, seed=3, **day)
    scene.add_person().place(scene.cell_centre(8)).fidget(20)
    for name, take, start_s in (("empty", Scene(LAYOUT), 1.8e9), ("take", scene, 1.8e9 + 86_400)):
        for log in write_logs(take, tmp_path / name, 10):
            times_path(log).write_bytes(pack_times(((read_log(log).t + start_s) * 1e6).astype(int)))
    (tmp_path / "site.toml").write_text(layout_text(LAYOUT))
    reading = Reading(site=tmp_path / "site.toml")
    events = list(replay(tmp_path / "take", baseline=tmp_path / "empty", reading=reading))
    assert {event.cells for event in events if event.type == "location"} == cells
    assert ("out of date" in [e for e in events if e.type == "model"][-1].reason) == (not cells)


@pytest.mark.parametrize(("age_s", "is_located"), [(60, True), (86_400, False)])
def test_a_restart_with_people_on_most_links_locates_them_unless_the_baseline_is_old(
    tmp_path, age_s, is_located
):
    small, start_s = grid_links(rate_hz=12.5, columns=2, rows=2), 1.8e9
    scene = Scene(small, seed=3)
    for cell in (1, 4):
        scene.add_person().place(scene.cell_centre(cell)).sway(20)
    for log in write_logs(scene, tmp_path / "take", 12):
        times_path(log).write_bytes(pack_times(((read_log(log).t + start_s) * 1e6).astype(int)))
    write_logs(Scene(small), tmp_path / "empty", 4)
    baseline = replace(open_baseline(tmp_path / "empty", small), learned_t=start_s - age_s)
    save_baseline(tmp_path / "saved.json", baseline)
    (tmp_path / "site.toml").write_text(layout_text(small))
    reading = Reading(site=tmp_path / "site.toml")
    events = replay(tmp_path / "take", baseline=tmp_path / "saved.json", reading=reading)
    assert any(event.type == "location" and event.cells for event in events) == is_located


def test_a_site_without_a_grid_is_silent_and_one_without_positions_says_why(play):
    links = (Link(name="link1", rate_hz=12.5),)
    assert play(Scene(Layout(links=links)), 8) == [[], [], []]
    layout = Layout(links=links, grid=Grid(columns=2, rows=1), zones={"desk": (1,)})
    locations, (model,), zones = play(Scene(layout), 8)
    assert not locations and "tx_m" in model.reason and states(zones, "desk") == ["unknown"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grid": Grid(columns=2, rows=2)}, "gives shapes"),
        ({"grid": None}, "has no grid"),
        ({"features": {"input": "image"}}, "does not take"),
        ({"features": {"rows": 0}}, "feature settings"),
    ],
)
def test_a_model_whose_metadata_does_not_fit_its_graph_is_refused(change, message):
    model, layout = load_model(BUNDLED), Layout(links=LAYOUT.links)
    model.info = model.info.model_copy(update=change)
    with pytest.raises(UserError, match=message):
        Pipeline(layout, [bind(model, layout)])


def states_seen(scene, seconds, kind, **fields):
    events = run(scene, Pipeline(scene.layout), seconds, tick_s=2)
    wanted = {"type": kind, **fields}.items()
    return {event.state for event in events if wanted <= event.model_dump().items()}


def test_a_zone_that_no_link_crosses_is_never_vacant():
    links = [link for link in LAYOUT.links if link.name not in ("link1", "link6")]
    scene = Scene(LAYOUT.model_copy(update={"links": tuple(links)}))
    assert states_seen(scene, 40, "zone", zone="door") == {"unknown"}
    assert "vacant" in states_seen(scene, 40, "zone", zone="desk")


def test_a_zone_is_not_vacant_against_a_baseline_that_holds_its_person():
    scene = Scene(LAYOUT, seed=1)
    scene.add_person().place(scene.cell_centre(8)).stand(200)
    assert "vacant" not in states_seen(scene, 30, "zone", zone="desk")


@pytest.mark.parametrize(("links", "kind"), [(None, "zone"), ([0, 1, 2, 3, 4], "presence")])
def test_links_that_return_on_another_channel_are_not_a_person(links, kind):
    scene = Scene(LAYOUT, seed=1)
    scene.silence(40, 60, links)
    scene.change(45, links, channel=11)
    assert states_seen(scene, 130, kind) == {"unknown", "vacant"}


def test_a_room_whose_links_are_mostly_dead_from_the_start_is_unknown():
    scene = Scene(LAYOUT)
    scene.silence(0, 99, range(1, 9))
    assert states_seen(scene, 40, "presence") == {"unknown"}


def test_a_baseline_outlasts_somebody_who_enters_during_an_outage():
    scene = Scene(LAYOUT, seed=1)
    scene.silence(40, 70)
    scene.add_person().enter(45).walk_to(scene.cell_centre(8)).sit(300)
    *_, last = (e for e in run(scene, Pipeline(LAYOUT), 130, tick_s=2) if e.type == "location")
    assert (last.t > 125, last.cells) == (True, (8,))


def test_a_reload_takes_the_last_locators_answers_back_at_once():
    pipeline = Pipeline(LAYOUT)
    list(run(Scene(LAYOUT), pipeline, 14, tick_s=2))
    models = (bind(load_model(BUNDLED), LAYOUT),)
    model, *zones = pipeline.apply(Reload(LAYOUT, models, PresenceSettings()))
    assert (model.model, model.state) == ("location-demo.onnx", "suspended")
    assert [zone.state for zone in zones] == ["unknown", "unknown"]
