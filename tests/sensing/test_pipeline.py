import functools
import itertools

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from stirwave.csi.align import LATENESS_US, Batch
from stirwave.errors import UserError
from stirwave.inference.binding import bind
from stirwave.layout import Layout
from stirwave.sensing.inputs import Reload, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.sensing.presence import PresenceSettings
from stirwave.simulator import demo_scene, grid_links, inputs
from stirwave.simulator.takes import demo_models
from stirwave.storage.models import load_model

SECONDS = 32
LAYOUT = grid_links(rate_hz=400)


@pytest.fixture(scope="module")
def models():
    return tuple(bind(load_model(path), LAYOUT, links) for path, links in demo_models(LAYOUT))


@functools.cache
def whole_links():
    """Each link's stream as one batch. Not a fixture, which Hypothesis would print."""
    items = inputs(demo_scene(LAYOUT), SECONDS, tick_s=2 * SECONDS)
    return [item for item in items if isinstance(item, Batch)]


@pytest.fixture(scope="module")
def uncut_events(models):
    pipeline = Pipeline(LAYOUT, models)
    for batch in whole_links():
        pipeline.push(batch)
    return pipeline.finish()


def deliver(pipeline, cuts):
    """Each batch arrives with its last record, or sooner than the lateness bound would pass."""
    arrivals = []
    for batch, own_cuts in zip(whole_links(), cuts, strict=True):
        due = np.flatnonzero(np.diff(batch.host_us // (LATENESS_US // 2))) + 1
        bounds = sorted({0, *due.tolist(), *own_cuts, len(batch.records)})
        arrivals += [
            Batch(batch.link, batch.records[start:stop], batch.host_us[start:stop])
            for start, stop in itertools.pairwise(bounds)
        ]
    for batch in sorted(arrivals, key=lambda batch: batch.host_us[-1]):
        pipeline.push(batch)
        yield from pipeline.apply(Tick(int(batch.host_us[-1])))
    yield from pipeline.finish()


def test_every_kind_of_event_comes_and_time_never_goes_back(uncut_events):
    assert {"presence", "location", "gesture", "link", "baseline"} <= {e.type for e in uncut_events}
    times = [event.t for event in uncut_events]
    assert times == sorted(times)


@settings(max_examples=4, phases=[Phase.generate])
@given(st.lists(st.sets(st.integers(1, 12_000), min_size=1, max_size=60), min_size=9, max_size=9))
def test_events_do_not_depend_on_how_records_are_batched(models, uncut_events, cuts):
    assert list(deliver(Pipeline(LAYOUT, models), cuts)) == uncut_events


def test_a_reload_that_changes_nothing_or_is_refused_leaves_no_trace(models, uncut_events):
    pipeline = Pipeline(LAYOUT, models)
    for batch in whole_links():
        pipeline.push(batch)
    events = pipeline.apply(Tick(18_000_000))
    events += pipeline.apply(Reload(LAYOUT, models, PresenceSettings()))
    with pytest.raises(UserError, match="without a restart"):
        pipeline.apply(Reload(Layout(links=LAYOUT.links[:2]), (), PresenceSettings()))
    with pytest.raises(UserError, match="one location model"):
        pipeline.apply(Reload(LAYOUT, models * 2, PresenceSettings()))
    assert events + pipeline.finish() == uncut_events
