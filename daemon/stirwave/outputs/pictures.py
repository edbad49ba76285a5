"""Pictures of CSI, spectra and MLTF images."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stirwave.errors import UserError
from stirwave.storage.atomic import atomic_open

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_COLUMNS = 2000  # more than a picture can show
_MAX_PANELS = 16


def new_figure(width_in: float, height_in: float) -> Figure:
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise UserError("pictures need matplotlib: install stirwave's `plot` extra") from None
    matplotlib.rcParams["text.parse_math"] = False  # a name with dollar signs stays text
    return Figure(figsize=(width_in, height_in), dpi=110, layout="constrained")


def check_picture(path: Path) -> None:
    """Raises before the work, not after it."""
    if path.suffix.lower() != ".png":
        raise UserError(f"{path} must end in .png")
    new_figure(1, 1)


def save_figure(figure: Figure, path: Path) -> None:
    with atomic_open(path) as file:
        figure.savefig(file, format="png")


def draw_export(what: str, t: np.ndarray, values: np.ndarray, links: Sequence[str]) -> Figure:
    if len(t) == 0:
        raise UserError("the take is too short for a picture")
    if what == "mltf":
        return _draw_image(values[-1], links[:_MAX_PANELS])
    if what == "csi":
        shown = _nearest_columns(t)
        amplitude = abs(values[shown, :, :, 0]).transpose(2, 0, 1)
        names = [f"{links[0]}, antenna {antenna}" for antenna in "ABC"]
        return _draw_strips(amplitude, t, names, "Subcarrier", (0.5, 30.5))
    spectra = values[:_MAX_PANELS, _nearest_columns(t)]
    # Each frame to its own peak, but not so far that the noise of a still room lights up.
    peaks = spectra.max(2, keepdims=True)
    floor = np.percentile(peaks, 90, axis=1, keepdims=True) / 3 + 1e-12
    return _draw_strips(spectra / np.maximum(peaks, floor), t, links, "Doppler (Hz)", (-60.5, 60.5))


def _nearest_columns(t: np.ndarray) -> np.ndarray:
    """Packets and segments are not evenly spaced, and a picture's columns are."""
    return t.searchsorted(np.linspace(t[0], t[-1], min(len(t), _MAX_COLUMNS))).clip(max=len(t) - 1)


def _draw_strips(
    strips: np.ndarray, t: np.ndarray, names: Sequence[str], label: str, span: tuple[float, float]
) -> Figure:
    """`strips` is [panels, time, values]."""
    figure = new_figure(9, 0.6 + 1.45 * len(strips))
    panels = figure.subplots(len(strips), sharex=True, squeeze=False)[:, 0]
    for panel, strip, name in zip(panels, strips, names, strict=False):
        extent = (0, max(t[-1] - t[0], 1e-3), *span)
        panel.imshow(strip.T, origin="lower", aspect="auto", extent=extent, cmap="magma")
        panel.text(0.008, 0.95, name, color="white", va="top", transform=panel.transAxes)
        panel.set_ylabel(label)
    panels[-1].set_xlabel("Time (s)")
    return figure


def _draw_image(image: np.ndarray, links: Sequence[str]) -> Figure:
    columns = math.ceil(math.sqrt(len(links)))
    rows = math.ceil(len(links) / columns)
    figure = new_figure(1.5 + 2.5 * columns, 0.6 + 2.3 * rows)
    for index, name in enumerate(links):
        panel = figure.add_subplot(rows, columns, index + 1, title=name)
        drawn = panel.imshow(image[..., index].T, origin="lower", cmap="RdBu_r", vmin=-10, vmax=10)
    figure.supxlabel("Row of the last image (80 ms each)")
    figure.supylabel("Antenna and subcarrier")
    figure.colorbar(drawn, ax=figure.axes, label="Amplitude over the empty room (dB)")
    return figure
