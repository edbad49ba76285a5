"""Reads and writes the CSI Tool's logs, with host times in a `.datstp` file beside them."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from stirwave.csi.clock import US_PER_S
from stirwave.csi.records import headers, stack_records
from stirwave.errors import UserError
from stirwave_collector.framing import CHUNK_BYTES, Framer

TIMES_SUFFIX = ".datstp"
_TIME_BYTES = 8
_CLOCK_SAMPLE = 20
_SEARCH_BYTES = 16 << 20  # of noise, before a file is given up

log = logging.getLogger(__name__)


def times_path(path: Path) -> Path:
    return path.with_suffix(TIMES_SUFFIX)


def has_host_times(path: Path) -> bool:
    return times_path(path).is_file() and times_path(path).stat().st_size >= _TIME_BYTES


def pack_times(host_us: np.ndarray) -> bytes:
    return np.stack(np.divmod(host_us, US_PER_S), 1).astype("<u4").tobytes()


def unpack_times(content: bytes) -> np.ndarray:
    pairs = np.frombuffer(content, "<u4", len(content) // _TIME_BYTES * 2).astype(np.int64)
    return pairs[::2] * US_PER_S + pairs[1::2]


def first_host_time_s(path: Path) -> float | None:
    if not has_host_times(path):
        return None
    with times_path(path).open("rb") as times:
        return int(unpack_times(times.read(_TIME_BYTES))[0]) / US_PER_S


def first_records(path: Path) -> list[bytes]:
    """Some records from the start of a file; none if it is not a log. Names do not count."""
    framer = Framer()
    with path.open("rb") as file:
        while (data := file.read(CHUNK_BYTES // 8)) and framer.damaged_bytes < _SEARCH_BYTES:
            if records := framer.feed(data):
                return records
    return framer.finish()


def not_a_log(path: Path) -> UserError:
    if path.stat().st_size == 0:
        return UserError(f"{path} is empty; `stirwave-collector doctor` says why no CSI arrives")
    return UserError(
        f"{path} holds no Intel 5300 CSI Tool records"
        " (Atheros, Nexmon, ESP32 and PicoScenes files have other formats)"
    )


def has_dead_clock(records: list[bytes]) -> bool:
    stamps = headers(stack_records(records[:_CLOCK_SAMPLE]))["timestamp_us"]
    return len(stamps) > 1 and bool((stamps == stamps[0]).all())


def read_batches(
    path: Path, with_times: bool, framer: Framer | None = None
) -> Iterator[tuple[list[bytes], np.ndarray | None]]:
    """A log's records and host times, in bounded pieces. With no `framer`, damage is logged."""
    own_framer = Framer()
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        times = stack.enter_context(times_path(path).open("rb")) if with_times else None
        last = (b"", 0)
        for records in (framer or own_framer).read(file):
            if times is None:
                yield records, None
                continue
            host_us = unpack_times(times.read(_TIME_BYTES * len(records)))
            if len(host_us) < len(records):
                host_us = _extend_times(host_us, records, *last)
            last = (records[-1], int(host_us[-1]))
            yield records, host_us
    if own_framer.damaged_bytes:
        log.warning(
            "%s: skipped %d damaged bytes, the first at offset %d",
            *(path, own_framer.damaged_bytes, own_framer.first_damage_offset),
        )


def _extend_times(
    host_us: np.ndarray, records: list[bytes], last_record: bytes, last_us: int
) -> np.ndarray:
    """A writer that was killed leaves fewer times than records. The card's clock gives the rest."""
    stamps = headers(stack_records([last_record, *records]))["timestamp_us"]
    steps_us = np.diff(stamps).astype(np.int32).clip(0)[len(host_us) :]
    known_us = host_us[-1] if len(host_us) else last_us
    return np.concatenate([host_us, known_us + steps_us.cumsum(dtype=np.int64)])
