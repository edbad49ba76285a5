"""Log framing: any bytes give the same records in any pieces, and every byte is counted."""

from stirwave_collector.framing import Framer, matrix_bytes, split_records
from tests.logs import make_records, other_record


def seeds() -> list[bytes]:
    small, large = make_records(3, antennas=1), make_records(2, streams=3)
    frame = other_record(0xC1, bytes(30))
    logs = [small + large, [frame, small[0], frame, small[1]], [small[0][:50], *small, b"junk"]]
    logs += [make_records(5, antennas=2), [frame + record for record in small + small[:1]]]
    return [bytes([piece]) + b"".join(log) for log in logs for piece in (6, 200)]


def check(data: bytes) -> None:
    if not data:
        return
    size, log = data[0] + 1, data[1:]
    whole, pieces = Framer(), Framer()
    records = whole.feed(log) + whole.finish()
    fed = [pieces.feed(log[start : start + size]) for start in range(0, len(log), size)]
    assert records == [record for part in [*fed, pieces.finish()] for record in part]

    for record in records:
        assert len(record) == 2 + int.from_bytes(record[:2]) == 23 + matrix_bytes(*record[11:13])
    assert split_records(log) == records
    for framer in (whole, pieces):
        rest = len(log) - sum(map(len, records)) - framer.damaged_bytes - framer.cut_off_bytes
        assert rest >= 3 * framer.other_records.total()
        assert rest == 0 or framer.other_records
