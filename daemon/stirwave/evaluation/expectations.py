"""Compares a replay's events with saved ones, for users' own regression tests."""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stirwave.errors import UserError
from stirwave.events import Event, parse_event
from stirwave.schema import describe_problem

# Another processor rounds float32 differently. Times are whole microseconds, and must agree.
SCORE_TOLERANCE = 2e-3
_TIME_TOLERANCE_S = 2e-6


def read_events(path: Path) -> Iterator[Event]:
    """The output of `--json`: one event a line."""
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield parse_event(line)
            except ValidationError as error:
                problem = describe_problem(error)
                raise UserError(f"{path}, line {number} is not an event: {problem}") from None


def first_difference(events: Iterable[Event], expected: Iterable[Event]) -> str | None:
    for number, (event, wanted) in enumerate(itertools.zip_longest(events, expected), 1):
        if not (event and wanted and _agree(event.model_dump(), wanted.model_dump())):
            got, want = (each.model_dump_json() if each else "the end" for each in (event, wanted))
            return f"event {number} differs\n  expected {want}\n  got      {got}"
    return None


def _agree(got: Any, wanted: Any, tolerance: float = SCORE_TOLERANCE) -> bool:
    if isinstance(got, dict):
        return got.keys() == wanted.keys() and all(
            _agree(got[name], wanted[name], _TIME_TOLERANCE_S if name == "t" else tolerance)
            for name in got
        )
    if isinstance(got, tuple):
        return len(got) == len(wanted) and all(map(_agree, got, wanted, strict=True))
    if isinstance(got, float):
        return math.isclose(got, wanted, rel_tol=0, abs_tol=tolerance)
    return got == wanted
