"""Presence and the ambient baseline of one room."""

import numpy as np

from stirwave.csi.block import Block
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT
from stirwave.events import BaselineEvent, Event, Occupancy, PresenceEvent
from stirwave.features.rows import ROW_VALUES, Rows, to_db
from stirwave.layout import Layout
from stirwave.sensing.baseline import Ambient, Baseline
from stirwave.sensing.presence import PresenceSettings


class Room:
    def __init__(
        self,
        layout: Layout,
        settings: PresenceSettings,
        baseline: Baseline | None = None,
        trust_baseline: bool = False,
    ) -> None:
        self.settings = settings
        self.state: Occupancy = "unknown"
        self.motion = False
        self.score = 0.0
        self._names = layout.link_names
        self._links = np.arange(len(self._names))[:, None]
        self._ambient = np.zeros((len(self._names), SHAPE_COUNT, ROW_VALUES), np.float32)
        for ambient in baseline.ambients if baseline else ():
            if ambient.link in self._names:
                self._ambient[self._names.index(ambient.link), ambient.shape] = ambient.amplitude
        self._rows: list[Rows] = []
        self._moved_s: float | None = None
        self._since_s: float | None = None

    def step(self, block: Block, rows: Rows, alive: np.ndarray) -> list[Event]:
        t = block.end_s
        self._rows.append(rows)
        if len(self._rows) < 19:
            return []
        amplitude = np.concatenate([r.amplitude for r in self._rows], 1)
        shapes = np.concatenate([r.shape for r in self._rows], 1)
        self._rows = []
        events: list[Event] = []
        scores, means = [0.0], {}
        for link in np.flatnonzero(alive):
            votes = np.bincount(shapes[link], minlength=2)
            votes[NO_SHAPE] = 0
            if votes.max() > 5:
                x = amplitude[link, shapes[link] == votes.argmax()]
                means[link, votes.argmax()] = x.mean(0)
                x = x / x.mean(1, keepdims=True)
                x -= x.mean(0)
                scores.append(float((x[1:] * x[:-1]).sum() / ((x * x).sum() + 1e-9)) / 0.4)
        self.score = max(scores)
        motion = self.score > 1
        self._since_s = self._since_s or t
        if motion:
            self._moved_s = t
        elif means and not self._ambient.any():
            for key, mean in means.items():
                self._ambient[key] = mean
            events.append(BaselineEvent(t=t, state="provisional", progress=1, reason="quiet"))
        state: Occupancy = "vacant" if means and t - self._since_s > 17 else "unknown"
        if self._moved_s is not None and t - self._moved_s < self.settings.vacant_after_s:
            state = "occupied"
        if (state, motion) != (self.state, self.motion):
            self.state, self.motion = state, motion
            reason = "motion" if state == "occupied" else "no motion"
            events.append(PresenceEvent(t=t, state=state, motion=motion, reason=reason))
        return events

    def interrupt(self, t: float) -> list[Event]:
        self._rows = []
        return []

    def calibrate(self, t: float) -> list[Event]:
        self._ambient[:] = 0
        return [BaselineEvent(t=t, state="learning", progress=0, reason="calibration requested")]

    def ambient_db(self, shape: np.ndarray) -> np.ndarray:
        """float32 [links, rows, 90] for rows of `shape` [links, rows]; NaN where there is none."""
        return to_db(self._ambient[self._links, shape])

    def snapshot(self) -> Baseline | None:
        known = zip(*np.nonzero(self._ambient.any(2)), strict=True)
        ambients = [Ambient(self._names[i], int(s), self._ambient[i, s].copy()) for i, s in known]
        return Baseline(tuple(ambients)) if ambients else None
