"""What a training run is about to learn from, said before it starts."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

log = logging.getLogger(__name__)


THIN_TAKES = 10
NAMED_AT_MOST = 10


@dataclass(frozen=True)
class Summary:
    counts: dict[str, dict[str, int]]  # takes by part (train, validation, test) and label
    warnings: tuple[str, ...]
    unreadable: tuple[str, ...]  # one line a file, naming it and the cause


def summarise(
    labels: Sequence[str],
    parts: Mapping[str, Sequence[str | set[str]]],
    *,
    unreadable: Sequence[str] = (),
    thin: int = THIN_TAKES,
    noun: str = "class",
) -> Summary:
    """Prints the summary to standard error.

    `parts` has the training first, and in each part every take's label, or its set of labels.
    """
    counters = {
        part: Counter(
            label for take in takes for label in ([take] if isinstance(take, str) else take)
        )
        for part, takes in parts.items()
    }
    counts = {part: {label: seen[label] for label in labels} for part, seen in counters.items()}
    training = next(iter(counts.values()))
    warnings = []
    if absent := [label for label in labels if not training[label]]:
        warnings.append(f"no training takes for {noun} {_some(absent)}")
    if few := [f"{label} ({count})" for label, count in training.items() if 0 < count < thin]:
        warnings.append(f"too thin, with under {thin} training takes: {noun} {_some(few)}")
    if unreadable:
        warnings.append(f"{len(unreadable)} could not be read, and training goes on without them")

    table = Table(noun, *(Column(part, justify="right") for part in counts), box=None)
    for label in labels:
        table.add_row(Text(label), *(str(part[label]) for part in counts.values()))
    table.add_row("all takes", *(str(len(takes)) for takes in parts.values()), style="bold")
    Console(stderr=True).print(table)
    for line in unreadable:
        log.warning(f"skipped: {line}")
    for line in warnings:
        log.warning(f"warning: {line}")
    return Summary(counts, tuple(warnings), tuple(unreadable))


def _some(names: Sequence[str]) -> str:
    more = len(names) - NAMED_AT_MOST
    return ", ".join(names[:NAMED_AT_MOST]) + (f" and {more} more" if more > 0 else "")
