"""Streams for thousands of bare spectra, where training is bound by how many gestures it can see.

An ordinary stream is mostly quiet and other motion, and each gesture in it is varied in many small
steps. Here only a few gestures of each batch come that way, to teach what is no gesture. The rest
follow back to back, and are varied together, at under half the cost.
"""

from collections.abc import Sequence

import numpy as np

from stirwave.evaluation.gesture_events import Truth
from stirwave.features.bands import BAND_RATE_HZ
from stirwave_models.gesture import variations
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.streams import Composer, Stream, add_grain

LEAST_TAKES = 1000
MOST_STEPS = 9000
LEARNING_RATE = 0.008
GESTURES_PER_BATCH = 64
OTHER_SHARE = 0.9
_ORDINARY = 7
_GAP_FRAMES = (6, 14)
_NOISE_FRAMES = 200
_ROUGH_SHARE = 0.6
_CUT_OFF_SHARE = 0.1
_DROPPED_LINK_SHARE = 0.01


class DenseComposer(Composer):
    def compose(self, rng: np.random.Generator, chosen: Sequence[int], multiple: int) -> Stream:
        ordinary = super().compose(rng, chosen[:_ORDINARY], 1)
        pieces, truths = [ordinary.frames.swapaxes(0, 1)], list(ordinary.truths)
        count, noise = len(pieces[0]) - CONTEXT_FRAMES, None
        for index in chosen[_ORDINARY:]:
            clip = self.gestures[index]
            motion = _vary(rng, clip)
            length, links, _ = motion.shape
            if noise is None:
                noise = variations.background(rng, _NOISE_FRAMES, links)
            # The quiet comes last, so that it has this gesture's level while the answer is due.
            stop = length + int(rng.integers(*_GAP_FRAMES))
            first = int(rng.integers(_NOISE_FRAMES))
            frames = noise.take(range(first, first + stop), 0, mode="wrap")
            frames *= np.float32(10 ** rng.uniform(-3.5, -1.2))
            frames[:length] += motion
            if rng.random() < _CUT_OFF_SHARE:  # the packets stop, as at the end of a take
                frames[length:] = 0
            heard = rng.random((links, 1)) > _DROPPED_LINK_SHARE
            frames *= heard * np.float32(10 ** rng.uniform(-4.6, -2))
            truths.append(
                Truth(clip.label, count / BAND_RATE_HZ, (count + length - 1) / BAND_RATE_HZ)
            )
            pieces.append(frames)
            count += stop
        pieces.append(np.zeros((-count % multiple, *pieces[0].shape[1:]), np.float32))
        joined = np.concatenate(pieces)
        add_grain(rng, joined[len(pieces[0]) :], rng.uniform(0, 0.25))
        return Stream(joined.swapaxes(0, 1), truths)


def _vary(rng: np.random.Generator, clip: Clip) -> np.ndarray:
    frames = clip.read(rng)
    pace, size = np.exp(rng.normal(0, 0.06, 2))
    is_rough = rng.random() < _ROUGH_SHARE
    gain = np.exp(rng.normal(0, rng.uniform(0.5, 2) if is_rough else 0.3, frames.shape[1]))
    frames = variations.rescale(frames, pace * size, gain)
    stride = pace * clip.frame_rate_hz / BAND_RATE_HZ
    frames = variations.resample(frames, np.arange(0, len(frames) - 0.5, stride))
    if not is_rough:
        return frames
    return variations.fade(variations.roughen(rng, frames), int(rng.integers(5)))
