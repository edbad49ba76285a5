"""Chooses which rows are trained on, validated on and tested on. No take is ever split."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from stirwave.errors import UserError
from stirwave.inference.metadata import TrainingData
from stirwave.storage.datasets import Row
from stirwave.storage.text import natural_order

TEST_SPLIT = "split=test"
_GROUP_COLUMNS = ("person", "user", "day", "date")
_TEST_SHARE = 0.2


class HasColumns(Protocol):
    @property
    def columns(self) -> Mapping[str, str]: ...


@dataclass(frozen=True)
class Split[R: HasColumns]:
    train: list[R]
    test: list[R]
    hold_out: str | None  # COLUMN=VALUE[,VALUE]; None where the test rows were drawn at random


def hold_out[R: HasColumns](
    rows: Sequence[R],
    choice: str | None,
    label: Callable[[R], Hashable] = lambda _: None,
    seed: int = 0,
) -> Split[R]:
    """`choice` is COLUMN[=VALUE[,VALUE]]; a lone column gives up its last fifth of values.

    By default the test rows are `split=test`, else whole people or days, else a share of each
    `label`. Rows with `split=test` are never trained on, whatever the choice.
    """
    choice = choice or _default_choice(rows)
    if choice is None:
        return Split(*set_aside(rows, _TEST_SHARE, label, seed), None)
    column, _, value = (part.strip() for part in choice.partition("="))
    column = column.lower()
    values = _values(rows, column)
    if not values:
        known = ", ".join(rows[0].columns) if rows else "none"
        raise UserError(f"there is no column {column!r} to hold out; the columns are {known}")
    if not value and column == "split":
        value = "test"
    value = value or ",".join(values[-max(1, round(len(values) * _TEST_SHARE)) :])
    choice = f"{column}={value}"
    test = [row for row in rows if matches(row, choice)]
    if not test:
        raise UserError(f"no row has {choice}; its values are {', '.join(values[:20])}")
    train = [row for row in rows if not matches(row, choice) and not matches(row, TEST_SPLIT)]
    return Split(train, test, choice)


def set_aside[R: HasColumns](
    rows: Sequence[R], share: float, label: Callable[[R], Hashable], seed: int = 0
) -> tuple[list[R], list[R]]:
    """The rest, and about `share` of each label's rows. A label's last row is never set aside."""
    by_label = defaultdict(list)
    for index, row in enumerate(rows):
        by_label[label(row)].append(index)
    generator = random.Random(seed)
    aside: set[int] = set()
    for indices in by_label.values():
        count = min(len(indices) - 1, max(1, round(len(indices) * share)))
        aside.update(generator.sample(indices, count))
    rest = [row for index, row in enumerate(rows) if index not in aside]
    return rest, [rows[index] for index in sorted(aside)]


def matches(row: HasColumns, choice: str) -> bool:
    column, _, value = choice.casefold().partition("=")
    own = row.columns.get(column, "").casefold()
    return own == value or own in map(str.strip, value.split(","))


def unseen_rows(rows: Sequence[Row], data: TrainingData, choice: str | None = None) -> list[Row]:
    """The rows to score a model on: never one that it saw.

    They are those of `choice` or, in the dataset it was trained on, those that it held out.
    """
    seen_takes = set(data.seen_takes)

    def was_seen(row: Row) -> bool:
        try:
            return bool(seen_takes) and row.open().fingerprint() in seen_takes
        except UserError:
            return False  # scoring names and counts it

    unseen = [row for row in rows if not row.is_baseline and not was_seen(row)]
    is_own_dataset = len(unseen) < sum(not row.is_baseline for row in rows)
    if choice:
        chosen = hold_out(rows, choice).hold_out or choice
        unseen = [row for row in unseen if matches(row, chosen)]
    elif is_own_dataset and data.hold_out:
        unseen = [row for row in unseen if matches(row, data.hold_out)] or unseen
    if not unseen:
        raise UserError("there is no row to score: the model was trained on all of them")
    return unseen


def _values(rows: Sequence[HasColumns], column: str) -> list[str]:
    return sorted({row.columns.get(column, "") for row in rows} - {""}, key=natural_order)


def _default_choice(rows: Sequence[HasColumns]) -> str | None:
    if any(matches(row, TEST_SPLIT) for row in rows):
        return TEST_SPLIT
    return next((column for column in _GROUP_COLUMNS if len(_values(rows, column)) > 1), None)
