"""A few seconds of every link's raw records, taken from the live stream for a client."""

from concurrent.futures import Future
from dataclasses import dataclass, field

import msgpack
import numpy as np

from stirwave.csi.align import LATENESS_US, Batch
from stirwave.csi.clock import US_PER_S
from stirwave.errors import UserError
from stirwave_collector.framing import split_records

VERSION = 1
MAX_SECONDS = 120
MAX_BYTES = 512 << 20

type Captured = dict[str, tuple[list[bytes], np.ndarray]]  # by link: records, and int64 host times


@dataclass
class _Link:
    records: bytearray = field(default_factory=bytearray)
    host_us: bytearray = field(default_factory=bytearray)
    has_ended: bool = False


class Capture:
    def __init__(self, names: list[str], start_us: int, seconds: float, answer: Future) -> None:
        if not 0 < seconds <= MAX_SECONDS:
            raise UserError(f"a capture lasts up to {MAX_SECONDS} s, not {seconds:g} s")
        self.answer = answer
        self._names = names
        self._span_us = (start_us, start_us + round(seconds * US_PER_S))
        self._links = [_Link() for _ in names]
        self._bytes = 0

    def add(self, batch: Batch) -> None:
        assert batch.host_us is not None
        link = self._links[batch.link]
        start, stop = batch.host_us.searchsorted(self._span_us).tolist()
        link.has_ended = stop < len(batch.records)
        if self._bytes <= MAX_BYTES:
            records = b"".join(batch.records[start:stop])
            link.records += records
            link.host_us += batch.host_us[start:stop].astype("<i8").tobytes()
            self._bytes += len(records)

    def is_complete(self, now_us: int) -> bool:
        is_overdue = now_us >= self._span_us[1] + LATENESS_US
        return is_overdue or self._bytes > MAX_BYTES or all(x.has_ended for x in self._links)

    def deliver(self) -> None:
        if self._bytes > MAX_BYTES:
            limit = f"the capture is over the limit of {MAX_BYTES >> 20} MB; make it shorter"
            self.answer.set_exception(UserError(limit))
            return
        links = {n: (x.records, x.host_us) for n, x in zip(self._names, self._links, strict=True)}
        self.answer.set_result(msgpack.packb({"version": VERSION, "links": links}))


def unpack(content: bytes) -> Captured:
    """Every link of the site, in its order. A silent link has no records."""
    fields = msgpack.unpackb(content)
    if fields["version"] != VERSION:
        raise UserError("the daemon runs another release of stirwave; use the same one")
    return {
        name: (split_records(records), np.frombuffer(host_us, "<i8").astype(np.int64))
        for name, (records, host_us) in fields["links"].items()
    }
