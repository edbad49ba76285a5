"""The 802.11 frames that an injector sends, and what a receiver may learn from any frame."""

from __future__ import annotations

import functools
import struct
import zlib

from stirwave_collector import wire

# In monitor mode the firmware measures only frames that are both from and to this address.
CSI_ADDRESS = bytes.fromhex("0016ea123456")
_DATA_HEADER = struct.pack("<HH6s6s6sH", 0x0008, 0, CSI_ADDRESS, CSI_ADDRESS, b"\xff" * 6, 0)
# The shortest radiotap header that asks for no acknowledgement, and so for no repeats.
RADIOTAP = struct.pack("<BBHIH", 0, 0, 10, 1 << 15, 0x0008)
_MAGIC = b"stw\x01"
_PAYLOAD = struct.Struct("<4sI32s")
_PAYLOAD_START = len(_DATA_HEADER)
_CHECK_START = _PAYLOAD_START + _PAYLOAD.size


def injected_frame(sender: str, counter: int) -> bytes:
    """All injectors share one address, so the name and the counter travel in the payload."""
    payload = _PAYLOAD.pack(_MAGIC, counter & 0xFFFFFFFF, sender.encode())
    return _DATA_HEADER + payload + _check(payload)


def identify(frame: bytes) -> tuple[str, int | None]:
    """The frame's sender and, for one of our injectors, its counter. Nothing else leaves here."""
    if len(frame) < _PAYLOAD_START or frame[0] & 0x0C != 0x08:
        return wire.UNKNOWN_SENDER, None
    address = frame[10:16]
    if address != CSI_ADDRESS or not frame.startswith(_MAGIC, _PAYLOAD_START):
        return address.hex(":"), None
    # The driver reports frames before it checks them, and a flipped bit must not invent a sender.
    payload = frame[_PAYLOAD_START:_CHECK_START]
    if len(payload) < _PAYLOAD.size or not frame.startswith(_check(payload), _CHECK_START):
        return wire.UNKNOWN_SENDER, None
    _, counter, padded = _PAYLOAD.unpack(payload)
    name = _name(padded)
    return name, counter if name else None


@functools.lru_cache(wire.MAX_SENDERS)
def _name(padded: bytes) -> str:
    name = padded.rstrip(b"\0").decode("latin-1")
    return name if wire.NAME.fullmatch(name) else wire.UNKNOWN_SENDER


def _check(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(4, "little")
