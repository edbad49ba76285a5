import functools
from dataclasses import replace

import numpy as np
import pytest

from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.evaluation.gesture_events import Truth, score_events
from stirwave.events import GestureEvent, ModelEvent
from stirwave.features.echoes import EchoStream
from stirwave.inference.binding import BoundModel, bind
from stirwave.inference.gesture import GestureSettings
from stirwave.sensing.gestures import GestureSpotter, classify_clip
from stirwave.sensing.spectra import Spectra
from stirwave.sensing.spotting import Decider
from stirwave.simulator.layouts import grid_links
from stirwave.simulator.scene import Scene
from stirwave.simulator.streams import blocks
from stirwave.storage.models import load_model
from tests.tones import to_blocks, tone_records

LAYOUT = grid_links()


@functools.cache
def visit():
    """Blocks of a person who makes two gestures, walks, sits down, and makes a third."""
    scene = Scene(LAYOUT, seed=3)
    person = scene.add_person().place(scene.cell_centre(8), 90)
    person.stand(1).gesture("sweep").stand(1.5).gesture("push-pull").stand(1)
    person.walk_to(scene.cell_centre(14)).turn(90).sit(0.5).stand(1.5).gesture("draw-o").stand(1)
    truths = [Truth(each.label, each.start_s, each.end_s) for each in scene.gestures(person.now_s)]
    return [step for step in blocks(scene, person.now_s) if isinstance(step, Block)], truths


@pytest.fixture(scope="module")
def model():
    return bind(load_model("bundled:gesture-demo"), LAYOUT)


def play(model, steps, dead=(), skip=lambda _: False):
    spectra = Spectra(LAYOUT, [])
    spotter, events = GestureSpotter(LAYOUT, model, spectra), []
    alive = np.array([link not in dead for link in range(9)])
    for block in steps:
        spectra.step(block, alive, skip(block))
        events += spotter.step(block, alive, skip(block))
    return events + spotter.interrupt(steps[-1].end_s)


def gestures(events):
    return [event for event in events if isinstance(event, GestureEvent)]


def states(events):
    return [(event.state, event.reason) for event in events if isinstance(event, ModelEvent)]


def test_each_gesture_gives_one_prompt_event_and_other_motion_none(model):
    steps, truths = visit()
    events = play(model, steps)
    assert [event.label for event in gestures(events)] == [truth.label for truth in truths]
    for event, truth in zip(gestures(events), truths, strict=True):
        assert (event.start, event.end) == pytest.approx((truth.start, truth.end), abs=0.35)
        assert event.end <= event.t <= truth.end + 0.5
        assert 0.5 < event.confidence <= 1
    assert states(events) == [("running", "")]


def test_it_goes_on_without_a_link_and_names_it(model):
    steps, truths = visit()
    events = play(model, steps, dead=[2])
    assert score_events(events, truths, 1).f1 == 1
    assert states(events) == [("running", "link3 is silent")]


def test_a_gesture_that_ends_with_the_input_is_reported(model):
    steps, truths = visit()
    cut = [block for block in steps if block.start_s < truths[0].end]
    assert [(e.label, e.t) for e in gestures(play(model, cut))] == [("sweep", cut[-1].end_s)]


def test_gaps_in_the_packets_are_no_gestures(model):
    steps, truths = visit()
    between = [block for block in steps if truths[1].end + 0.5 < block.start_s < truths[2].start]
    gappy = [
        replace(block, shape=np.full_like(block.shape, NO_SHAPE), counts=0 * block.counts)
        if number % 9 > 5
        else block
        for number, block in enumerate(between)
    ]
    assert gestures(play(model, gappy)) == []


def test_skipping_suspends_it_and_it_comes_back(model):
    steps, truths = visit()
    events = play(model, steps, skip=lambda block: 1 < block.start_s < truths[1].end + 2)
    assert [state for state, _ in states(events)] == ["running", "suspended", "running"]
    assert [event.label for event in gestures(events)] == ["draw-o"]


@pytest.mark.parametrize(
    ("card", "cause"), [({"rate_hz": 300}, "under a third"), ({"antennas": 1}, "shape 1x1")]
)
def test_a_slow_or_single_antenna_link_suspends_it(model, card, cause):
    [(state, reason)] = states(play(model, to_blocks(*[tone_records(10, 1.0, **card)] * 9)))
    assert state == "suspended"
    assert cause in reason


def test_a_forced_choice_names_a_clip(model):
    steps, truths = visit()
    chances = classify_clip(model, [block for block in steps if block.end_s < truths[0].end + 0.5])
    assert model.model.info.labels[chances.argmax()] == "sweep"
    assert chances.sum() == pytest.approx(1)


def test_sen_and_gestures_share_one_front_end(model, monkeypatch):
    calls, step = [], EchoStream.step
    monkeypatch.setattr(EchoStream, "step", lambda *given: calls.append(1) or step(*given))
    spectra = Spectra(LAYOUT, [BoundModel(load_model("bundled:sen-125"), model.links)])
    spotter, alive = GestureSpotter(LAYOUT, model, spectra), np.ones(9, bool)
    spectra.watched = True
    for block in visit()[0][:12]:
        spectra.step(block, alive, False)
        spotter.step(block, alive, False)
    assert len(calls) == 12
    assert spectra.latest.raw.shape == spectra.latest.enhanced.shape == (6, 16, 121)


def test_spectra_are_computed_only_for_a_watcher():
    spectra, block = Spectra(LAYOUT, []), visit()[0][0]
    spectra.step(block, np.ones(9, bool), False)
    assert spectra.latest is None
    spectra.watched = True
    spectra.step(block, np.ones(9, bool), False)
    assert spectra.latest.raw.shape == (9, 16, 121)


def test_the_decider_reports_a_gesture_once_and_drops_a_flicker():
    t = np.arange(60) * 0.08
    answers = np.zeros((60, 5), np.float32)
    answers[:, 1], answers[:, 2] = 5, -9
    answers[[5, *range(20, 24), *range(25, 30), *range(45, 52)], 2] = 9
    end = np.where(t < 3, 1.5, 3.5)
    answers[:, 3], answers[:, 4] = t - (end - 1), t - end
    spots = Decider(GestureSettings(kind="stream", frames=92)).step(t, answers)
    assert [(spot.start, spot.end) for spot in spots] == [
        pytest.approx((0.5, 1.5), abs=1e-3),
        pytest.approx((2.5, 3.5), abs=1e-3),
    ]
    assert spots[0].probabilities[1] > 0.99


@pytest.mark.parametrize(
    ("shares", "ended", "events"),
    [((0.55, 0.3, 0.15), 0.95, 1), ((0.36, 0.34, 0.3), 0.95, 0), ((0.98, 0.01, 0.01), 0.7, 0)],
)
def test_an_event_needs_a_sure_gesture_and_a_likely_label(shares, ended, events):
    t = np.arange(8) * 0.08
    logits = np.log([*shares, ended / (1 - ended)])
    answers = np.c_[np.tile(logits, (8, 1)), t + 1, t]
    settings = GestureSettings(kind="stream", frames=92, threshold=0.8)
    assert len(Decider(settings).step(t, answers)) == events
