"""CURVE keys: 40 Z85 characters, and in a file one line."""

import struct
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from stirwave.errors import UserError
from stirwave.storage.text import read_text

_NOT_A_KEY = "not a CURVE key, which is one line of 40 Z85 characters"
_MAX_FILE_BYTES = 1 << 20


def _check_key(key: str) -> str:
    from zmq.utils import z85  # a replay reads site files too, and needs no ZeroMQ

    try:
        if len(key) == 40 and z85.decode(key):
            return key
    except KeyError, ValueError, struct.error:
        pass
    raise ValueError(_NOT_A_KEY)


PublicKey = Annotated[str, AfterValidator(_check_key)]


def read_secret_key(path: Path) -> bytes:
    try:
        return _check_key(read_text(path, _MAX_FILE_BYTES).strip()).encode()
    except ValueError:
        raise UserError(f"{path} is {_NOT_A_KEY}") from None
