"""Continuous recording: everything that the pipeline is given, written on a thread of its own."""

import errno
import itertools
import logging
import queue
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from stirwave.csi.align import Batch
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.inputs import Command, Reload, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage import journal
from stirwave.storage.atomic import atomic_write
from stirwave.storage.baselines import baseline_to_bytes
from stirwave.storage.logs import pack_times, times_path
from stirwave.storage.takes import JOURNAL_FILE, recording_parts

FLUSH_US = 1_000_000  # at most this much is lost to `kill -9`
RETRY_US = 60_000_000
MAX_QUEUED_FLUSHES = 30
_PARTS_PER_BUDGET = 10
_RUN_NAME = "%Y%m%dT%H%M%SZ"

Entry = journal.Start | Batch | Command

log = logging.getLogger(__name__)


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
        self._writer = _Writer(folder, budget_bytes - self._part_limit_bytes)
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


class _Writer:
    def __init__(self, folder: Path, budget_bytes: float) -> None:
        self.problem = ""
        self._folder = folder
        self._budget_bytes = budget_bytes
        self._run: Path | None = None
        self._part_numbers = itertools.count(1)
        self._open_files = ExitStack()
        self._logs: list[tuple[BinaryIO, BinaryIO]] = []
        self._journal: BinaryIO | None = None

    def write(self, entries: list[Entry]) -> None:
        try:
            if entries and isinstance(entries[0], journal.Start):
                self._open_part(entries[0])
            if self._journal:
                inputs = [entry for entry in entries if not isinstance(entry, journal.Start)]
                self._append(inputs, self._journal)
                self.problem = ""
        except OSError as error:
            problem = "the disk is full" if error.errno == errno.ENOSPC else str(error)
            if not self.problem:
                log.error("recording has stopped: %s. Sensing goes on", problem)
            self.problem = problem
            self.close_part()

    def close_part(self) -> None:
        self._journal = None
        with suppress(OSError):  # closing flushes again, and fails as the write did
            self._open_files.close()

    def _append(self, inputs: list[Batch | Command], journal_file: BinaryIO) -> None:
        for entry in inputs:
            if isinstance(entry, Batch) and entry.host_us is not None:
                records, times = self._logs[entry.link]
                records.write(b"".join(entry.records))
                times.write(pack_times(entry.host_us))
            elif isinstance(entry, Reload):
                self._store_models(entry)
        # The journal goes last, so that it never names a record that is not in its log.
        for file in itertools.chain.from_iterable(self._logs):
            file.flush()
        journal_file.write(b"".join(map(journal.pack_entry, inputs)))
        journal_file.flush()

    def _open_part(self, start: journal.Start) -> None:
        self.close_part()
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _keep_to_budget(self._folder, self._budget_bytes, self._run)
        self._store_models(start.setup)
        part = self._run_folder() / f"{next(self._part_numbers):06}"
        atomic_write(part / JOURNAL_FILE, journal.pack_start(start))

        def append_to(path: Path) -> BinaryIO:
            return self._open_files.enter_context(path.open("ab"))

        paths = [part / journal.log_name(name) for name in start.setup.layout.link_names]
        self._logs = [(append_to(path), append_to(times_path(path))) for path in paths]
        self._journal = append_to(part / JOURNAL_FILE)

    def _run_folder(self) -> Path:
        second = int(time.time())
        while self._run is None:
            with suppress(FileExistsError):
                run = self._folder / time.strftime(_RUN_NAME, time.gmtime(second))
                run.mkdir()
                self._run = run
            second += 1
        return self._run

    def _store_models(self, setup: Reload) -> None:
        for bound in setup.models:
            path = self._run_folder() / journal.MODELS_FOLDER / journal.model_name(bound.model)
            if not path.exists():
                atomic_write(path, bound.model.content)


def _keep_to_budget(folder: Path, budget_bytes: float, current_run: Path | None) -> None:
    """Deletes the oldest parts. A recording that the user has renamed is never touched."""
    runs = sorted(folder.glob(f"{'[0-9]' * 8}T{'[0-9]' * 6}Z"), key=lambda r: (r == current_run, r))
    excess = sum(map(_size_bytes, runs)) - budget_bytes
    for run in runs:
        models = [] if run == current_run else [run / journal.MODELS_FOLDER]
        for piece in [*recording_parts(run), *models]:
            if excess <= 0:
                return
            excess -= _size_bytes(piece)
            shutil.rmtree(piece, ignore_errors=True)
        if run != current_run:
            with suppress(OSError):  # the user keeps something else in it
                run.rmdir()


def _size_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
