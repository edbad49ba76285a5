"""Rejects a bad take while the person is still there to make it again."""

import numpy as np

from stirwave.csi.align import Batch
from stirwave.csi.clock import US_PER_S
from stirwave.events import PresenceEvent
from stirwave.ingest.capture import Captured
from stirwave.layout import Layout, Link
from stirwave.prompting.plan import EMPTY, Prompt
from stirwave.sensing.health import SILENT_AFTER_S
from stirwave.sensing.pipeline import Pipeline
from stirwave.sensing.presence import PresenceSettings

MAX_LOSS = 0.3
# A hand stirs the channel less than the walker that presence is set for.
_HAND_SENSITIVITY = 2.0


def find_fault(captured: Captured, layout: Layout, prompt: Prompt, seconds: float) -> str | None:
    for link in layout.links:
        if fault := _link_fault(link, captured[link.name][1], seconds):
            return fault
    if prompt.needs_motion and not _shows_motion(captured, layout, _HAND_SENSITIVITY):
        return "no motion was seen"
    if prompt.activity == EMPTY and _shows_motion(captured, layout, 1.0):
        return "something moved in the room"
    return None


def _link_fault(link: Link, host_us: np.ndarray, seconds: float) -> str | None:
    if len(host_us) < 2:
        return f"{link.name} is dead"
    intervals_s = np.diff(host_us) / US_PER_S
    longest_s = max(intervals_s.max(), seconds - intervals_s.sum())
    if longest_s > SILENT_AFTER_S:
        return f"{link.name} was silent for {longest_s:.1f} s"
    loss = 1 - len(host_us) / (link.rate_hz * seconds) if link.rate_hz else 0
    return f"{link.name} lost {loss:.0%} of its packets" if loss > MAX_LOSS else None


def _shows_motion(captured: Captured, layout: Layout, sensitivity: float) -> bool:
    pipeline = Pipeline(
        Layout(links=layout.links), presence=PresenceSettings(sensitivity=sensitivity)
    )
    for index, name in enumerate(layout.link_names):
        pipeline.push(Batch(index, *captured[name]))
    return any(isinstance(event, PresenceEvent) and event.motion for event in pipeline.finish())
