"""Reads a `labels.csv` with one spelling for each value, and writes a clean one."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from stirwave.errors import UserError
from stirwave.events import NO_GESTURE
from stirwave.storage.atomic import atomic_write
from stirwave.storage.tables import read_table

_REQUIRED_COLUMNS = [("take",), ("gesture", "cells", "state")]
_PATH_COLUMNS = ("take", "baseline")


def read_labels(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its values by lower-case column name."""
    rows = read_table(path, _REQUIRED_COLUMNS)
    if not rows:
        raise UserError(f"{path} has no rows under its header")
    _unify_spellings([row for _, row in rows])
    return rows


def write_labels(path: Path, rows: list[dict[str, str]]) -> None:
    atomic_write(path, labels_bytes(rows))


def labels_bytes(rows: list[dict[str, str]]) -> bytes:
    table = io.StringIO()
    columns = dict.fromkeys(name for row in rows for name in row)
    writer = csv.DictWriter(table, list(columns), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return table.getvalue().encode()


def _unify_spellings(rows: list[dict[str, str]]) -> None:
    """`Push  pull` and `push pull` are one value, spelled as most rows spell it."""
    for column in rows[0].keys() - set(_PATH_COLUMNS):
        for row in rows:
            row[column] = re.sub(r"[^\S\n]+", " ", row[column])
        spellings = Counter(row[column] for row in rows).most_common()
        usual = {spelling.casefold(): spelling for spelling, _ in reversed(spellings)}
        usual.update({word: word for word in (NO_GESTURE, "test", "train")})
        for row in rows:
            row[column] = usual[row[column].casefold()]
