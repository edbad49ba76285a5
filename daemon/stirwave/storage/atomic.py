"""Writes files so that a crash or a full disk leaves the old content whole."""

import itertools
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stirwave.errors import UserError


@contextmanager
def atomic_open(path: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that replaces `path` only if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        with os.fdopen(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode), "r+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, draft, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def atomic_write(path: Path, content: bytes, mode: int = 0o666) -> None:
    with atomic_open(path, mode) as file:
        file.write(content)


def keep_copy(path: Path) -> Path:
    """Copies a file that is about to be replaced to the first free `NAME.oldN.SUFFIX`."""
    names = (path.with_suffix(f".old{number}{path.suffix}") for number in itertools.count(1))
    copy = next(name for name in names if not name.exists())
    atomic_write(copy, path.read_bytes())
    return copy


def check_output(path: Path, inputs: Iterable[Path] = (), force: bool = False) -> None:
    """Refuses an output that is one of the inputs, or that exists and is not to be replaced."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{path} is an input; choose another name for the output")
    if not path.is_file():
        raise UserError(f"{path} exists and is not a file; choose another name for the output")
    if not force:
        raise UserError(f"{path} exists; choose another name, or replace it with --force")
