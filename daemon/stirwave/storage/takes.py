"""Finds the logs of a take: what all links heard over one stretch of time."""

import hashlib
import logging
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stirwave.errors import UserError
from stirwave.layout import MAX_LINKS, Layout, Link, match_names
from stirwave.printable import printable
from stirwave.storage.logs import (
    TIMES_SUFFIX,
    first_host_time_s,
    first_records,
    has_host_times,
    log_stem,
    not_a_log,
)
from stirwave.storage.paths import exists
from stirwave.storage.text import natural_order

JOURNAL_FILE = "journal.msgpack"
_WIDAR_LOG = re.compile(r"(?P<take>.+)-(?P<link>r\d+)", re.IGNORECASE)
# Copies and archives of a log hold its records too, and are not more links.
_STRAY_ENDINGS = ("~", ".bak", ".orig", ".tar", ".zip", TIMES_SUFFIX)
_FINGERPRINT_BYTES = 1 << 14

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Take:
    path: Path
    logs: Mapping[str, Path]  # by link name, in natural order
    offsets_s: Mapping[str, float] = field(default_factory=dict)  # how late each log started

    @property
    def has_host_times(self) -> bool:
        return all(has_host_times(path) for path in self.logs.values() if path.stat().st_size)

    @property
    def first_t(self) -> float:
        """The stream time of the first record."""
        starts_s = map(first_host_time_s, self.logs.values() if self.has_host_times else ())
        return min(filter(None, starts_s), default=0.0)

    @property
    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self.logs.values())

    def fingerprint(self) -> str:
        """Identifies the content, so that a moved or renamed take is still known to its model."""
        digest = hashlib.sha256()
        for path in self.logs.values():
            with path.open("rb") as file:
                digest.update(file.read(_FINGERPRINT_BYTES))
        return digest.hexdigest()[:12]

    def layout(self) -> Layout:
        """The take's links, with nothing known of their places."""
        return Layout(links=tuple(Link(name=name) for name in self.logs))

    def names_for(self, layout: Layout) -> dict[str, str]:
        """The take's name for each of the layout's links that it has a log of."""
        if matches := match_names(layout.link_names, list(self.logs)):
            return matches
        raise UserError(
            f"{self.path} has logs of {', '.join(self.logs)},"
            f" but the links are {', '.join(layout.link_names)}"
        )


def open_take(path: str | Path) -> Take:
    """A log, a folder of logs, or the `NAME` of Widar's `NAME-r1.dat` to `NAME-r6.dat`."""
    path = Path(path)
    if path.is_file():
        if not first_records(path):
            raise not_a_log(path)
        return Take(path, {_link_name(path): path})
    if path.is_dir():
        parts = recording_parts(path)
        if len(parts) > 1:
            raise UserError(
                f"{path} is a recording in {len(parts)} parts; name one, as in {parts[0]}"
            )
        path = parts[0] if parts else path
        return _gather(path, [file for file in path.iterdir() if file.is_file()])
    if exists(path):
        raise UserError(f"{path} is not a regular file or a folder")
    # Widar's folders hold thousands of files, so their names are tried instead of listed.
    receivers = (path.with_name(f"{path.name}-r{number}.dat") for number in range(1, 33))
    if files := [file for file in receivers if file.is_file()]:
        return _gather(path, files)
    raise UserError(f"{path} does not exist")


def recording_parts(path: Path) -> list[Path]:
    """The takes that a recording is made of, or just `path` if it is one. Else none."""
    journals = [path / JOURNAL_FILE, *path.glob(f"[0-9]*/{JOURNAL_FILE}")]
    parts = [journal.parent for journal in journals if journal.is_file()]
    return sorted(parts, key=lambda part: natural_order(part.name))


def _gather(path: Path, files: list[Path]) -> Take:
    files = [f for f in files if f.name[0] != "." and not f.name.lower().endswith(_STRAY_ENDINGS)]
    # A stray file that is somebody else's does not matter. A log that cannot be read does.
    files = [file for file in files if file.suffix.lower() == ".dat" or os.access(file, os.R_OK)]
    files.sort(key=lambda file: natural_order(file.name))
    logs = [file for file in files if first_records(file)]
    unreadable = [file for file in files if file.suffix.lower() == ".dat" and file not in logs]
    if not logs:
        if unreadable:
            raise not_a_log(unreadable[0])
        if inner := next((each for each in sorted(path.iterdir()) if each.is_dir()), None):
            raise UserError(f"{path} holds folders and no log; name one take, such as {inner}")
        raise UserError(f"{path} holds no log with Intel 5300 CSI Tool records")
    for file in unreadable:
        log.warning("%s", not_a_log(file))
    # An empty log is a link that heard nothing, and keeps its place among the others.
    logs += [file for file in unreadable if file.stat().st_size == 0]

    names = [_link_name(file) for file in logs]
    widar = [match for name in names if (match := _WIDAR_LOG.fullmatch(name))]
    if len(widar) == len(names):
        takes = sorted({match["take"] for match in widar}, key=natural_order)
        if len(takes) == 1:
            names = [match["link"].lower() for match in widar]
        elif len(takes) < len(names):
            raise UserError(f"{path} holds {len(takes)} takes; name one, as in {path / takes[0]}")
    if len(logs) > MAX_LINKS:
        raise UserError(f"{path} holds {len(logs)} logs; a take has {MAX_LINKS} links at most")
    if twins := [
        file.name for file, name in zip(logs, names, strict=True) if names.count(name) > 1
    ]:
        raise UserError(f"{path} has two logs of one link: {twins[0]} and {twins[1]}")
    by_name = dict(zip(names, logs, strict=True))
    return Take(path, {name: by_name[name] for name in sorted(names, key=natural_order)})


def _link_name(path: Path) -> str:
    return printable(log_stem(path))[-64:]
