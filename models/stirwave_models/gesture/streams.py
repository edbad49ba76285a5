"""Joins clips into the endless kind of stream that the network will meet, with its answers.

Between the gestures come quiet, gaps in the packets, the user's own `none` takes, gestures that a
gap cuts short, and long motion made from scraps of gestures. The scraps matter most: they look
exactly like gestures from close by, so only a gesture's whole shape can tell them apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.evaluation.gesture_events import Truth
from stirwave.features.bands import BAND_RATE_HZ, BANDS
from stirwave.inference.gesture import STEP_FRAMES
from stirwave_models.gesture import patterns, variations
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import CONTEXT_FRAMES

# Seconds after a gesture's end. Before and after these, "it has just ended" is wrong.
ANSWER_S = (0.0, 0.7)
_DOUBT_S = (-0.16, 1.0)
_NAMING_S = (-0.3, 0.9)
_GAP_SHARE, _JOIN_SHARE, _DROPPED_LINK_SHARE = 0.25, 0.35, 0.2
_DISTANT_SHARE = 0.5
_ONE_STREAM_SHARE = 0.05  # the sender falls back to one stream
_SAME_PLACE_SHARE = 0.6  # other motion may be where the gestures are, so the pattern must not tell
_SWAPPED_PATTERN_SHARE = 0.5
_GRAIN = np.random.default_rng(0).standard_normal(1 << 18, np.float32)


@dataclass(frozen=True, eq=False)
class Stream:
    frames: np.ndarray  # float32 [links, context + frames, values]
    truths: list[Truth]  # in seconds from the first frame after the context

    def times(self) -> np.ndarray:
        """Of the network's answers."""
        count = self.frames.shape[1] - CONTEXT_FRAMES
        return np.arange(STEP_FRAMES - 1, count, STEP_FRAMES) / BAND_RATE_HZ

    def targets(self, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By step: the label, whether a gesture just ended (-1: either), and how long ago."""
        t = self.times()
        label, ended = np.full(len(t), -1), np.zeros(len(t), np.float32)
        since_s = np.zeros((len(t), 2), np.float32)
        for truth in self.truths:
            naming, doubt, answer = (
                slice(*t.searchsorted(np.add(truth.end, span_s)))
                for span_s in (_NAMING_S, _DOUBT_S, ANSWER_S)
            )
            label[naming], ended[doubt], ended[answer] = labels.index(truth.label), -1, 1
            since_s[naming] = t[naming, None] - (truth.start, truth.end)
        return label, ended, since_s


class Composer:
    """`variety`, from 0 to 1, is how far a gesture is varied: few takes need more of it."""

    def __init__(
        self, clips: Sequence[Clip], others: Sequence[Clip], variety: float, other_share: float
    ) -> None:
        self.gestures = [clip for clip in clips if clip.is_gesture]
        self._by_label: dict[str, list[Clip]] = {}
        for clip in self.gestures:
            self._by_label.setdefault(clip.label, []).append(clip)
        self._others = [
            group for group in ([c for c in clips if not c.is_gesture], others) if group
        ]
        self._variety, self._other_share = variety, other_share

    def compose(self, rng: np.random.Generator, chosen: Sequence[int], multiple: int) -> Stream:
        """The gestures at the indices `chosen`, in a stream whose length is a `multiple`."""
        pieces: list[np.ndarray] = []
        truths, motions = [], []
        for index in chosen:
            clip = self.gestures[index]
            frames, start, end, quiet = self._perform(rng, clip)
            motions.append(_without_noise(frames[int(start) : int(end) + 1], quiet))
            if rng.random() < self._other_share:
                pieces += self._something_else(rng, motions[-4:], quiet, clip.is_measured)
            pieces += _pause(rng, quiet, clip.is_measured)
            before = sum(map(len, pieces))
            truths.append(
                Truth(clip.label, (before + start) / BAND_RATE_HZ, (before + end) / BAND_RATE_HZ)
            )
            pieces.append(frames)
        count = sum(map(len, pieces)) + round(_DOUBT_S[1] * BAND_RATE_HZ)
        size = CONTEXT_FRAMES + count + -count % multiple, *pieces[0].shape[1:]
        joined = np.zeros(size, np.float32)
        stop = CONTEXT_FRAMES + sum(map(len, pieces))
        np.concatenate(pieces, out=joined[CONTEXT_FRAMES:stop])
        add_grain(rng, joined, rng.uniform(0, 0.2 if clip.is_measured else 0.6))
        return Stream(joined.swapaxes(0, 1), truths)

    def _perform(
        self, rng: np.random.Generator, clip: Clip
    ) -> tuple[np.ndarray, float, float, np.ndarray]:
        """Varied frames, the gesture's first and last among them, and frames of its quiet."""
        frames, rate_hz = clip.read(rng), clip.frame_rate_hz
        if frames.shape[2] > BANDS and rng.random() < _SWAPPED_PATTERN_SHARE:
            alike = self._by_label[clip.label]
            frames = patterns.swapped(frames, clip, alike[rng.integers(len(alike))], rng)
        last, links = len(frames) - 1, frames.shape[1]
        start, end = np.minimum(np.multiply(clip.span_s or (0, last), rate_hz), last)
        end = last if clip.span_s is None else end
        pace, size = np.exp(rng.normal(0, (0.15, 0.1)) * (0.4 + 0.6 * self._variety))
        keep_before, keep_after = np.minimum(rng.uniform(0.1, 2, 2), 1)
        positions = variations.bent_positions(
            rng,
            start * (1 - keep_before),
            end + (last - end) * keep_after,
            pace * rate_hz / BAND_RATE_HZ,
            0.3 * self._variety,
        )
        start, end = np.interp((start, end), positions, np.arange(len(positions)))
        spread = 0.3 if clip.is_measured else 0.8
        gain = variations.link_gains(rng, rng.normal(0, 0.5), spread, links)
        if links > 1 and rng.random() < _DROPPED_LINK_SHARE:
            gain[rng.integers(links, size=1 + (links > 3 and rng.random() < 0.3))] = 0
        frames = variations.rescale(variations.resample(frames, positions), pace * size, gain)
        if not clip.is_measured:
            return _surround(rng, variations.roughen(rng, frames), gain > 0)

        lead, tail = frames[3 : int(start)], frames[int(end) + 3 :]
        quiet = max(lead, tail, key=len)
        if len(quiet) < 4:
            order = frames[..., :BANDS].sum((1, 2)).argsort()
            quiet = frames[order[len(frames) // 10 : len(frames) // 5 + 1]]
        if frames.shape[2] > BANDS and rng.random() < _ONE_STREAM_SHARE:
            patterns.drop_second_stream(frames)
        if rng.random() < 0.3:  # a weaker link, or a noisier one
            floor = np.median(quiet[..., :BANDS]) * rng.uniform(0, 3) * (gain > 0)[:, None]
            frames[..., :BANDS] += floor * variations.background(rng, len(frames), links)
        if rng.random() < 0.1:
            lost = int(rng.integers(len(frames)))
            frames[lost : lost + int(rng.integers(1, 5)), rng.integers(links)] = 0
        return frames, start, end, quiet

    def _something_else(
        self, rng: np.random.Generator, motions: list[np.ndarray], quiet: np.ndarray, measured: bool
    ) -> list[np.ndarray]:
        kind, links = rng.random(), quiet.shape[1]
        if kind < 0.1:
            cut = motions[-1][: int(len(motions[-1]) * rng.uniform(0.1, 0.4)) + 1]
            return [
                _repeat(rng, quiet, 20),
                cut + _repeat(rng, quiet, len(cut)),
                _gap(rng, quiet, 15),
            ]
        is_recorded = kind < 0.6 and self._others
        if is_recorded:
            group = self._others[int(rng.integers(len(self._others)))]
            frames = group[int(rng.integers(len(group)))].read(rng)
            first = int(rng.integers(max(1, len(frames) - 100)))
            frames = frames[first : first + int(rng.integers(60, 200))]
            gain = variations.link_gains(rng, rng.normal(0, 0.8), 0.3, links)
            if rng.random() < _DISTANT_SHARE:
                # Somebody far away is as faint as a hand, so the level must not be what tells.
                level = frames[..., :BANDS].max(2).mean() + 1e-12
                gain *= min(1, motions[-1][..., :BANDS].max(2).mean() / level / 2)
            frames = variations.rescale(frames, np.exp(rng.normal(0, 0.2)), gain)
            if frames.shape[2] > BANDS and rng.random() < _SAME_PLACE_SHARE:
                patterns.borrow(frames, _repeat(rng, motions[-1], len(frames)))
        else:
            longest = max(map(len, motions))
            if rng.random() < 0.6:
                frames = variations.mingle(rng, motions, int(longest + rng.integers(25, 110)))
            else:
                frames = variations.draw_out(rng, motions[-1], int(rng.integers(30, 110)))
            gain = variations.link_gains(rng, rng.uniform(-1.5, 2.5), 0.3, links)
            frames = variations.rescale(frames, np.exp(rng.uniform(-0.3, 0.9)), gain)
        if gain.max() < 0.3 or rng.random() < 0.7 or not is_recorded:
            frames += _repeat(rng, quiet, len(frames)) * (frames[..., :1] > 0)
        is_cut_off = rng.random() < _GAP_SHARE
        after = _gap(rng, quiet, 15) if is_cut_off else _repeat(rng, quiet, int(rng.integers(25)))
        return [*_pause(rng, quiet, measured), frames, after]


def plain_view(clip: Clip) -> np.ndarray:
    """A bare spectrum at 25 frames a second, as strong as a usual gesture in a quiet room."""
    frames = clip.read(None)
    positions = np.arange(0, len(frames) - 0.999, clip.frame_rate_hz / BAND_RATE_HZ)
    return np.float32(3e-3) * (variations.resample(frames, positions) + np.float32(1e-3))


def _surround(
    rng: np.random.Generator, gesture: np.ndarray, heard: np.ndarray
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """Puts a gesture of power 1 in a room of any level and noise, with a little quiet round it."""
    before, after = rng.integers(0, 14, 2).tolist()
    count, links, _ = gesture.shape
    frames = variations.background(rng, before + count + after + 25, links)
    frames *= heard[:, None] * np.float32(10 ** rng.uniform(-3.8, -1.3))
    frames[before : before + count] += variations.fade(gesture, int(rng.integers(4)))
    frames *= np.float32(10 ** rng.uniform(-4.5, -1))
    return frames[:-25], before, before + count - 1, frames[-25:]


def _without_noise(frames: np.ndarray, quiet: np.ndarray) -> np.ndarray:
    """So that a scrap can be made louder without its noise giving it away."""
    motion = frames.copy()
    bands = motion[..., :BANDS]
    np.maximum(bands - quiet[..., :BANDS].mean(0), 0.05 * bands, out=bands)
    return motion


def _pause(rng: np.random.Generator, quiet: np.ndarray, measured: bool) -> list[np.ndarray]:
    kind = rng.random()
    if kind < _GAP_SHARE:
        return [_gap(rng, quiet, 8)]
    if kind < _GAP_SHARE + _JOIN_SHARE and measured:
        return []
    return [_repeat(rng, quiet, int(rng.integers(5, 30 if rng.random() < 0.9 else 100)))]


def _gap(rng: np.random.Generator, like: np.ndarray, shortest: int) -> np.ndarray:
    frames = rng.integers(shortest, 30 if rng.random() < 0.7 else 80)
    return np.zeros((frames, *like.shape[1:]), np.float32)


def _repeat(rng: np.random.Generator, frames: np.ndarray, count: int) -> np.ndarray:
    """To and fro, so that there is no seam."""
    phase = (np.arange(count) + rng.integers(len(frames))) % (2 * len(frames))
    return frames[np.minimum(phase, 2 * len(frames) - 1 - phase)]


def add_grain(rng: np.random.Generator, frames: np.ndarray, size: float) -> None:
    bands = frames[..., :BANDS]
    grain = np.resize(_GRAIN[rng.integers(len(_GRAIN) // 2) :], bands.shape)
    bands *= np.exp(grain * np.float32(size))
