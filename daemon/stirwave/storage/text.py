"""Reads the text files that people write by hand."""

import codecs
import re
from pathlib import Path
from typing import Any

from stirwave.errors import UserError


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        if path.stat().st_size > max_bytes:
            raise UserError(f"{path} is over the limit of {max_bytes >> 20} MB")
        if not path.is_file():
            raise UserError(f"{path} is not a file")
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None


def read_text(path: Path, max_bytes: int) -> str:
    """UTF-8, or the marked UTF-16 of spreadsheets and PowerShell, with any line ends.

    A code page is never guessed, because the wrong one would spell another name without a word.
    """
    content = read_bytes(path, max_bytes)
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    return re.sub(r"\r+\n|\r", "\n", text)


def lower_keys(value: Any, keep_inside: str | None = None) -> Any:
    """Nested tables with their keys in lower case, but for the user's names in `keep_inside`."""
    if isinstance(value, list):
        return [lower_keys(item) for item in value]
    if not isinstance(value, dict):
        return value
    lowered = {}
    for spelling, item in value.items():
        key = spelling.strip().lower()
        if key in lowered:
            raise ValueError(f"{key!r} is given twice, in different spellings")
        lowered[key] = item if key == keep_inside else lower_keys(item)
    return lowered


def natural_order(name: str) -> list[tuple[str, int]]:
    """A sort key that puts `r10` after `r9`."""
    pieces = re.findall(r"(\D*)(\d{0,18})", name.casefold())
    return [(text, int(digits or -1)) for text, digits in pieces]
