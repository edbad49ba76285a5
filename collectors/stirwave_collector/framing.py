"""Finds the CSI records in log bytes.

A log has no magic number or checksum, but a CSI record states its size three times: in its frame,
in its shape and in its matrix length. One regular expression finds the headers where all three
agree, so the next good record after damage is found at C speed and without NumPy. What lies between
two CSI records is either a chain of the driver's other records, or damage.

Here a record is always framed as in a log: a big-endian length, the code, then the body.
"""

from __future__ import annotations

import functools
import re
import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any, BinaryIO

CSI_CODE = 0xBB
_FRAME_CODE = 0xC1
DRIVER_CODES = frozenset({0xC0, _FRAME_CODE, 0xC3, 0xD0, 0x1C, 0xC5, 0xD1, 0xD2})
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
_FRAME = re.compile(rb"[\0-\x0f].\xc1", re.DOTALL)
_SIZES = sorted({HEADER_BYTES + matrix_bytes(*shape) for shape in _SHAPES})
_SIZE_OFFSETS = (0, 1, 2, 11, 12, 19, 20)  # the header bytes that the pattern checks


@functools.cache  # slow to compile, and a log of one shape never needs it
def _record_pattern(more_may_come: bool) -> re.Pattern[bytes]:
    next_record = rb"[\0-\2][\x11\x3d\x5d\x89\x99\xd5]\xbb|" + _FRAME.pattern
    sizes = {shape: 2 + matrix_bytes(*shape) for shape in _SHAPES}
    records = []
    for shape, size in sizes.items():
        # A log that was cut short and then joined to another has a header inside its last record.
        # Looking for one at every byte is slow. Where a record follows, a record inside would have
        # to end exactly here.
        ends_no_other = b"".join(
            b"(?<!%s.{%d})" % (_header_pattern(*other), smaller)
            for other, smaller in sizes.items()
            if smaller < size
        )
        quick = b".{%d}(?=%s)%s" % (size, next_record, ends_no_other)
        no_header = b"(?!%s)." % _HEADER.pattern
        slow = b"(?<=%s)(?:%s){%d}" % (no_header, no_header, size)
        # Near the end of a piece nothing is certain yet, so the header takes all that is left.
        undecided = b"(?!.{%d}).*|" % (size + HEADER_BYTES) if more_may_come else b""
        records.append(b"%s(?:%s%s|%s)" % (_header_pattern(*shape), undecided, quick, slow))
    return re.compile(b"(%s)" % b"|".join(records), re.DOTALL)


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
        return self.data[self.starts[index] : self.starts[index] + self.size]


def _leading_repeats(data: bytes, is_last: bool) -> Repeats | None:
    """The opening records that are spaced and shaped alike, as the record pattern would find them.

    Most logs repeat one shape, or one frame and one shape. Comparing columns of bytes finds how
    far that goes, at a fraction of the cost of a match a record.
    """
    if not (first := _HEADER.search(data)):
        return None
    start = first.start()
    size = stride = _framed_size(data, start)
    offsets = list(_SIZE_OFFSETS)
    if _FRAME.match(data, start + size):
        stride += _framed_size(data, start + size)
        if stride < size + 3 or _HEADER.search(data, start + size, start + stride + 20):
            return None
        offsets += range(size, size + 3)
    ends = []
    for offset in offsets:
        column = data[start + offset :: stride]
        ends.append(len(column) - len(column.lstrip(column[:1])) + (offset >= size))
    count = min(ends)
    last = start + (count - 1) * stride
    # A record is vouched for by the header after it, or by the end of the data.
    count -= not is_last or last + size != len(data) or bool(_HEADER.search(data, last + 1))
    for smaller in _SIZES[: _SIZES.index(size)]:
        inner = start + size - smaller
        codes = data[inner + 2 : start + count * stride : stride]
        index = codes.find(CSI_CODE)
        while index >= 0 and not _HEADER.match(data, inner + index * stride):
            index = codes.find(CSI_CODE, index + 1)
        count = count if index < 0 else index
    return Repeats(data, range(start, start + count * stride, stride), size)


def _framed_size(data: bytes, start: int = 0) -> int:
    return 2 + (data[start] << 8 | data[start + 1])


def _is_one_record(start: bytes, size: int) -> bool:
    return size >= 3 and size == _framed_size(start) and start[2] != CSI_CODE


def _runs_into_a_frame(record: bytes, gap: bytes) -> bool:
    """Whether `record` was cut off, and ends in the opening frame of a log joined to it."""
    gap = _HEADER.split(gap, 1)[0]  # the frame ends at a header, whole record or not
    if not gap or _is_one_record(gap[:3], len(gap)):
        return False
    both = record + gap[:2]
    code = both.find(_FRAME_CODE, HEADER_BYTES)
    while code >= 0 and not _is_one_record(both[code - 2 :], len(record) + len(gap) - code + 2):
        code = both.find(_FRAME_CODE, code + 1)
    return code >= 0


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
        """The records that `data` completes, but for the last, which what follows may discredit."""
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
        data, self._pending = self._pending + data, b""
        if CSI_CODE not in data:  # far quicker than a search, as through a file of zeros
            self._keep(b"", data, is_last)
            return []
        records: list[bytes] = []
        if repeats := _leading_repeats(data, is_last):
            data = self._accept_repeats(repeats)
            if len(data) < (1 if is_last else repeats.starts.step + _SIZE_OFFSETS[-1] + 1):
                self._pending = data
                return repeats
            records += repeats
        *parts, tail = _record_pattern(not is_last).split(data)
        held = parts.pop() if parts and not is_last and len(tail) <= _LONGEST_RECORD else b""
        while parts and not held and _runs_into_a_frame(parts[-1], tail):
            tail = parts.pop(-2) + parts.pop() + tail
        records += self._accept(parts)
        self._keep(held, tail, is_last)
        return records

    def _keep(self, held: bytes, tail: bytes, is_last: bool) -> None:
        """At the log's end nothing is kept, and a record that the end cut off is not damage."""
        if not is_last:
            self._pending = held + (self._shorten(tail) if len(tail) > _LONGEST_RECORD else tail)
            return
        rest = self._skip_other_records(tail)
        is_cut_off = len(rest) < 3 or (
            rest[2] in {CSI_CODE, *DRIVER_CODES} and len(rest) < _framed_size(rest)
        )
        if is_cut_off and not self._inside_damage:
            self.cut_off_bytes = len(rest)
        else:
            self._count_damage(len(rest))

    def _accept_repeats(self, repeats: Repeats) -> bytes:
        """Counts what lies before and between them, and returns the bytes after."""
        data, starts = repeats.data, repeats.starts
        if starts.start or self._inside_damage:
            self._accept([data[: starts.start], b""])
        self._offset += starts.stop - starts.start
        if starts.step > repeats.size:
            self.other_records[_FRAME_CODE] += len(starts) - (starts.stop > len(data))
        return data[starts.stop :]

    def _accept(self, parts: list[bytes]) -> list[bytes]:
        """`parts` alternates between what lies before a record, and the record."""
        gaps, records = parts[::2], parts[1::2]
        others = list(filter(None, gaps))
        kinds = Counter(zip(map(itemgetter(slice(3)), others), map(len, others)))
        if not self._inside_damage and all(_is_one_record(*kind) for kind in kinds):
            for (start, _), count in kinds.items():
                self.other_records[start[2]] += count
            self._offset += sum(map(len, parts))
            return records
        for index, is_cut in reversed(list(enumerate(map(_runs_into_a_frame, records, gaps[1:])))):
            if is_cut:
                gaps[index] += records.pop(index) + gaps.pop(index + 1)
        for gap, record in zip(gaps, [*records, b""]):
            if gap and (rest := self._skip_other_records(gap)):
                self._count_damage(len(rest))
            self._inside_damage = False
            self._offset += len(record)
        return records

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
        rest = self._skip_other_records(tail)
        if len(rest) <= _LONGEST_RECORD:
            return rest
        self._count_damage(len(rest) - _SIZES[-1])
        return rest[-_SIZES[-1] :]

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
