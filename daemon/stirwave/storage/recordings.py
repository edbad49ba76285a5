"""Plays a recording into the pipeline exactly as the daemon fed it."""

import itertools
import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from stirwave.csi.align import Aligner, Batch
from stirwave.errors import UserError
from stirwave.sensing.inputs import Command, Finish
from stirwave.storage.journal import Arrival, Start, log_name, read_journal
from stirwave.storage.logs import read_times, times_path
from stirwave.storage.playback import OnBytes
from stirwave.storage.takes import JOURNAL_FILE
from stirwave_collector.framing import Framer

log = logging.getLogger(__name__)


def starting_state(part: Path) -> Start:
    start = next(read_journal(part), None)
    if not isinstance(start, Start):
        raise UserError(
            f"{part / JOURNAL_FILE} is empty; without it, the logs beside it still replay"
        )
    return start


def feed_recording(
    parts: list[Path], aligner: Aligner, on_bytes: OnBytes | None = None
) -> Iterator[Command]:
    """Adds each batch to `aligner`, and yields each command, in their original order."""
    inputs = 0
    entry = None
    for part in parts:
        logs: list[_LogCursor] = []
        for entry in read_journal(part):
            if isinstance(entry, Start):
                if entry.inputs_before != inputs:
                    log.warning(
                        "what came before %s is missing, so events may differ from the live ones",
                        part,
                    )
                inputs = entry.inputs_before
                logs = [_LogCursor(part / log_name(name)) for name in entry.setup.layout.link_names]
                continue
            if isinstance(entry, Arrival):
                records, host_us = logs[entry.link].take(entry.records)
                aligner.add(Batch(entry.link, records, host_us))
                if on_bytes:
                    on_bytes(sum(map(len, records)))
                if len(records) < entry.records:
                    log.warning("%s ends before its journal does", logs[entry.link].path)
                    break
            else:
                yield entry
            inputs += 1
    if not isinstance(entry, Finish):
        yield Finish()


class _LogCursor:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._timed_records = itertools.chain.from_iterable(self._pieces())

    def _pieces(self) -> Iterator[Iterator[tuple[bytes, int]]]:
        """The times are not mended: they are those that the daemon gave the pipeline."""
        with self.path.open("rb") as file, times_path(self.path).open("rb") as times:
            for records in Framer().read(file):
                yield zip(records, read_times(times, len(records)).tolist(), strict=False)

    def take(self, count: int) -> tuple[list[bytes], np.ndarray]:
        pairs = list(itertools.islice(self._timed_records, count))
        records, host_us = zip(*pairs, strict=True) if pairs else ((), ())
        return list(records), np.array(host_us, np.int64)
