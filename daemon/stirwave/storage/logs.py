"""Reads and writes the CSI Tool's logs, with host times in a `.datstp` file beside them."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from stirwave.csi.clock import US_PER_S
from stirwave.csi.records import stack_records, stamps
from stirwave.errors import UserError
from stirwave_collector.framing import CHUNK_BYTES, HEADER_BYTES, Framer, matrix_bytes

TIMES_SUFFIX = ".datstp"
_TIME_BYTES = 8
_CLOCK_SAMPLE = 20
_STEP_BACK_US = US_PER_S
_SMALLEST_RECORD_BYTES = HEADER_BYTES + matrix_bytes(1, 1)
_SEARCH_BYTES = 16 << 20  # of noise, before a file is given up

log = logging.getLogger(__name__)


def log_stem(path: Path) -> str:
    """The name without its extension. The number in `csi.1` is not one."""
    return path.name if path.suffix[1:].isdecimal() else path.stem


def times_path(path: Path) -> Path:
    return path.with_name(log_stem(path) + TIMES_SUFFIX)


def has_host_times(path: Path) -> bool:
    return first_host_time_s(path) is not None


def pack_times(host_us: np.ndarray) -> bytes:
    return np.stack(np.divmod(host_us, US_PER_S), 1).astype("<u4").tobytes()


def first_host_time_s(path: Path) -> float | None:
    """None where there is no `.datstp`, or one that is empty or blank."""
    if not times_path(path).is_file():
        return None
    with times_path(path).open("rb") as times:
        host_us = read_times(times, _CLOCK_SAMPLE)
    return int(host_us[0]) / US_PER_S if host_us.any() else None


def first_records(path: Path) -> list[bytes]:
    """Some records from the start of a file; none if it is not a log. Names do not count."""
    framer = Framer()
    with path.open("rb") as file:
        while (data := file.read(CHUNK_BYTES // 16)) and framer.damaged_bytes < _SEARCH_BYTES:
            if records := framer.feed(data):
                return records
    return framer.finish()


def not_a_log(path: Path) -> UserError:
    if path.stat().st_size == 0:
        return UserError(f"{path} is empty; `stirwave-collector doctor` says why no CSI arrives")
    if path.suffix.lower() in (".7z", ".bz2", ".gz", ".rar", ".tgz", ".xz", ".zip", ".zst"):
        return UserError(f"{path} is compressed; unpack it first")
    return UserError(
        f"{path} holds no Intel 5300 CSI Tool records"
        " (Atheros, Nexmon, ESP32 and PicoScenes files have other formats)"
    )


def has_dead_clock(rows: np.ndarray) -> bool:
    first = stamps(rows)[:_CLOCK_SAMPLE].tolist()
    return len(first) > 1 and len(set(first)) == 1


def read_batches(
    path: Path, with_times: bool, framer: Framer | None = None
) -> Iterator[tuple[Sequence[bytes], np.ndarray | None]]:
    """A log's records and host times, in bounded pieces. With no `framer`, damage is logged."""
    logs_damage, framer = framer is None, framer or Framer()
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        times = _HostTimes(stack.enter_context(times_path(path).open("rb"))) if with_times else None
        for records in framer.read(file):
            may_have_lost_one = framer.damaged_bytes >= _SMALLEST_RECORD_BYTES
            yield records, times.of(records, may_have_lost_one) if times else None
    if logs_damage and framer.damaged_bytes:
        log.warning(
            "%s: skipped %d damaged bytes, the first at offset %d",
            *(path, framer.damaged_bytes, framer.first_damage_offset),
        )


def read_times(file: BinaryIO, count: int) -> np.ndarray:
    """The next `count` host times as they were stored, or as many as are left."""
    content = file.read(_TIME_BYTES * count)
    pairs = np.frombuffer(content, "<u4", len(content) // _TIME_BYTES * 2).astype(np.int64)
    return pairs[::2] * US_PER_S + pairs[1::2]


class _HostTimes:
    """Mends a `.datstp`: the card's clock carries on wherever the stored times cannot.

    They end early if their writer was killed, no longer pair up with the records after damage, and
    go back where the host's clock was set or logs were joined out of order.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._last_us = self._last_stored_us = int(read_times(file, 1)[0])
        self._last_record: bytes | None = None
        file.seek(0)

    def of(self, records: Sequence[bytes], is_damaged: bool) -> np.ndarray:
        stored_us = read_times(self._file, 0 if is_damaged else len(records))
        steps_us = np.full(len(records), -_STEP_BACK_US)
        steps_us[: len(stored_us)] = np.diff(stored_us, prepend=self._last_stored_us)
        if (unusable := steps_us <= -_STEP_BACK_US).any():
            rows = stack_records([self._last_record or records[0], *records])
            card_steps_us = np.diff(stamps(rows)).astype(np.int32).clip(0)
            steps_us[unusable] = card_steps_us[unusable]
        host_us = self._last_us + steps_us.cumsum()
        self._last_us, self._last_record = int(host_us[-1]), records[-1]
        if len(stored_us):
            self._last_stored_us = int(stored_us[-1])
        return host_us
