"""Each fault strikes three times: in the empty room, as a person walks in, and as they stand."""

import functools

import pytest

from stirwave.simulator import Scene, grid_links
from tests.faults import cases
from tests.faults.cases import LENGTH_S
from tests.faults.rig import play, serve, write_site

RATE_HZ = 25
LAYOUT = grid_links(1.5, RATE_HZ, columns=2, rows=2)
STARTS_S = EMPTY_S, ARRIVAL_S, STANDING_S = [26, 44, 60]
ENTERS_S, CELL, END_S = 45, 3, 80
NOTICE_S = 3  # with no fault, from the door to `occupied`

# Seconds from a fault's end until every link is ok, and the most seconds of records that it costs.
BOUNDS = {
    cases.nothing: (0, 0),
    cases.card_clock_wraps: (0, 0),
    cases.card_clock_steps_back: (0, 0),
    cases.card_clock_steps_back_a_little: (0, 0),
    cases.card_clock_steps_forward: (0, 0),
    cases.card_clock_dies: (0, 0),
    cases.counter_wraps: (0, 0),
    cases.counter_dies: (0, 0),
    cases.host_wall_clock_steps: (0, 0),
    cases.host_clock_steps_forward: (0, 1),
    cases.host_clock_steps_back: (0, 1),
    cases.daemon_clock_steps_forward: (0, 0),
    cases.daemon_clock_steps_back: (0, 0),
    cases.half_is_lost: (6, 0),
    cases.one_link_flaps: (6, 0),
    cases.all_links_flap: (6, 0),
    cases.all_links_die: (2, 0),
    cases.records_are_all_zero: (2, 0),
    cases.signal_strength_is_zero: (2, 0),
    cases.streams_change: (0, 0),
    cases.antennas_change: (0, 0),
    cases.width_changes: (0, 0),
    cases.rate_falls: (6, 0),
    cases.rate_bursts_to_5000: (0, 0),
    cases.batches_are_a_little_late: (0, 0),
    cases.one_connection_sticks: (2, LENGTH_S),
    cases.all_connections_stick: (2, LENGTH_S),
    cases.batches_repeat: (0, 0),
    cases.batches_are_reordered: (2, LENGTH_S / 3),
    cases.daemon_is_too_slow: (2, LENGTH_S),
    cases.daemon_freezes: (2, LENGTH_S),
}


@functools.cache
def packets(stage):
    scene = Scene(LAYOUT, seed=1)
    scene.add_person().enter(ENTERS_S).walk_to(scene.cell_centre(CELL))
    if stage:
        stage(scene)
    return play(scene, END_S)


@pytest.mark.parametrize("case", BOUNDS, ids=lambda case: case.__name__)
def test_the_daemon_recovers_in_time_and_is_never_wrong_about_the_room(case, tmp_path):
    recovery_s, cost_s = BOUNDS[case]
    faults = case(STARTS_S)
    trace = serve(write_site(tmp_path, LAYOUT), packets(faults.stage), faults, END_S)

    for start_s, next_s in zip(STARTS_S, [*STARTS_S[1:], END_S], strict=True):
        from_s = start_s + LENGTH_S + recovery_s if recovery_s else start_s
        for name in LAYOUT.link_names:
            assert trace.states("link", from_s, next_s, link=name) == {"ok"}
    for link in trace.statuses[-1][1].links:
        assert link.counts.late + link.counts.dropped <= len(STARTS_S) * cost_s * RATE_HZ
        assert link.loss < 0.1

    assert trace.states("presence", EMPTY_S - 1, EMPTY_S) == {"vacant"}
    assert "occupied" not in trace.states("presence", 0, ENTERS_S)
    assert "vacant" not in {e.state for _, e in trace.of_type("presence", ENTERS_S + 1)}
    # A daemon that is held up says nothing at all, which its outputs show as stale.
    noticed_s = ARRIVAL_S + LENGTH_S + 1 if faults.block_cost_s(ARRIVAL_S) else ENTERS_S + NOTICE_S
    assert "vacant" not in trace.states("presence", noticed_s, END_S)
    assert trace.states("presence", STANDING_S + LENGTH_S + 3, END_S) == {"occupied"}

    assert not any(event.cells for _, event in trace.of_type("location", 0, ENTERS_S))
    located = [event.cells for _, event in trace.of_type("location", STANDING_S + LENGTH_S + 9)]
    assert set(located) == {(CELL,)}


@pytest.mark.parametrize(
    "case",
    [cases.all_links_die, cases.records_are_all_zero, cases.all_connections_stick],
    ids=lambda case: case.__name__,
)
def test_a_daemon_that_hears_nothing_says_so_within_two_seconds(case, tmp_path):
    trace = serve(write_site(tmp_path, LAYOUT), packets(None), case([EMPTY_S]), EMPTY_S + 10)
    span_s = (EMPTY_S + 2, EMPTY_S + LENGTH_S)
    assert trace.states("link", *span_s, link="link1") == {"silent"}
    assert trace.states("presence", *span_s) == {"unknown"}
    assert trace.of_type("location", *span_s) == []


def test_a_slow_daemon_skips_inference_first_and_keeps_its_delay_bounded(tmp_path):
    faults = cases.daemon_is_too_slow([EMPTY_S, EMPTY_S + LENGTH_S])
    trace = serve(write_site(tmp_path, LAYOUT), packets(None), faults, EMPTY_S + 24)
    loads = [status.load for _, status in trace.statuses]
    assert list(dict.fromkeys(loads)) == ["ok", "skipping inference", "dropping records"]
    assert loads[-1] == "ok"
    assert max(status.links[0].counts.waiting for _, status in trace.statuses) < 10 * RATE_HZ


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content.replace(b'"version":1', b'"version":99'),
        lambda content: content.replace(b'"amplitude":[', b'"amplitude":[NaN,'),
    ],
    ids=["empty", "cut", "zeroed", "newer", "nan"],
)
def test_a_damaged_baseline_is_reported_and_learned_again(damage, tmp_path):
    site = write_site(tmp_path, LAYOUT)
    serve(site, packets(None), cases.nothing([]), 26)
    (saved,) = tmp_path.glob("*/baseline*")
    whole = saved.read_bytes()
    saved.write_bytes(damage(whole))

    trace = serve(site, packets(None), cases.nothing([]), 26)
    assert "baseline" in trace.statuses[0][1].problems[0]
    assert trace.states("presence", 0, 20) == {"unknown"}
    assert trace.states("baseline", 25, 26) == {"ready"}
    assert saved.read_bytes() == whole
