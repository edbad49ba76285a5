"""Finds the CSI records in log bytes.

A log has no magic number or checksum, but a CSI record states its size three times: in its frame,
in its shape and in its matrix length. A regular expression finds the headers where all three agree,
so the next good record after damage is found at C speed and without NumPy.

A header alone proves little, since a log that was cut short and then joined to another has the
start of that log inside its last record. So a record counts if what follows vouches for it, or else
if nothing starts inside it. A frame that is followed by a header is skipped, whatever it carries.
No verdict is given before all the bytes that it depends on have come.

Here a record is always framed as in a log: a big-endian length, the code, then the body.
"""

from __future__ import annotations

import functools
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any, BinaryIO

CSI_CODE = 0xBB
FRAME_CODE = 0xC1
DRIVER_CODES = frozenset({0xC0, FRAME_CODE, 0xC3, 0xD0, 0x1C, 0xC5, 0xD1, 0xD2})
HEADER_BYTES = 23
CHUNK_BYTES = 1 << 19
_LONGEST_RECORD = 2 + 0xFFFF


def matrix_bytes(rx_antennas: int, tx_streams: int) -> int:
    return 60 * rx_antennas * tx_streams + 12


def _header_pattern(rx_antennas: int, tx_streams: int) -> bytes:
    size = matrix_bytes(rx_antennas, tx_streams)
    return b"%s.{8}%s.{6}%s" % (
        re.escape(struct.pack(">HB", size + HEADER_BYTES - 2, CSI_CODE)),
        re.escape(bytes([rx_antennas, tx_streams])),
        re.escape(struct.pack("<H", size)),
    )


_SHAPES = [(rx, tx) for rx in (3, 2, 1) for tx in (1, 2, 3)]
_HEADER = re.compile(b"|".join(_header_pattern(*shape) for shape in _SHAPES), re.DOTALL)
# A search is many times quicker where the pattern opens with one fixed byte.
_CODE = re.compile(rb"\xbb(?<=(?=%s)...)" % _HEADER.pattern, re.DOTALL)
_FRAME = re.compile(rb"(?!\0\0)[\0-\x0f].\xc1", re.DOTALL)
_LONGEST_FRAME = 2 + 0x0FFF
_SIZES = sorted({HEADER_BYTES + matrix_bytes(*shape) for shape in _SHAPES})
_SIZE_OFFSETS = (0, 1, 2, 11, 12, 19, 20)  # the header bytes that the pattern checks
_SIGHT = _SIZE_OFFSETS[-1] + 1  # the bytes that it takes to tell a header
_SHORTEST_RUN = 16  # records; fewer are quicker to match than to compare


def _vouched_pattern(rx_antennas: int, tx_streams: int) -> bytes:
    """A record that another record or a frame follows, and that no smaller record ends with."""
    size = matrix_bytes(rx_antennas, tx_streams)
    follower = rb"[\0-\2][\x11\x3d\x5d\x89\x99\xd5]\xbb|" + _FRAME.pattern
    ends_no_other = b"".join(
        b"(?<!%s.{%d})" % (_header_pattern(*other), 2 + matrix_bytes(*other))
        for other in _SHAPES
        if matrix_bytes(*other) < size
    )
    header = _header_pattern(rx_antennas, tx_streams)
    return b"%s.{%d}(?=%s)%s" % (header, 2 + size, follower, ends_no_other)


@functools.cache  # slow to compile
def _vouched() -> re.Pattern[bytes]:
    return re.compile(b"(%s)" % b"|".join(_vouched_pattern(*shape) for shape in _SHAPES), re.DOTALL)


class Repeats(Sequence[bytes]):
    """Records of one size at even steps in `data`, which an array can view without a copy."""

    def __init__(self, data: bytes, starts: range, size: int) -> None:
        self.data, self.starts, self.size = data, starts, size

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[bytes]:
        data, size = self.data, self.size
        return iter([data[start : start + size] for start in self.starts])

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Repeats(self.data, self.starts[index], self.size)
        start = self.starts[index]
        return self.data[start : start + self.size]


class Runs(Sequence[bytes]):
    """Several runs of records as one, so that each can be copied into an array whole."""

    def __init__(self, runs: list[Sequence[bytes]]) -> None:
        self.runs, self._count = runs, sum(map(len, runs))

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._records)

    def __getitem__(self, index: Any) -> Any:
        return self._records[index]

    @functools.cached_property
    def _records(self) -> list[bytes]:
        return list(chain.from_iterable(self.runs))


# Consecutive whole records, the number of frames between them, and where the last one ends.
_Run = tuple[Sequence[bytes], int, int]


def _find_repeats(data: bytes, start: int, is_last: bool) -> _Run | None:
    """The whole records from the header at `start` on, if many are spaced and shaped alike.

    Most logs repeat one shape, or one frame and one shape. Comparing columns of bytes finds how
    far that goes, at a fraction of the cost of a match a record.
    """
    size = stride = _framed_size(data, start)
    offsets = list(_SIZE_OFFSETS)
    if _FRAME.match(data, start + size):
        stride += _framed_size(data, start + size)
        offsets += range(size, size + 3)
    lengths = data[start + 1 : start + _SHORTEST_RUN * stride : stride]
    if lengths.strip(lengths[:1]):
        return None
    # The bound keeps the cost linear where much data holds many runs.
    count = len(range(start, min(len(data), start + 2 * CHUNK_BYTES), stride))
    for offset in offsets:
        column = data[start + offset : start + count * stride : stride]
        if column != column[:1] * count:
            count = min(count, len(column) - len(column.lstrip(column[:1])) + (offset >= size))
    # The header after it vouches for each but the last.
    count -= not _is_whole(data, start + (count - 1) * stride, is_last)
    for smaller in _SIZES[: _SIZES.index(size)]:
        inner = start + size - smaller
        codes = data[inner + 2 : start + count * stride : stride]
        index = codes.find(CSI_CODE)
        while index >= 0 and not _HEADER.match(data, inner + index * stride):
            index = codes.find(CSI_CODE, index + 1)
        count = count if index < 0 else index
    if not count:
        return None
    repeats = Repeats(data, range(start, start + count * stride, stride), size)
    return repeats, (count - 1) * (stride > size), start + (count - 1) * stride + size


def _find_vouched(data: bytes, start: int) -> _Run | None:
    """All the vouched records from the one at `start` on, if only single frames lie between."""
    *parts, tail = _vouched().split(data[start:])
    gaps = list(filter(None, parts[::2]))
    kinds = set(zip(map(itemgetter(slice(3)), gaps), map(len, gaps)))
    is_undamaged = all(_is_one_frame(*kind) for kind in kinds)
    return (parts[1::2], len(gaps), len(data) - len(tail)) if is_undamaged else None


def _find_header(data: bytes, start: int, stop: int) -> int | None:
    code = _CODE.search(data, start + 2, stop)
    return code.start() - 2 if code else None


def _framed_size(data: bytes, start: int = 0) -> int:
    return 2 + (data[start] << 8 | data[start + 1])


def _is_one_frame(start: bytes, size: int) -> bool:
    return _FRAME.match(start) is not None and size == _framed_size(start)


def _is_whole(data: bytes, start: int, is_last: bool) -> bool | None:
    """Whether the header at `start` opens a whole record. None if that takes more bytes."""
    if _vouched().match(data, start):
        return True
    end = start + _framed_size(data, start)
    horizon = end + _LONGEST_FRAME + _SIGHT
    following = _find_header(data, start + 1, horizon)
    if not is_last and len(data) < (horizon if following is None else end + _SIGHT):
        return None
    stop = len(data) if following is None else following
    if stop <= end or stop == end + _framed_size(data[end : end + 2] + b"\0"):
        return stop >= end
    # A joined log may open with a frame, which then ends at that log's first header.
    code = data.find(FRAME_CODE, start + HEADER_BYTES, end + 2)
    while code >= 0 and not _is_one_frame(data[code - 2 : code + 1], stop - code + 2):
        code = data.find(FRAME_CODE, code + 1, end + 2)
    return code < 0


@dataclass
class Framer:
    """Splits a stream of log bytes, fed in any pieces, into CSI records, and counts the rest."""

    other_records: Counter[int] = field(default_factory=Counter)
    damaged_bytes: int = 0
    damaged_places: int = 0
    first_damage_offset: int | None = None
    cut_off_bytes: int = 0
    _pending: bytes = b""
    _offset: int = 0
    _inside_damage: bool = False

    def feed(self, data: bytes) -> list[bytes]:
        """The records that are certain with `data`. The last one waits for what follows it."""
        return list(self.split(data, is_last=False))

    def finish(self) -> list[bytes]:
        return list(self.split(b"", is_last=True))

    def read(self, log: BinaryIO) -> Iterator[Sequence[bytes]]:
        """All the records of a buffered file, in non-empty pieces of bounded size."""
        is_last = False
        while not is_last:
            data = log.read(CHUNK_BYTES)
            if records := self.split(data, is_last := len(data) < CHUNK_BYTES):
                yield records

    def split(self, data: bytes, is_last: bool) -> Sequence[bytes]:
        """Judges header after header, and takes whole runs of records where it can."""
        data, self._pending = self._pending + data, b""
        runs = []
        may_be_undamaged = True
        position = 0  # all before it is counted
        search_from = frames_end = self._pass_frames(data, position, is_last)
        while (start := _find_header(data, search_from, len(data))) is not None:
            if not (is_last or self._sees_past_frame(data, frames_end)):
                break
            run = _find_repeats(data, start, is_last)
            if run is None and may_be_undamaged and _vouched().match(data, start):
                run, may_be_undamaged = _find_vouched(data, start), False
            if run is None:
                if (is_whole := _is_whole(data, start, is_last)) is None:
                    break
                if not is_whole:
                    search_from = start + 1
                    continue
                end = start + _framed_size(data, start)
                run = [data[start:end]], 0, end
            if start > position and (rest := self._skip_other_records(data[position:start])):
                self._count_damage(len(rest))
            records, frames, position = run
            runs.append(records)
            if frames:
                self.other_records[FRAME_CODE] += frames
            self._offset += position - start
            self._inside_damage = False
            search_from = frames_end = self._pass_frames(data, position, is_last)
        if position < len(data):
            self._skip_other_records(data[position:frames_end])
            if is_last:
                self._count_ending(data[frames_end:])
            else:
                self._pending = self._shorten(data[frames_end:])
        return runs[0] if len(runs) == 1 else Runs(runs)

    def _pass_frames(self, data: bytes, position: int, is_last: bool) -> int:
        """Where the frames end that end at a header, at a frame or with the log."""
        while not self._inside_damage and _FRAME.match(data, position):
            end = position + _framed_size(data, position)
            is_followed = _HEADER.match(data, end) or _FRAME.match(data, end)
            if not (is_followed or (is_last and end == len(data))):
                break
            position = end
        return position

    def _sees_past_frame(self, data: bytes, position: int) -> bool:
        if self._inside_damage or not _FRAME.match(data, position):
            return True
        return position + _framed_size(data, position) + _SIGHT <= len(data)

    def _count_ending(self, tail: bytes) -> None:
        """A record that the log's end cut off is not damage."""
        rest = self._skip_other_records(tail)
        is_cut_off = len(rest) < 3 or (
            rest[2] in {CSI_CODE, *DRIVER_CODES} and len(rest) < _framed_size(rest)
        )
        if is_cut_off and not self._inside_damage:
            self.cut_off_bytes = len(rest)
        else:
            self._count_damage(len(rest))

    def _skip_other_records(self, gap: bytes) -> bytes:
        """Counts the records at the start of `gap`, and returns the bytes after them."""
        position = 0
        while not self._inside_damage and position + 3 <= len(gap):
            end = position + _framed_size(gap, position)
            code = gap[position + 2]
            # Any noise has a length and a code, so an unknown code must at least fill the gap.
            known = code in DRIVER_CODES or (code != CSI_CODE and end == len(gap))
            if not known or not position + 2 < end <= len(gap):
                break
            self.other_records[code] += 1
            position = end
        self._offset += position
        return gap[position:]

    def _shorten(self, tail: bytes) -> bytes:
        """Keeps memory bounded in a long stretch without CSI."""
        rest = self._skip_other_records(tail) if len(tail) > _LONGEST_RECORD else tail
        if len(rest) <= _LONGEST_RECORD:
            return rest
        undecided = _SIZES[-1] + _LONGEST_FRAME + _SIGHT
        self._count_damage(len(rest) - undecided)
        return rest[-undecided:]

    def _count_damage(self, size: int) -> None:
        if self.first_damage_offset is None:
            self.first_damage_offset = self._offset
        self.damaged_places += not self._inside_damage
        self._inside_damage = True
        self.damaged_bytes += size
        self._offset += size


def split_records(data: bytes) -> list[bytes]:
    """The CSI records in bytes that hold whole records, such as a short log."""
    return list(Framer().split(data, is_last=True))
