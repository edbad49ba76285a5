import numpy as np
import pytest

from stirwave.errors import UserError
from stirwave.ingest.walk import changes, judge_walk, plan_walk
from stirwave.layout import Layout, Link
from stirwave.simulator import Scene, grid_links, link_packets, single_link, widar_links


def capture(layout, spot_m, room_seed):
    scene = Scene(layout, seed=1, room_seed=room_seed)
    if spot_m is not None:
        scene.add_person().place(spot_m).stand(2)
    pieces = (next(link_packets(scene, link, 2)) for link in range(len(layout.links)))
    return {n: (x.records(), x.host_us) for n, x in zip(layout.link_names, pieces, strict=True)}


def walk(site, room, room_seed=0):
    """The links that are not ok, for a person who misses each spot by a few centimetres."""
    rng, stops = np.random.default_rng(room_seed), plan_walk(site)
    empty = capture(room, None, room_seed)
    spots_m = [tuple(stop.spot_m + rng.normal(0, 0.05, 2)) for stop in stops]
    seen = [changes(empty, capture(room, spot_m, room_seed)) for spot_m in spots_m]
    return {x.link: x.verdict for x in judge_walk(stops, seen) if x.verdict != "ok"}


def moved(layout, places):
    """`places` gives, by link number, the link whose positions it takes."""
    links = list(layout.links)
    for number, other in places.items():
        update = {"tx_m": other.tx_m, "rx_m": other.rx_m}
        links[number - 1] = links[number - 1].model_copy(update=update)
    return layout.model_copy(update={"links": tuple(links)})


@pytest.mark.parametrize("build", [grid_links, widar_links, single_link])
def test_a_right_site_passes(build):
    assert walk(build(rate_hz=10), build(rate_hz=10)) == {}


@pytest.mark.parametrize("build", [grid_links, widar_links])
def test_two_swapped_links_are_named(build):
    site = build(rate_hz=10)
    room = moved(site, {2: site.links[2], 3: site.links[1]})
    assert walk(site, room) == {"link2": "swapped", "link3": "swapped"}


def test_a_misplaced_link_is_named():
    site = grid_links(rate_hz=10)
    room = moved(site, {4: Link(name="x", tx_m=(4.1, 0), rx_m=(4.1, 4))})
    assert walk(site, room) == {"link4": "misplaced"}


def test_a_silent_link_is_unknown():
    site = single_link(rate_hz=10)
    seen = changes(capture(site, None, 0), {"link1": ([], np.zeros(0))})
    assert judge_walk(plan_walk(site), [seen])[0].verdict == "unknown"


def test_a_walk_needs_positions():
    with pytest.raises(UserError, match="tx_m"):
        plan_walk(Layout(links=[Link(name="a")]))
