"""The demo's room with its bundled models, through the daemon in simulated time."""

import functools

import numpy as np
import pytest
from onnx import TensorProto, helper

from stirwave.inference.metadata import ModelInfo
from stirwave.inference.model import ModelError
from stirwave.simulator import Scene, grid_links
from stirwave.simulator.scenarios import DEMO_FACING_DEG
from stirwave.simulator.takes import demo_models
from stirwave_models.saving import with_metadata
from tests.faults import cases
from tests.faults.cases import LENGTH_S
from tests.faults.rig import Faults, play, serve, write_site

LAYOUT = grid_links(rate_hz=400)
CELL, ARRIVES_S, GESTURE_S, END_S = 8, 7, 17, 20
# From the end of a fault to a gesture that must be recognised.
RECOVERY_S = {
    cases.card_clock_steps_forward: 0,
    cases.card_clock_dies: 0,
    cases.host_clock_steps_back: 0,
    cases.half_is_lost: 6,
    cases.all_links_flap: 2,
    cases.records_are_all_zero: 2,
    cases.streams_change: 2,
    cases.rate_falls: 6,
    cases.batches_are_reordered: 2,
    cases.daemon_freezes: 7,
}


@functools.cache
def packets(stage):
    scene = Scene(LAYOUT, seed=1)
    person = scene.add_person().enter(ARRIVES_S, scene.cell_centre(CELL)).turn(DEMO_FACING_DEG)
    person.wait_until(GESTURE_S).gesture("push-pull")
    if stage:
        stage(scene)
    return play(scene, END_S)


def gestures(trace):
    return [event.label for _, event in trace.of_type("gesture", ARRIVES_S + 2)]


@pytest.mark.parametrize("case", RECOVERY_S, ids=lambda case: case.__name__)
def test_a_fault_is_no_gesture_and_the_next_gesture_is_recognised(case, tmp_path):
    faults = case([GESTURE_S - LENGTH_S - RECOVERY_S[case]])
    site = write_site(tmp_path, LAYOUT, demo_models(LAYOUT)[1:2])
    trace = serve(site, packets(faults.stage), faults, END_S)
    assert gestures(trace) == ["push-pull"]
    assert trace.states("model", END_S - 1, END_S, task="gesture") == {"running"}


@pytest.mark.parametrize("task", ["sen", "gesture", "location"])
def test_a_model_that_returns_nan_is_suspended_until_it_stops(task, tmp_path):
    faults = Faults(model_returns_nan=lambda its_task, t_s: its_task == task and 6 < t_s < 14)
    trace = serve(write_site(tmp_path, LAYOUT, demo_models(LAYOUT)), packets(None), faults, END_S)

    changes = [event for _, event in trace.of_type("model", 6) if event.task == task]
    assert [event.state for event in changes if "NaN" in event.reason] == ["suspended"]
    assert trace.states("model", 16.5, END_S, task=task) == {"running"}
    assert trace.states("presence", ARRIVES_S + 3, END_S) == {"occupied"}
    assert bool(trace.of_type("location", 7, 14)) == (task != "location")
    assert gestures(trace) == ["push-pull"]


def test_a_model_that_returns_no_array_of_numbers_has_failed():
    graph = helper.make_graph(
        [helper.make_node("SequenceConstruct", ["x", "x"], ["y"])],
        "pair",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1])],
        [helper.make_tensor_sequence_value_info("y", TensorProto.FLOAT, [1])],
    )
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    model = with_metadata(proto, ModelInfo(task="sen", arch="pair", data={"origin": "imported"}))
    with pytest.raises(ModelError, match="other than arrays"):
        model.run(np.zeros(1, np.float32))
