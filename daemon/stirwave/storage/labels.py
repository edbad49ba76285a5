"""Reads a `labels.csv` as people and spreadsheets save it, and writes a clean one."""

import csv
import io
import re
from collections import Counter
from pathlib import Path

from stirwave.errors import UserError
from stirwave.events import NO_GESTURE
from stirwave.storage.atomic import atomic_write
from stirwave.storage.text import read_text

MAX_LABELS_BYTES = 64 << 20
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_LABEL_COLUMNS = ("gesture", "cells", "state")
_PATH_COLUMNS = ("take", "baseline")


def read_labels(path: Path) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its values by lower-case column name."""
    lines = io.StringIO(read_text(path, MAX_LABELS_BYTES).replace("\ufeff", "")).readlines()
    try:
        skipped, separator, header = _find_header(path, lines)
        reader = csv.reader(
            lines[skipped:], delimiter=separator, skipinitialspace=True, strict=False
        )
        table = [(skipped + reader.line_num, [value.strip() for value in row]) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}") from None

    rows = []
    for line, values in table:
        # A header comes again where two files were joined.
        if not any(values) or [value.lower() for value in values] == header:
            continue
        # A note may run over lines, but not over whole rows.
        if any("\n" in value and value.count(separator) >= len(header) - 1 for value in values):
            raise UserError(f"{path}, before line {line}: a quotation mark is not closed")
        if any(values[len(header) :]):
            raise UserError(
                f"{path}, line {line}: more values than columns;"
                f" put quotation marks round a value that holds {separator!r}"
            )
        values += [""] * (len(header) - len(values))
        rows.append((line, {name: v for name, v in zip(header, values, strict=False) if name}))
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


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The header is the first line with `take` and a label. It also shows the separator."""
    for number, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            values = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [value.strip().lower() for value in values]
            names = [name for name in header if name]
            if "take" in names and any(label in names for label in _LABEL_COLUMNS):
                if repeated := [name for name in names if names.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {repeated[0]!r}")
                return number, separator, header
    raise UserError(
        f"{path} has no header with a `take` column and a label: gesture, cells or state"
    )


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
