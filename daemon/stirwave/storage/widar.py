"""Labels the files of a Widar3.0 tree: `DATE/.../user-gesture-location-orientation-repetition`.

A gesture's number means different things on different dates and for different users, and the same
file name comes back under several dates. So the label is looked up by all three.
"""

import logging
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from stirwave.errors import UserError
from stirwave.layout import Layout, Link
from stirwave.storage import widar_facts
from stirwave.storage.datasets import Dataset, Row
from stirwave.storage.paths import exists
from stirwave.storage.text import natural_order

FOLDS = 10
_NAME = re.compile(
    r"(?P<take>(?P<person>[^-]*?(?P<user>\d{0,6}))-(?P<number>\d{1,6})-(?P<location>\d{1,6})"
    r"-(?P<orientation>\d{1,6})-(?P<repetition>\d{1,6}))(?P<rest>\D.*)?"
)
_RECEIVER = re.compile(r"-r([1-9]|[12]\d)")
_DATE = re.compile(r"(?<!\d)20\d{6}(?!\d)")

log = logging.getLogger(__name__)


@dataclass
class Tree:
    rows: list[Row] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # one line a file, naming it and the cause
    receivers: set[int] = field(default_factory=set)

    def links(self, count: int) -> tuple[Link, ...]:
        """Where the antennas stood is known only for the release itself."""
        if count <= len(widar_facts.LINKS) and all(row.columns["room"] for row in self.rows):
            return widar_facts.LINKS[:count]
        return tuple(Link(name=f"r{number}") for number in range(1, count + 1))

    def layout(self) -> Layout:
        """The receivers that any raw take has."""
        links = self.links(max(self.receivers))
        return Layout(links=tuple(links[number - 1] for number in sorted(self.receivers)))

    def as_dataset(self, folder: Path) -> Dataset:
        return Dataset(folder, tuple(self.rows), self.layout())


def scan_tree(folder: Path, suffix: str) -> Tree:
    """The takes under `folder`, from names alone: raw logs for `.dat`, or `.mat` files."""
    if not folder.is_dir():
        raise UserError(f"{folder} {'is not a folder' if exists(folder) else 'does not exist'}")
    tree, takes = Tree(), {}
    for path, date in _files(folder, suffix):
        name = _NAME.fullmatch(path.stem)
        receiver = _RECEIVER.fullmatch(name["rest"] or "") if name else None
        if name is None or (suffix == ".dat" and receiver is None):
            form = "user-gesture-location-orientation-repetition" + "-rN" * (suffix == ".dat")
            tree.skipped.append(f"{path} is not named {form}")
        elif not path.is_file() or not path.stat().st_size:
            tree.skipped.append(f"{path} is empty")
        elif receiver and suffix == ".dat":
            tree.receivers.add(int(receiver[1]))
            takes[path.with_name(name["take"])] = name, date
        else:
            takes[path] = name, date

    labels = [
        widar_facts.GESTURES.get((date, int(name["user"] or 0), int(name["number"])))
        for name, date in takes.values()
    ]
    if takes and not any(labels) and len({date for _, date in takes.values()}) == 1:
        log.warning(
            "warning: cannot tell which gestures %s holds: Widar3.0's numbers change meaning by"
            " date and user, and no folder is named after a date on which these users were"
            " recorded. They are labelled by number, which is right only if they come from one"
            " recording day.",
            folder,
        )
        labels = [f"gesture-{int(name['number'])}" for name, _ in takes.values()]
    for (path, (name, date)), label in zip(takes.items(), labels, strict=True):
        if label:
            columns = _columns(path.relative_to(folder).as_posix(), label, name, date)
            tree.rows.append(Row(path, label, None, columns))
        else:
            when = f"on {date}" if date else "with no date in a folder's name"
            unknown = f"gesture {name['number']} of {name['person']} {when}"
            tree.skipped.append(f"{path} cannot be labelled: {unknown} is not known")
    return tree


def _columns(take: str, label: str, name: re.Match[str], date: str) -> dict[str, str]:
    return {
        "take": take,
        "gesture": label,
        "origin": "recorded",
        "person": name["person"],
        "user": name["user"],
        "date": date,
        "room": str(widar_facts.ROOMS.get(date, "")),
        **{key: str(int(name[key])) for key in ("location", "orientation", "repetition")},
        # A random split that is the same wherever the tree lies, and for every kind of file.
        "fold": str(zlib.crc32(os.fsencode(date + name["take"])) % FOLDS + 1),
    }


def _files(folder: Path, suffix: str) -> Iterator[tuple[Path, str]]:
    """Each file, with the date in the name of the nearest folder that has one."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = Path(parent).resolve()
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(
            (f for f in folders if not f.startswith((".", "__"))), key=natural_order
        )
        dates = _DATE.findall(f"{real} {Path(parent).absolute()}")
        known = [date for date in dates if date in widar_facts.ROOMS]
        for name in sorted(names, key=natural_order):
            if name.lower().endswith(suffix) and not name.startswith("."):
                yield Path(parent, name), (known or dates or [""])[-1]
