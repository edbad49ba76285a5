"""Judges each link from its records: ok, degraded or silent, with a reason."""

from typing import Literal

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.events import LinkEvent
from stirwave.layout import Layout

SILENT_AFTER_S = 1.25  # with the lateness bound and a block, a dead link shows within 2 s
_WINDOW_BLOCKS = 25
_LOSS_TO_DEGRADE, _LOSS_TO_RECOVER = 0.3, 0.2

State = Literal["ok", "degraded", "silent"]


class LinkHealth:
    def __init__(self, layout: Layout) -> None:
        links = len(layout.links)
        self.layout = layout
        self.alive = np.zeros(links, bool)
        self.states: list[tuple[State, str] | None] = [None] * links
        self._notes = [""] * links
        self._quiet_s = np.zeros(links)
        self._usable = np.zeros((_WINDOW_BLOCKS, links), int)
        self._blocks = 0

    def note(self, link: int, reason: str) -> None:
        self._notes[link] = reason

    def step(self, block: Block) -> list[LinkEvent]:
        usable = np.count_nonzero(block.shape != NO_SHAPE, axis=1)
        self._usable[self._blocks % _WINDOW_BLOCKS] = usable
        self._blocks += 1
        self._quiet_s = np.where(usable, 0, self._quiet_s + BLOCK_S)
        alive = (self.alive | (usable > 0)) & (self._quiet_s < SILENT_AFTER_S)
        changed = (alive != self.alive).any()
        self.alive = alive
        if self._blocks < 8 or not (changed or self._blocks % 8 == 0):
            return []
        rates_hz = self._usable.sum(0) / (min(self._blocks, _WINDOW_BLOCKS) * BLOCK_S)
        events = (self._judge(link, rate, block) for link, rate in enumerate(rates_hz.tolist()))
        return [event for event in events if event]

    def _judge(self, index: int, rate_hz: float, block: Block) -> LinkEvent | None:
        link, before = self.layout.links[index], self.states[index]
        loss = max(0.0, 1 - rate_hz / link.rate_hz) if link.rate_hz else 0.0
        was_degraded = before is not None and before[0] == "degraded"
        verdict: tuple[State, str] = ("ok", "")
        if not self.alive[index]:
            verdict = (
                "silent",
                "its records are all zero" if block.counts[index] else "no records",
            )
        elif self._notes[index]:
            verdict = ("degraded", self._notes[index])
        elif loss > (_LOSS_TO_RECOVER if was_degraded else _LOSS_TO_DEGRADE):
            verdict = ("degraded", "fewer packets than the site's rate")
        if verdict == before:
            return None
        self.states[index] = verdict
        return LinkEvent(
            t=block.end_s,
            link=link.name,
            state=verdict[0],
            rate_hz=round(rate_hz, 1),
            loss=round(loss, 3),
            reason=verdict[1],
        )
