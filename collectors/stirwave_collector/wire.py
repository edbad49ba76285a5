"""The messages between a collector's DEALER socket and the daemon's ROUTER socket.

A message is one frame of msgpack: `[version, kind, {field: value}]`. That envelope and the refusal
stay the same in every version, so that two releases can always tell each other that they differ.

Each connection opens with heartbeats, which the daemon answers one by one with an `Ack` or a
`Refusal`. Batches follow once a heartbeat has reported a round trip, so the daemon knows the host's
clock before it sees a record. A connection keeps its order and loses nothing. On a new one, the
collector sends every unacknowledged batch again, and the daemon skips the sequence numbers it has.

Times of the collector are microseconds on its monotonic clock, which no clock setting can step.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, Union

import msgpack

VERSION = 1
DEFAULT_PORT = 7430
HEARTBEAT_S = 1.0
MAX_BATCH_RECORDS = 512
MAX_MESSAGE_BYTES = 1 << 19
MAX_SENDERS = 32
MAX_TEXT_CHARS = 400
UNKNOWN_SENDER = ""
NAME = re.compile(r"\w[\w.:-]{0,63}")
# About 4500 years in microseconds. Sums of a few such numbers still fit 64 bits.
_MAX_NUMBER = 1 << 57

Name = str
Sender = str  # an injector's name, a lower-case MAC address, or UNKNOWN_SENDER


class WireError(ValueError):
    """A message that breaks the protocol."""


class VersionError(WireError):
    """A message from a release with another protocol."""


@dataclass(frozen=True)
class Batch:
    """Consecutive CSI records of one sender."""

    collector: Name
    run: int  # random, and new at each start of the collector
    sequence: int  # from 1 in each run, over all senders
    sender: Sender
    first: int  # how many records of this sender the run read before these
    records: bytes  # framed as in a log
    host_us: bytes  # little-endian int64 [records]: when each was read
    counters: bytes = b""  # little-endian uint32 [records]: the injector's count, or empty

    def __len__(self) -> int:
        return len(self.host_us) // 8


@dataclass(frozen=True)
class RoundTrip:
    """One heartbeat and its answer, as NTP times them."""

    sent_us: int
    daemon_received_us: int
    daemon_sent_us: int
    received_us: int

    @property
    def delay_us(self) -> int:
        return self.received_us - self.sent_us - (self.daemon_sent_us - self.daemon_received_us)

    @property
    def offset_us(self) -> int:
        """Add this to a host time to get the daemon's time. It is right within half the delay."""
        return self.daemon_received_us - self.sent_us - self.delay_us // 2


@dataclass
class Counters:
    """Totals of one run, in CSI records unless noted. read = acknowledged + held + dropped."""

    read: int = 0
    acknowledged: int = 0
    held: int = 0
    dropped: int = 0  # pushed out of a full backlog, and never sent
    lost_in_host: int = 0  # counted by the driver, but never read
    overflows: int = 0  # times that the netlink socket was full
    driver_restarts: int = 0
    frames: int = 0  # 802.11 frames that the driver reported, with or without CSI
    malformed: int = 0  # datagrams
    foreign: int = 0  # datagrams that did not come from the kernel's CSI service


@dataclass(frozen=True)
class Radio:
    """What the card is tuned to. Zero and the empty string mean unknown."""

    mode: str = ""  # "monitor", "managed" or "AP"
    channel: int = 0
    frequency_mhz: int = 0
    width_mhz: int = 0
    access_point: Sender = ""


@dataclass(frozen=True)
class Heartbeat:
    collector: Name
    run: int
    sent_us: int
    unix_us: int  # the host's wall clock, only to show how wrong it is
    counters: Counters
    read_by_sender: dict[Sender, int]
    dropped_by_sender: dict[Sender, int]
    round_trip: RoundTrip | None = None  # the latest, reported once
    radio: Radio = Radio()
    problem: str = ""  # why no CSI can flow, and the remedy, where the host knows
    final: bool = False  # the run ends here, and frees its links
    probe: bool = False  # from `doctor`: answer it as any other, but give it no links


@dataclass(frozen=True)
class Ack:
    """Answers a heartbeat or a batch.

    The daemon pays for each batch, yet needs the end of a block at once. So `send_by_us`, a host
    time, asks for a sender's batch as soon as it holds a record read at or after that time, and
    lets other batches grow for 200 ms. Where it is 0, batches leave every 20 ms.
    """

    run: int
    sequence: int  # the highest batch that has arrived, or 0
    send_by_us: int = 0
    echo_us: int = 0  # in answer to a heartbeat: its `sent_us`, and the daemon's two times
    received_us: int = 0
    sent_us: int = 0


@dataclass(frozen=True)
class Refusal:
    """The collector logs the reason, keeps its records, and tries again a second later."""

    reason: str


Message = Union[Batch, Heartbeat, Ack, Refusal]
_KINDS: dict[str, type] = {"batch": Batch, "heartbeat": Heartbeat, "ack": Ack, "refusal": Refusal}


def pack(message: Message) -> bytes:
    if isinstance(message, Refusal):
        message = Refusal(one_line(message.reason))
    return msgpack.packb([VERSION, type(message).__name__.lower(), vars(message)], default=vars)


def unpack(data: bytes | memoryview) -> Message:
    """Raises `WireError`, and nothing else, for any bytes that are not a valid message."""
    if len(data) > MAX_MESSAGE_BYTES:
        raise WireError(f"a message of {len(data)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    try:
        version, kind, body = msgpack.unpackb(
            data, max_array_len=1024, max_map_len=1024, max_ext_len=0
        )
    except (ValueError, TypeError, msgpack.UnpackException):
        raise WireError("not a stirwave message") from None
    if not _is_number(version) or not isinstance(kind, str):
        raise WireError("not a stirwave message")
    if version != VERSION and kind != "refusal":
        raise VersionError(
            f"protocol version {version} does not match version {VERSION}: "
            "install the same release on the collector and the daemon"
        )
    if kind not in _KINDS:
        raise WireError("unknown kind of message")
    message = _build(_KINDS[kind], body)
    if isinstance(message, Batch):
        _check_sizes(message)
    return message


def one_line(text: str) -> str:
    """`text` as a message may carry it: short, and safe to print."""
    return "".join(c if c.isprintable() else " " for c in text[:MAX_TEXT_CHARS])


def _is_number(value: object) -> bool:
    return type(value) is int and 0 <= value <= _MAX_NUMBER


def _is_name(value: object) -> bool:
    return isinstance(value, str) and NAME.fullmatch(value) is not None


def _is_sender(value: object) -> bool:
    return value == UNKNOWN_SENDER or _is_name(value)


def _is_sender_table(value: object) -> bool:
    return (
        isinstance(value, dict)
        and len(value) <= MAX_SENDERS + 1
        and all(_is_sender(sender) and _is_number(count) for sender, count in value.items())
    )


# Each field's annotation names its check, or the class that is nested there.
_CHECKS: dict[str, Callable[[Any], bool]] = {
    "int": _is_number,
    "bool": lambda value: isinstance(value, bool),
    "bytes": lambda value: isinstance(value, bytes),
    "str": lambda value: isinstance(value, str) and value == one_line(value),
    "Name": _is_name,
    "Sender": _is_sender,
    "dict[Sender, int]": _is_sender_table,
    "RoundTrip | None": lambda value: value is None,
}
_NESTED: dict[str, type] = {"Counters": Counters, "Radio": Radio, "RoundTrip | None": RoundTrip}
_FIELDS = {
    kind: {field.name: str(field.type) for field in fields(kind)}
    for kind in [*_KINDS.values(), *_NESTED.values()]
    if is_dataclass(kind)
}


def _build(kind: type, body: object) -> Any:
    annotations = _FIELDS[kind]
    if not isinstance(body, dict) or body.keys() != annotations.keys():
        raise WireError(f"wrong fields in {kind.__name__}")
    for name, annotation in annotations.items():
        if annotation in _CHECKS and _CHECKS[annotation](body[name]):
            continue
        if annotation not in _NESTED:
            raise WireError(f"bad value of {name} in {kind.__name__}")
        body[name] = _build(_NESTED[annotation], body[name])
    return kind(**body)


def _check_sizes(batch: Batch) -> None:
    count = len(batch)
    if not 1 <= count <= MAX_BATCH_RECORDS:
        raise WireError(f"a batch holds 1 to {MAX_BATCH_RECORDS} records, not {count}")
    if len(batch.host_us) % 8 or len(batch.counters) not in (0, 4 * count):
        raise WireError("the times and counters of a batch differ in number")
    # The top byte of each time, so that the daemon's int64 arithmetic cannot overflow.
    if batch.host_us[7::8] != bytes(count):
        raise WireError("a host time is out of range")
