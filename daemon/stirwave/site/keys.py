"""CURVE keys: 40 Z85 characters, and in a file one line."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from stirwave.errors import UserError
from stirwave.storage.text import read_text

_KEY = r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$"
_MAX_FILE_BYTES = 1 << 20

PublicKey = Annotated[str, Field(pattern=_KEY)]


def read_secret_key(path: Path) -> bytes:
    key = read_text(path, _MAX_FILE_BYTES).strip()
    if not re.match(_KEY, key):
        raise UserError(f"{path} is not a CURVE key, which is one line of 40 characters")
    return key.encode()
