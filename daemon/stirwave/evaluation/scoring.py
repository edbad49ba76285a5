"""What scoring any task shares: the walk over a dataset's rows, and figures that may not exist."""

import logging
from collections.abc import Callable, Sequence
from typing import SupportsFloat

from stirwave.errors import UserError
from stirwave.inference.model import ModelError
from stirwave.storage.datasets import Row

type OnRow = Callable[[int, int], None]  # rows done, and rows in all

log = logging.getLogger(__name__)


def score_each[Score](
    rows: Sequence[Row], score: Callable[[Row], Score], on_row: OnRow | None
) -> tuple[list[Score], tuple[str, ...]]:
    """The scores, and a line for each take that gave none. Raises if no take gave one."""
    scores, unreadable = [], []
    for done, row in enumerate(rows, 1):
        try:
            scores.append(score(row))
        except (UserError, ModelError, OSError) as error:
            unreadable.append(row.blame(error))
        if on_row:
            on_row(done, len(rows))
    if unreadable and not scores:
        raise UserError(f"no take could be scored: {unreadable[0]}")
    for line in unreadable:
        log.warning("skipped: %s", line)
    return scores, tuple(unreadable)


def print_unreadable(unreadable: Sequence[str]) -> None:
    if unreadable:
        print(f"{len(unreadable)} takes could not be scored")


def ratio(part: SupportsFloat, whole: SupportsFloat) -> float | None:
    return float(part) / float(whole) if whole else None


def shown(value: float | None, form: str) -> str:
    return "-" if value is None else form.format(value)
