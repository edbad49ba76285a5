import pytest

from stirwave.evaluation.location_scores import score_cells
from stirwave.inference.binding import bind
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import Scene, grid_links, run
from stirwave.storage.models import load_model
from tests.location_scenes import visit

LAYOUT = grid_links(rate_hz=12.5)


def locations(scene, seconds):
    events = run(scene, Pipeline(scene.layout), seconds, tick_s=2)
    return [event for event in events if event.type == "location"]


@pytest.mark.parametrize("cells", [(7, 19), (9, 17)])
def test_the_order_of_arrival_tells_people_from_ghost_crossings(cells):
    """Both pairs cut the same four links."""
    scene = Scene(LAYOUT, seed=1)
    for cell, enters_s in zip(cells, (10, 24), strict=True):
        scene.add_person().enter(enters_s).walk_to(scene.cell_centre(cell))
    arrived_s = scene.people[1].now_s
    standing = [event for event in locations(scene, 90) if event.t > arrived_s + 2]
    assert {(event.cells, event.count) for event in standing} == {(cells, 2)}


def test_a_walker_is_followed_within_a_cell_and_counted_once():
    scene = Scene(LAYOUT, seed=2)
    person = scene.add_person().enter(15).walk_to(scene.cell_centre(1))
    start_s = person.now_s
    for cell in (5, 20, 17, 7):
        person.walk_to(scene.cell_centre(cell))
    events = [event for event in locations(scene, person.now_s) if event.t > start_s]
    scores = score_cells([(scene.cells_at(event.t), event.cells) for event in events], LAYOUT.grid)
    assert scores.distance_error_m < 0.5
    assert sum(event.count == 1 for event in events) >= 0.85 * len(events) > 8


@pytest.mark.parametrize("name", [None, "bundled:location-demo"])
def test_three_people_who_walk_in_are_found_and_none_stays_behind(name):
    pairs = []
    for seed in range(2000, 2003):
        stream = visit(LAYOUT, seed, stand_s=10)
        pipeline = Pipeline(LAYOUT, [bind(load_model(name), LAYOUT)] if name else [])
        pairs += stream.standing(run(stream.scene, pipeline, stream.seconds + 3, tick_s=2))
        assert pairs[-1] == ((), ())
    assert score_cells(pairs, LAYOUT.grid).micro_f1 >= 0.9
