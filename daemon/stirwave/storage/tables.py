"""Reads a CSV table as people and spreadsheets save it."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path

from stirwave.errors import UserError
from stirwave.storage.text import read_text

MAX_TABLE_BYTES = 64 << 20
MAX_LINES = 500_000
MAX_COLUMNS = 256
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50


def read_table(path: Path, required: Sequence[Sequence[str]]) -> list[tuple[int, dict[str, str]]]:
    """Each row's line number, and its values by lower-case column name.

    The header is the first line that has one column from each group of `required`.
    """
    text = read_text(path, MAX_TABLE_BYTES).replace("\ufeff", "")
    # A sheet with whole columns formatted is saved with a million blank rows at its end.
    text = text.rstrip(_SEPARATORS + " \r\n")
    if text.count("\n") > MAX_LINES:
        raise UserError(f"{path} is over the limit of {MAX_LINES:,} lines")
    lines = io.StringIO(text).readlines()
    try:
        skipped, separator, header = _find_header(path, lines, required)
        reader = csv.reader(
            lines[skipped:], delimiter=separator, skipinitialspace=True, strict=False
        )
        table = [(skipped + reader.line_num, [value.strip() for value in row]) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path} is not valid CSV: {error}") from None

    places = {name: place for place, name in enumerate(header) if name}
    rows = []
    for line, values in table:
        # Dashes rule off a Markdown header, and a header comes again where two files were joined.
        if not "".join(values).strip("-:") or [value.lower() for value in values] == header:
            continue
        # A note may run over lines, but not over whole rows.
        if any("\n" in value and value.count(separator) >= len(header) - 1 for value in values):
            raise UserError(f"{path}, before line {line}: a quotation mark is not closed")
        if any(values[len(header) :]):
            raise UserError(
                f"{path}, line {line}: more values than columns;"
                f" put quotation marks round a value that holds {separator!r}"
            )
        rows.append((line, {n: values[at] if at < len(values) else "" for n, at in places.items()}))
    return rows


def _find_header(
    path: Path, lines: list[str], required: Sequence[Sequence[str]]
) -> tuple[int, str, list[str]]:
    """Its line number, the separator that it shows, and its names."""
    for number, line in enumerate(lines[:_MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            values = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            header = [value.strip().lower() for value in values]
            names = [name for name in header if name]
            if all(any(name in names for name in group) for group in required):
                if len(names) > MAX_COLUMNS:
                    raise UserError(f"{path} is over the limit of {MAX_COLUMNS} columns")
                if repeated := [name for name in names if names.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {repeated[0]!r}")
                return number, separator, header
    wanted = ", and ".join(" or ".join(f"`{name}`" for name in group) for group in required)
    raise UserError(f"{path} has no header with the columns {wanted}")
