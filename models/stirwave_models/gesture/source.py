"""What a gesture model can be trained from: takes of raw logs, or takes that are already spectra."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.inference.metadata import Origin
from stirwave.layout import Link
from stirwave.storage.datasets import Row


@dataclass(frozen=True)
class SpectrumTake:
    """One gesture, from its start to its end, as a Doppler spectrum per link."""

    gesture: str
    columns: Mapping[str, str]
    fingerprint: str
    frame_rate_hz: float
    # Power at any scale, float32 [links, frames, 121], from -60 to 60 Hz; 0 for a missing link.
    # Given a generator, it may draw another view of the same gesture. It may raise UserError.
    power: Callable[[np.random.Generator | None], np.ndarray]


@dataclass(frozen=True)
class Source:
    takes: Sequence[Row] | Sequence[SpectrumTake]
    links: tuple[Link, ...] | None  # None: those of the takes' logs
    origin: Origin
    description: str
    rate_hz: float | None = None  # None: measured from the takes' logs
    window: int = 125  # of the spectra, where the takes are spectra
    unreadable: Sequence[str] = ()  # one line a file, naming it and the cause
