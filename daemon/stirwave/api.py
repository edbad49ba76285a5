"""The library's front door: paths in, arrays and events out. `import stirwave` gives these."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from stirwave.arrays import Features, doppler_spectra, mltf_images
from stirwave.csi.align import SegmentEnd
from stirwave.csi.block import Block
from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.features.doppler import MAX_WINDOW, MIN_WINDOW
from stirwave.inference.sen import Sen
from stirwave.layout import Layout
from stirwave.site.file import load_site
from stirwave.storage.given_baselines import open_baseline
from stirwave.storage.models import load_model
from stirwave.storage.playback import OnBytes, take_blocks
from stirwave.storage.replays import open_replay, with_offsets, with_rate
from stirwave.storage.takes import open_take

PathLike = str | Path


@dataclass(frozen=True)
class Reading:
    """How to read a take, where the defaults do not serve."""

    site: PathLike | None = None  # gives the links and their order
    rate_hz: float | None = None  # where the card's clock is dead
    offsets_s: Mapping[str, float] | None = None  # how late each link's log started
    on_bytes: OnBytes | None = None  # told of progress

    def blocks(self, path: PathLike) -> tuple[Iterator[Block | SegmentEnd], Layout]:
        take = with_offsets(open_take(path), self.offsets_s or {})
        layout = with_rate(
            load_site(self.site).layout if self.site else take.layout(), self.rate_hz
        )
        return take_blocks(take, layout, self.on_bytes), layout


_PLAIN = Reading()


def dfs(take: PathLike, window: int = 251, reading: Reading = _PLAIN) -> Features:
    """Doppler magnitudes, [links, frames, 121]. `window` counts samples at 1000 a second."""
    if not MIN_WINDOW <= window <= MAX_WINDOW:
        raise UserError(f"the window must be from {MIN_WINDOW} to {MAX_WINDOW} samples")
    return doppler_spectra(*reading.blocks(take), window)


def sen(take: PathLike, model: PathLike = "bundled:sen-251", reading: Reading = _PLAIN) -> Features:
    """Doppler magnitudes without spectral leakage, [links, frames, 121]."""
    loaded = load_model(model)
    if loaded.info.task != "sen":
        raise UserError(f"{model} is a {loaded.info.task} model, not a SEN")
    network = Sen(loaded)
    return doppler_spectra(*reading.blocks(take), network.window, network)


def mltf(take: PathLike, baseline: PathLike | None = None, reading: Reading = _PLAIN) -> Features:
    """Amplitude over the empty room's in dB, [images, 90, 90, links]."""
    blocks, layout = reading.blocks(take)
    return mltf_images(blocks, layout, open_baseline(Path(baseline), layout) if baseline else None)


def replay(
    take: PathLike,
    models: Sequence[PathLike] | PathLike = (),
    baseline: PathLike | None = None,
    reading: Reading = _PLAIN,
) -> Iterator[Event]:
    """The events of a take or a recording, as `stirwave replay` gives them."""
    if isinstance(models, PathLike):
        models = [models]
    opened = open_replay(
        Path(take),
        load_site(reading.site) if reading.site else None,
        [load_model(model) for model in models],
        Path(baseline) if baseline else None,
        reading.rate_hz,
        reading.offsets_s,
    )
    return itertools.chain.from_iterable(opened.steps(on_bytes=reading.on_bytes))
