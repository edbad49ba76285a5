"""Runs a signal enhancement network (SEN), which removes leakage from complex Doppler frames."""

from typing import Literal

import numpy as np
from pydantic import Field

from stirwave.errors import UserError
from stirwave.features.doppler import BINS
from stirwave.inference.model import Model, ModelError
from stirwave.schema import Schema

MIN_WINDOW = 31
MAX_WINDOW = 1000
FRAMES_AT_ONCE = 256  # more falls out of the processor's cache


class SenSettings(Schema):
    window: int = Field(125, ge=MIN_WINDOW, le=MAX_WINDOW)  # samples at 1000 a second
    window_type: Literal["gaussian"] = "gaussian"
    scale_frames: int = Field(200, ge=1, le=6000)  # the trailing stretch that stands for a clip


def as_parts(frames: np.ndarray) -> np.ndarray:
    """complex [frames, 121] -> float32 [frames, 2, 121]."""
    parts = np.empty((len(frames), 2, frames.shape[1]), np.float32)
    parts[:, 0], parts[:, 1] = frames.real, frames.imag
    return parts


class Sen:
    def __init__(self, model: Model) -> None:
        if model.info.task != "sen":
            raise UserError(f"{model.name} is a {model.info.task} model, not a SEN")
        self.model = model
        self.settings = model.settings(SenSettings)
        self.window = self.settings.window

    def run(self, frames: np.ndarray) -> np.ndarray:
        """The bare network: complex [frames, 121], scaled to about 1 at most -> magnitudes."""
        magnitudes = np.empty(frames.shape, np.float32)
        for start in range(0, len(frames), FRAMES_AT_ONCE):
            chunk = slice(start, start + FRAMES_AT_ONCE)
            output = self.model.run(as_parts(frames[chunk]))[0]
            if output.shape != frames[chunk].shape:
                raise ModelError(f"the model returned shape {output.shape}, not [frames, {BINS}]")
            magnitudes[chunk] = output
        return magnitudes

    def enhance(self, frames: np.ndarray) -> np.ndarray:
        """A whole clip, as a stream would give it: complex [links, frames, 121] -> magnitudes."""
        return SenStream(self, len(frames)).step(frames)


class SenStream:
    """Scales each link's frames for the network, and the result back to the frames' own units.

    The published recipe divides a link by its largest magnitude over the clip. A stream has no
    clip, so each frame is divided by the largest over a trailing stretch that ends with it.
    """

    def __init__(self, sen: Sen, link_count: int) -> None:
        self._sen = sen
        self._peaks = np.zeros((link_count, sen.settings.scale_frames - 1), np.float32)

    def step(self, frames: np.ndarray) -> np.ndarray:
        """complex64 [links, frames, 121] -> float32 magnitudes of the same shape."""
        count, span = frames.shape[1], self._sen.settings.scale_frames
        peaks = np.concatenate([self._peaks, np.abs(frames).max(2)], axis=1, dtype=np.float32)
        self._peaks = peaks[:, count:]
        # Maxima over stretches that double in length, so a few calls cover any span.
        covered = 1
        while covered < span:
            shift = min(covered, span - covered)
            peaks = np.maximum(peaks[:, shift:], peaks[:, :-shift])
            covered += shift
        scale = peaks[..., None]
        scaled = frames * (1 / np.maximum(scale, np.float32(1e-30)))
        magnitudes = self._sen.run(scaled.reshape(-1, BINS)).reshape(frames.shape)
        magnitudes *= scale
        return magnitudes
