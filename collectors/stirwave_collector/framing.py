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
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter
from typing import BinaryIO

CSI_CODE = 0xBB
_FRAME_CODE = 0xC1
DRIVER_CODES = frozenset({0xC0, _FRAME_CODE, 0xC3, 0xD0, 0x1C, 0xC5, 0xD1, 0xD2})
HEADER_BYTES = 23
CHUNK_BYTES = 1 << 18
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


def _record_pattern(more_may_come: bool = False) -> re.Pattern[bytes]:
    next_record = rb"[\0-\2][\x11\x3d\x5d\x89\x99\xd5]\xbb|[\0-\x0f].\xc1"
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
        slow = b"(?:(?!%s).){%d}" % (_HEADER.pattern, size)
        # Near the end of a piece nothing is certain yet, so the header takes all that is left.
        undecided = b"(?!.{%d}).*|" % (size + HEADER_BYTES) if more_may_come else b""
        records.append(b"%s(?:%s%s|%s)" % (_header_pattern(*shape), undecided, quick, slow))
    return re.compile(b"(%s)" % b"|".join(records), re.DOTALL)


_RECORD = _record_pattern()
_RECORD_SO_FAR = _record_pattern(more_may_come=True)
_LONGEST_CSI_RECORD = HEADER_BYTES + matrix_bytes(3, 3)
_SIZE_OFFSETS = (0, 1, 2, 11, 12, 19, 20)  # the header bytes that the pattern checks


@functools.lru_cache(maxsize=64)
def _cutter(size: int, gap: int, count: int) -> struct.Struct:
    return struct.Struct(f"{size}s{gap}x" * count)


def _is_one_record(start: bytes, size: int) -> bool:
    return size >= 3 and size == 2 + (start[0] << 8 | start[1]) and start[2] != CSI_CODE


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
        records, rest = self._accept_repeats(self._pending + data)
        *parts, tail = _RECORD_SO_FAR.split(rest)
        held = parts.pop() if parts and len(tail) <= _LONGEST_RECORD else b""
        records += self._accept(parts)
        if len(tail) > _LONGEST_RECORD:
            tail = self._shorten(tail)
        self._pending = held + tail
        return records

    def finish(self) -> list[bytes]:
        """The last records. Bytes of a record that the log's end cut off are not damage."""
        *parts, tail = _RECORD.split(self._pending)
        self._pending = b""
        records = self._accept(parts)
        rest = self._skip_other_records(tail)
        is_cut_off = len(rest) < 3 or (
            rest[2] in {CSI_CODE, *DRIVER_CODES} and len(rest) < 2 + (rest[0] << 8 | rest[1])
        )
        if is_cut_off and not self._inside_damage:
            self.cut_off_bytes = len(rest)
        else:
            self._count_damage(len(rest))
        return records

    def read(self, log: BinaryIO) -> Iterator[list[bytes]]:
        """All the records of a buffered file, in non-empty lists of bounded size."""
        while len(data := log.read(CHUNK_BYTES)) == CHUNK_BYTES:
            if records := self.feed(data):
                yield records
        if records := self.feed(data) + self.finish():
            yield records

    def _accept_repeats(self, data: bytes) -> tuple[list[bytes], bytes]:
        """The opening records that are spaced and shaped like the first two, and the bytes after.

        Most logs repeat one shape, or one frame and one shape. Comparing columns of bytes finds
        how far that goes, at a fraction of the cost of a match a record.
        """
        first = _RECORD_SO_FAR.search(data)
        second = first and _RECORD_SO_FAR.search(data, first.end())
        if not (first and second):
            return [], data
        (start, end), gap = first.span(), data[first.end() : second.start()]
        if gap and not _is_one_record(gap[:3], len(gap)):
            return [], data
        stride = end - start + len(gap)
        offsets = [*(start + offset for offset in _SIZE_OFFSETS), *range(end, end + len(gap[:3]))]
        columns = (data[offset::stride] for offset in offsets)
        count = min(len(column) - len(column.lstrip(column[:1])) for column in columns) - 1
        if count == 0:
            return [], data
        self._accept([data[:start], b""])
        self._offset += count * stride
        if gap:
            self.other_records[gap[2]] += count
        records = _cutter(end - start, len(gap), count).unpack_from(data, start)
        return list(records), data[start + count * stride :]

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
            end = position + 2 + (gap[position] << 8 | gap[position + 1])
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
        self._count_damage(len(rest) - _LONGEST_CSI_RECORD)
        return rest[-_LONGEST_CSI_RECORD:]

    def _count_damage(self, size: int) -> None:
        if self.first_damage_offset is None:
            self.first_damage_offset = self._offset
        self.damaged_places += not self._inside_damage
        self._inside_damage = True
        self.damaged_bytes += size
        self._offset += size


def split_records(data: bytes) -> list[bytes]:
    """The CSI records in bytes that hold whole records, such as one batch."""
    records = _RECORD.findall(data)
    if sum(map(len, records)) == len(data):
        return records
    framer = Framer()  # it also judges the records beside damage
    return framer.feed(data) + framer.finish()
