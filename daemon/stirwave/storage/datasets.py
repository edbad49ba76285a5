"""A dataset: a folder of takes with a `labels.csv`, and perhaps the room's geometry."""

import logging
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from stirwave.errors import UserError
from stirwave.events import NO_GESTURE
from stirwave.inference.metadata import Origin
from stirwave.layout import Layout
from stirwave.storage.geometry import load_geometry
from stirwave.storage.labels import read_labels
from stirwave.storage.takes import Take, open_take

LABELS_FILE = "labels.csv"
SITE_FILE = "site.toml"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    path: Path
    gesture: str | None  # a name or NO_GESTURE; None where the row has no gesture label
    cells: tuple[int, ...] | None  # empty for an empty room; None where the row has no cell label
    columns: Mapping[str, str]  # every column, by lower-case name
    baseline: Path | None = None  # the empty take to compare this one with
    is_baseline: bool = False  # other rows are compared with it, so it is not scored

    def open(self) -> Take:
        return open_take(self.path)

    def blame(self, error: Exception) -> str:
        """The error's line, naming this take once."""
        return str(error) if str(self.path) in str(error) else f"{self.path}: {error}"


@dataclass(frozen=True)
class Dataset:
    folder: Path
    rows: tuple[Row, ...]
    layout: Layout | None  # from `site.toml` or `geometry.json`

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def origin(self) -> Origin:
        """By the `origin` column. Takes that do not say that they are real are not called so."""
        stated = {row.columns.get("origin", "").casefold() for row in self.rows}
        if "simulated" in stated:
            return "simulated"
        return "recorded" if stated == {"recorded"} else "imported"


def is_dataset(path: Path) -> bool:
    return path.is_dir() and find_in(path, LABELS_FILE).is_file()


def open_dataset(path: str | Path) -> Dataset:
    """`path` is the folder, or its labels file. A tree of raw Widar3.0 logs needs none."""
    path = Path(path)
    if path.is_file() and path.suffix.lower() == ".dat":
        raise UserError(f"{path} is one log; a dataset is a folder with a {LABELS_FILE}")
    labels = path if path.is_file() else find_in(path, LABELS_FILE)
    if not labels.is_file():
        return _open_widar_tree(path)
    layout = load_layout(labels.parent)
    rows: dict[Path, Row] = {}
    for line, columns in read_labels(labels):
        try:
            row = _parse_row(labels.parent, columns, layout)
            if rows.setdefault(row.path, row).columns != row.columns:
                raise ValueError(f"{columns['take']} is listed twice, with different values")
        except ValueError as error:
            raise UserError(f"{labels}, line {line}: {error}") from None
    return Dataset(labels.parent, _assign_baselines(list(rows.values())), layout)


def find_in(folder: Path, name: str) -> Path:
    """`folder / name`, also where the name was typed on a system that ignores case and accents'
    encoding, or with backslashes."""
    path = folder / name.replace("\\", "/")
    if path.exists() or not folder.is_dir():
        return path
    path = folder
    for part in Path(name.replace("\\", "/")).parts:
        entries = path.iterdir() if path.is_dir() and not (path / part).exists() else ()
        alike = [entry for entry in entries if _folded(entry.name) == _folded(part)]
        path = alike[0] if len(alike) == 1 else path / part
    return path


def _open_widar_tree(folder: Path) -> Dataset:
    from stirwave.storage.widar import scan_tree  # it makes this module's rows

    tree = scan_tree(folder, ".dat")
    if not tree.rows:
        raise UserError(f"{folder} has no {LABELS_FILE}")
    for problem in tree.skipped:
        log.warning("%s", problem)
    return tree.as_dataset(folder)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def load_layout(folder: Path) -> Layout | None:
    if (site := find_in(folder, SITE_FILE)).is_file():
        from stirwave.site.file import load_site  # brings in every section's schema

        return load_site(site).layout
    geometry = find_in(folder, "geometry.json")
    return load_geometry(geometry) if geometry.is_file() else None


def _parse_row(folder: Path, columns: dict[str, str], layout: Layout | None) -> Row:
    if not columns["take"]:
        raise ValueError("`take` is empty")
    gesture = columns.get("gesture") or None
    if "gesture" in columns and "cells" not in columns and not gesture:
        raise ValueError(f"`gesture` is empty; write `{NO_GESTURE}` for a take without one")
    has_cells = "cells" in columns and (columns["cells"] or not gesture)
    return Row(
        path=find_in(folder, columns["take"]),
        gesture=gesture,
        cells=_parse_cells(columns["cells"], layout) if has_cells else None,
        columns=columns,
        baseline=find_in(folder, columns["baseline"]) if columns.get("baseline") else None,
    )


def _parse_cells(text: str, layout: Layout | None) -> tuple[int, ...]:
    # A spreadsheet writes a lone 7 as 7.0 or 7,00. There is no cell 0 to mistake that for.
    words = re.sub(r"(?<=\d)[.,]0+\b", "", text).replace(",", " ").replace(";", " ").split()
    if not all(word.isdecimal() and int(word) >= 1 for word in words):
        raise ValueError(f"`cells` is {text!r}, not numbers from 1 separated by spaces")
    cells = tuple(sorted({int(word) for word in words}))
    if cells and layout and layout.grid and cells[-1] > layout.grid.cell_count:
        raise ValueError(f"cell {cells[-1]} is outside the grid of {layout.grid.cell_count} cells")
    return cells


def _assign_baselines(rows: list[Row]) -> tuple[Row, ...]:
    first_empty: dict[str | None, Path] = {}
    for row in rows:
        if row.cells == ():
            first_empty.setdefault(row.columns.get("day"), row.path)
    baselines = [row.baseline or first_empty.get(row.columns.get("day")) for row in rows]
    used = set(baselines)
    return tuple(
        replace(row, baseline=baseline, is_baseline=row.path in used)
        for row, baseline in zip(rows, baselines, strict=True)
    )
