"""Netlink datagrams: only whole CSI records come out, with senders that the wire can carry."""

from stirwave_collector import frames, wire
from stirwave_collector.datagrams import FRAME_CODE, Sorter
from stirwave_collector.framing import split_records
from tests.logs import make_records, other_record
from tests.netlink_rig import datagram

_SEPARATOR = b"\xa5|\xa5"


def seeds() -> list[bytes]:
    first, second, _, fourth = make_records(4, antennas=1)
    injected = other_record(FRAME_CODE, frames.injected_frame("hall", 7))
    plain = other_record(FRAME_CODE, b"\x08" + bytes(range(40)))
    streams = [[injected, first, plain, second], [first, other_record(0xD0, bytes(4)), fourth]]
    return [_SEPARATOR.join(map(datagram, stream)) for stream in streams]


def check(data: bytes) -> None:
    def sink(record: bytes, host_us: int, sender: str, counter: int | None) -> None:
        assert split_records(record) == [record]
        counters = b"" if counter is None else counter.to_bytes(4, "little")
        batch = wire.Batch("host", 1, 1, sender, 0, record, bytes(8), counters)
        assert wire.unpack(wire.pack(batch)) == batch

    counters = wire.Counters()
    sorter = Sorter(26, counters, sink)
    for piece in data.split(_SEPARATOR):
        if piece:
            sorter.accept(piece, 0)
        else:
            sorter.overflow()
    assert min(vars(counters).values()) >= 0
