from dataclasses import replace

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stirwave_collector import wire
from tests.collector.peers import csi_record

BATCH = wire.Batch("host1", 7, 1, "tx1", 0, csi_record(1), bytes(8), bytes(4))
HEARTBEAT = wire.Heartbeat(
    "küche",
    7,
    10,
    20,
    wire.Counters(read=3),
    {"": 1, "02:00:00:00:00:01": 2},
    {"": 1},
    wire.RoundTrip(1, 2, 3, 4),
    wire.Radio("monitor", 36, 5180, 20),
)
MESSAGES = [BATCH, HEARTBEAT, wire.Ack(7, 1, 5), wire.Refusal("no")]


@pytest.mark.parametrize("message", MESSAGES)
def test_a_message_comes_back_whole(message):
    assert wire.unpack(wire.pack(message)) == message


def test_version_1_stays_readable():
    ack = b"\x93\x01\xa3ack\x86\xa3run\x07\xa8sequence\x02\xaasend_by_us\x03"
    ack += b"\xa7echo_us\x04\xabreceived_us\x05\xa7sent_us\x06"
    assert wire.unpack(ack) == wire.Ack(7, 2, 3, 4, 5, 6)


def test_another_version_is_named_but_its_refusal_is_understood():
    with pytest.raises(wire.VersionError, match="version 2 does not match version 1"):
        wire.unpack(msgpack.packb([2, "batch", {"new": 1}]))
    assert wire.unpack(msgpack.packb([2, "refusal", {"reason": "old"}])) == wire.Refusal("old")


@pytest.mark.parametrize(
    "message",
    [
        replace(BATCH, collector="two words"),
        replace(BATCH, sender="\x1b[2J"),
        replace(BATCH, sequence=-1),
        replace(BATCH, sequence=True),
        replace(BATCH, first=2**63),
        replace(BATCH, records="text"),
        replace(BATCH, records=bytes(wire.MAX_MESSAGE_BYTES)),
        replace(BATCH, host_us=b""),
        replace(BATCH, host_us=bytes(9)),
        replace(BATCH, host_us=b"\xff" * 8),
        replace(BATCH, host_us=bytes(8 * 513), counters=b""),
        replace(BATCH, counters=bytes(8)),
        replace(HEARTBEAT, problem="two\nlines"),
        replace(HEARTBEAT, counters=None),
        replace(HEARTBEAT, radio={"channel": 1}),
        replace(HEARTBEAT, read_by_sender={f"tx{n}": 1 for n in range(34)}),
        replace(HEARTBEAT, round_trip=wire.RoundTrip(0.5, 0, 0, 0)),
    ],
)
def test_a_bad_field_is_refused(message):
    with pytest.raises(wire.WireError):
        wire.unpack(wire.pack(message))


@pytest.mark.parametrize(
    "data", [b"", b"\x91" * 5000, b"\xdd\xff\xff\xff\xff", b"abc", b"\x83" * 7]
)
def test_other_bytes_are_refused(data):
    with pytest.raises(wire.WireError):
        wire.unpack(data)


@settings(max_examples=300)
@given(st.sampled_from(MESSAGES), st.integers(0, 500), st.binary(min_size=1, max_size=3))
def test_a_damaged_message_is_refused_or_valid(message, place, damage):
    data = bytearray(wire.pack(message))
    place %= len(data)
    data[place : place + len(damage)] = damage
    try:
        parsed = wire.unpack(bytes(data))
    except wire.WireError:
        return
    assert wire.unpack(wire.pack(parsed)) == parsed


def test_any_reason_can_be_sent():
    reason = wire.unpack(wire.pack(wire.Refusal("a\nb\udc80" + "c" * 1000))).reason
    assert reason == "a b " + "c" * 396


def test_a_round_trip_gives_the_offset():
    trip = wire.RoundTrip(1000, 51_100, 51_400, 1500)
    assert (trip.delay_us, trip.offset_us) == (200, 50_000)
