"""Writes a recording's parts to the disk, and keeps all recordings within their budget."""

import errno
import itertools
import logging
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from stirwave.csi.align import Batch
from stirwave.sensing.inputs import Command, Reload
from stirwave.storage import journal
from stirwave.storage.atomic import atomic_write
from stirwave.storage.logs import pack_times, times_path
from stirwave.storage.takes import JOURNAL_FILE, recording_parts

_RUN_NAME = "%Y%m%dT%H%M%SZ"

Entry = journal.Start | Batch | Command

log = logging.getLogger(__name__)


class RecordingWriter:
    """After an error it writes nothing, and has a `problem`, until the next part starts."""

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
