"""Judges each link from its records: ok, degraded or silent, with a reason.

A link is silent after about a second without a usable packet, or after ten packets' time if it is
slow. Its rate and loss are measured over the last few seconds since it came alive, and only while
packets arrive, so that neither its start nor its end reads as loss. Loss is the shortfall from the
site's rate or, with no such rate, what the driver counted and we did not get.
"""

from typing import Literal

import numpy as np

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE
from stirwave.events import LinkEvent
from stirwave.layout import Layout

SILENT_AFTER_S = 1.1  # with a block and the lateness bound, a dead link shows within 2 s
NO_RECORDS, ZERO_RECORDS, LOSSY = "no records", "its records are all zero", "packets are missing"
_SILENT_PACKETS, _LONGEST_PATIENCE_S = 10, 4.0
_WINDOW_BLOCKS, _JUDGED_BLOCKS = 32, 6
_LOSS_TO_DEGRADE, _LOSS_TO_RECOVER = 0.3, 0.2
_LONGEST_COUNTER_STEP = 1000  # a longer one is a driver that started again

State = Literal["ok", "degraded", "silent"]


class LinkHealth:
    """Its public arrays are [links]."""

    def __init__(self, layout: Layout) -> None:
        links = len(layout.links)
        self.layout = layout
        self.alive = np.zeros(links, bool)
        self.states: list[tuple[State, str] | None] = [None] * links
        self.rate_hz = np.zeros(links)
        self.loss = np.zeros(links)
        self.rss_mw = np.zeros(links)  # of a recent packet, like `shape`
        self.shape = np.full(links, NO_SHAPE)
        self._notes = [""] * links
        self._blocks = 0
        self._heard_at, self._born_at, self._zeros_at = np.zeros((3, links), int)  # block numbers
        self._packets = np.zeros((_WINDOW_BLOCKS, 2, links), int)  # a ring: usable, and missed
        self._counter = np.zeros(links, np.uint16)
        self._patience_s = np.full(links, SILENT_AFTER_S)
        self._is_sure = np.zeros(links, bool)

    def note(self, link: int, reason: str) -> None:
        """A fault that the records cannot show. An empty reason clears it."""
        self._notes[link] = reason

    def step(self, block: Block) -> list[LinkEvent]:
        self._blocks += 1
        usable, missed = self._packets[self._blocks % _WINDOW_BLOCKS]
        usable[:] = (block.shape != NO_SHAPE).sum(1)
        missed[:] = self._missed(block)
        heard = usable > 0
        self._heard_at[heard] = self._blocks
        is_due = self._blocks % _JUDGED_BLOCKS == 0
        if not is_due and (heard & self.alive).all():
            return []

        is_sample = block.shape[:, 0] != NO_SHAPE
        np.copyto(self.rss_mw, block.rss_mw[:, 0], where=is_sample)
        np.copyto(self.shape, block.shape[:, 0], where=is_sample)
        self._zeros_at[block.counts > usable] = self._blocks
        self._born_at[heard & ~self.alive] = self._blocks
        quiet_s = (self._blocks - self._heard_at) * BLOCK_S
        was_alive, self.alive = self.alive, (self.alive | heard) & (quiet_s < self._patience_s)
        if not (is_due or (was_alive > self.alive).any()):
            return []
        self._measure()
        events = (self._judge(link, block.end_s) for link in range(len(usable)))
        return [event for event in events if event]

    def _missed(self, block: Block) -> np.ndarray | int:
        """Gaps in the driver's counter, which tell nothing where a link picks one sender."""
        links = self.layout.links
        if all(link.rate_hz or link.sender for link in links):
            return 0
        counters = np.concatenate([self._counter[:, None], block.counter], 1)
        steps = counters[:, 1:] - counters[:, :-1]
        self._counter = counters[np.arange(len(links)), block.counts]
        is_gap = (block.shape != NO_SHAPE) & (steps > 1) & (steps <= _LONGEST_COUNTER_STEP)
        return (steps - 1).sum(1, dtype=int, where=is_gap) * [not link.sender for link in links]

    def _measure(self) -> None:
        """The blocks in which a link began or fell quiet may be part full, and are left out."""
        numbers = self._blocks - (self._blocks - np.arange(_WINDOW_BLOCKS)) % _WINDOW_BLOCKS
        is_whole = (numbers[:, None] > self._born_at) & (numbers[:, None] < self._heard_at)
        usable, missed = (self._packets * is_whole[:, None]).sum(0)
        span_s = np.maximum(is_whole.sum(0), 1) * BLOCK_S
        nominal = np.array([link.rate_hz or 0 for link in self.layout.links]) * span_s
        expected = np.where(nominal > 0, nominal, np.maximum(usable + missed, 1))
        self.rate_hz = usable / span_s * self.alive
        self.loss = np.where(self.alive, np.maximum(0, 1 - usable / expected), 1)
        # A few packets, or a few bursts of them, can fall short by chance.
        self._is_sure = expected - usable > 3 * np.sqrt(expected)
        patience_s = _SILENT_PACKETS * span_s / np.maximum(usable, 1)
        self._patience_s = patience_s.clip(SILENT_AFTER_S, _LONGEST_PATIENCE_S)

    def _judge(self, link: int, t: float) -> LinkEvent | None:
        verdict = self._verdict(link)
        if verdict is None or verdict == self.states[link]:
            return None
        self.states[link] = verdict
        return LinkEvent(
            t=t,
            link=self.layout.links[link].name,
            state=verdict[0],
            rate_hz=round(float(self.rate_hz[link]), 1),
            loss=round(float(self.loss[link]), 3),
            reason=verdict[1],
        )

    def _verdict(self, link: int) -> tuple[State, str] | None:
        note = self._notes[link]
        if not self.alive[link]:
            if self._blocks * BLOCK_S < SILENT_AFTER_S:
                return None
            zeros_at = self._zeros_at[link]
            is_zero = zeros_at > max(self._heard_at[link], self._blocks - _WINDOW_BLOCKS)
            return "silent", note or (ZERO_RECORDS if is_zero else NO_RECORDS)
        if self._heard_at[link] - self._born_at[link] < _JUDGED_BLOCKS - 2:
            return None  # too young to have a rate
        if note:
            return "degraded", note
        if self.states[link] == ("degraded", LOSSY):
            is_lossy = self.loss[link] > _LOSS_TO_RECOVER
        else:
            is_lossy = self.loss[link] > _LOSS_TO_DEGRADE and self._is_sure[link]
        return ("degraded", LOSSY) if is_lossy else ("ok", "")
