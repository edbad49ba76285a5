"""What a gesture model is trained from: takes of raw logs, or takes that are already spectra."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.errors import UserError
from stirwave.events import NO_GESTURE
from stirwave.inference.metadata import Origin
from stirwave.layout import Link
from stirwave.site.file import load_site
from stirwave.storage.datasets import Row, open_dataset

# Given a generator, it may draw another view of the same gesture. It may raise UserError.
type View = Callable[[np.random.Generator | None], np.ndarray]


@dataclass(frozen=True)
class SpectrumTake:
    """One gesture, from its start to its end, as a Doppler spectrum per link."""

    gesture: str
    columns: Mapping[str, str]
    fingerprint: str
    frame_rate_hz: float
    power: View  # at any scale, float32 [links, frames, 121], -60 to 60 Hz; 0 for a missing link
    bands: View | None = None  # the same in bands, where that is quicker than through the bins


@dataclass(frozen=True)
class Source:
    takes: Sequence[Row] | Sequence[SpectrumTake]
    links: tuple[Link, ...] | None  # None: those of the takes' logs
    origin: Origin
    description: str
    rate_hz: float | None = None  # None: measured from the takes' logs
    window: int = 125  # of the spectra, where the takes are spectra
    unreadable: Sequence[str] = ()  # one line a file, naming it and the cause
    is_for_site: bool = False  # projected onto a real site, so its model will meet live input only


def open_labelled(
    path: Path, site: Path | None = None, gestures: Sequence[str] | None = None
) -> Source:
    """A dataset with a `labels.csv`. Takes of no gesture stay, whichever `gestures` are chosen."""
    dataset = open_dataset(path)
    rows = [row for row in dataset.rows if row.gesture]
    if not rows:
        raise UserError(f"{dataset.folder} has no takes with a `gesture` label")
    wanted = wanted_gestures(path, rows, gestures) | {NO_GESTURE}
    rows = [row for row in rows if str(row.gesture).casefold() in wanted]
    layout = load_site(site).layout if site else dataset.layout
    description = f"takes in {dataset.folder.resolve().name}"
    return Source(rows, layout.links if layout else None, dataset.origin, description)


def wanted_gestures(path: Path, rows: Sequence[Row], gestures: Sequence[str] | None) -> set[str]:
    """The labels that `--gestures` chooses, in lower case."""
    present = {str(row.gesture).casefold() for row in rows}
    wanted = {name.strip().casefold() for name in gestures or ["all"]}
    if wanted == {"all"}:
        return present
    if missing := sorted(wanted - present):
        raise UserError(f"{path} has no {missing[0]!r}; it has {', '.join(sorted(present))}")
    return wanted
