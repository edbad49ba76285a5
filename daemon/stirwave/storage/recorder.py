"""Continuous recording: everything that the pipeline is given, written on a thread of its own."""

import queue
import threading
from contextlib import suppress
from pathlib import Path

from stirwave.csi.align import Batch
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.inputs import Command, Reload, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage import journal
from stirwave.storage.baselines import baseline_to_bytes
from stirwave.storage.recording_writer import Entry, RecordingWriter

FLUSH_US = 1_000_000  # at most this much is lost to `kill -9`
RETRY_US = 60_000_000
MAX_QUEUED_FLUSHES = 30
_PARTS_PER_BUDGET = 10


class Recorder:
    """Used from the pipeline's thread, which it never blocks."""

    def __init__(
        self,
        folder: Path,
        rotate_s: float,
        budget_bytes: float,
        pipeline: Pipeline,
        baseline: Baseline | None,
    ) -> None:
        """Create it before the pipeline's first input, with the baseline that the pipeline got."""
        self._pipeline = pipeline
        self._rotate_us = rotate_s * 1e6
        self._part_limit_bytes = budget_bytes / _PARTS_PER_BUDGET
        self._writer = RecordingWriter(folder, budget_bytes - self._part_limit_bytes)
        self._queue: queue.Queue[list[Entry] | None] = queue.Queue(MAX_QUEUED_FLUSHES)
        self._pending: list[Entry] = []
        self._inputs = self._part_bytes = self._flushed_us = 0
        self._part_start_us: int | None = None
        self._is_behind = False
        self._start_part(baseline)
        self._thread = threading.Thread(target=self._write_all, name="recorder", daemon=True)
        self._thread.start()

    @property
    def problem(self) -> str:
        """Why recording has stopped, or nothing."""
        return "the disk is too slow" if self._is_behind else self._writer.problem

    def note(self, entry: Batch | Command) -> None:
        """Call after the pipeline has taken `entry`."""
        self._inputs += 1
        self._pending.append(entry)
        if isinstance(entry, Batch):
            self._part_bytes += sum(map(len, entry.records)) + 8 * len(entry.records)
        elif isinstance(entry, Tick) and entry.now_us - self._flushed_us >= FLUSH_US:
            self._flush(entry.now_us)

    def close(self) -> None:
        with suppress(queue.Full):
            if not self._is_behind:
                self._queue.put(self._pending, timeout=5)
            self._queue.put(None, timeout=5)
        self._thread.join(timeout=10)

    def _flush(self, now_us: int) -> None:
        entries, self._pending, self._flushed_us = self._pending, [], now_us
        was_behind, self._is_behind = self._is_behind, self._queue.full()
        if not (was_behind or self._is_behind):
            self._queue.put_nowait(entries)
        if self._part_start_us is None:
            self._part_start_us = now_us
        age_us = now_us - self._part_start_us
        is_due = age_us >= self._rotate_us or self._part_bytes >= self._part_limit_bytes
        # A part never has a hole: after one, writing goes on in a new part.
        if not self._is_behind and (was_behind or is_due or (self.problem and age_us >= RETRY_US)):
            self._part_start_us, self._part_bytes = now_us, 0
            self._start_part(self._pipeline.room.snapshot())

    def _start_part(self, baseline: Baseline | None) -> None:
        pipeline = self._pipeline
        setup = Reload(pipeline.layout, pipeline.models, pipeline.room.settings)
        stored = None if baseline is None else baseline_to_bytes(baseline)
        self._pending.append(journal.Start(setup, stored, self._inputs))

    def _write_all(self) -> None:
        while (entries := self._queue.get()) is not None:
            self._writer.write(entries)
        self._writer.close_part()
