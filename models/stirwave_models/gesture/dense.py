"""Streams for thousands of bare spectra, where training is bound by how many gestures it can see.

The gestures of a batch follow each other closely, with a few other motions among them, and all are
varied together. Some stay plain, since those teach fastest. The others are made to look measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stirwave.evaluation.gesture_events import Truth
from stirwave.features.bands import BAND_RATE_HZ
from stirwave_models.gesture import looks, variations
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.streams import Stream

MEASURED_SHARE = 0.3
SITE_MEASURED_SHARE = 0.9  # a site's model will meet nothing else
_NARROWED_SHARE = 0.2  # of those that look measured
_OTHERS_PER_GESTURE = 0.08
_BYSTANDER_SHARE, _ARM_SHARE, _RESTLESS_SHARE = 0.45, 0.3, 0.15  # the rest are gestures cut short
_GAP_FRAMES, _LONG_GAP_FRAMES, _LONG_GAP_SHARE = (6, 14), 50, 0.08
_DROPPED_LINK_SHARE = 0.015
_NOISE_FRAMES = 200
_WAVER_FRAMES = 1.0  # how far a motion runs ahead of its steady pace, or behind


@dataclass(frozen=True, eq=False)
class DenseStream(Stream):
    unnamed: list[Truth]  # simulated arms: to be found, but not ours to name

    def targets(self, labels: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        label, ended, since_s = super().targets(labels)
        arms = Stream(self.frames, self.unnamed).targets([each.label for each in self.unnamed])[1]
        return label, np.where(arms == 0, ended, arms), since_s


@dataclass(frozen=True, eq=False)
class _Motion:
    frames: np.ndarray  # [frames, links, bands], with peaks of about 1
    stride: float  # its frames for each of the stream's
    is_measured: bool
    label: str | None
    is_cut_off: bool  # the packets stop after it, as at the end of a take


class DenseComposer:
    def __init__(
        self, clips: Sequence[Clip], others: Sequence[Clip], measured_share: float
    ) -> None:
        self.gestures = [clip for clip in clips if clip.is_gesture]
        self._bystanders = [clip for clip in others if not clip.is_gesture]
        self._arms = [clip for clip in others if clip.is_gesture]
        self._measured_share = measured_share

    def compose(self, rng: np.random.Generator, chosen: Sequence[int], multiple: int) -> Stream:
        """The gestures at the indices `chosen`, in a stream whose length is a `multiple`."""
        motions: list[_Motion] = []
        people = {}  # by their place among the motions, which only keep room for them
        for index in chosen:
            motions.append(self._perform(rng, self.gestures[index]))
            kind = rng.random() / _OTHERS_PER_GESTURE
            if kind < _BYSTANDER_SHARE + _ARM_SHARE:
                if group := self._bystanders if kind < _BYSTANDER_SHARE else self._arms:
                    person = people[len(motions)] = _vary_person(
                        rng, group[rng.integers(len(group))]
                    )
                    motions.append(_Motion(np.zeros_like(person[0]), 1, True, None, False))
            elif kind < 1:
                motions.append(_no_gesture(rng, motions[-3:], kind > 1 - _RESTLESS_SHARE))
        frames, firsts, counts = _join(rng, motions, multiple)
        unnamed = []
        for number, (person_frames, span_s) in people.items():
            frames[firsts[number] :][: len(person_frames)] += person_frames
            if span_s:
                unnamed.append(Truth("arm", *np.add(span_s, firsts[number] / BAND_RATE_HZ)))
        truths = [
            Truth(motion.label, first / BAND_RATE_HZ, (first + count - 1) / BAND_RATE_HZ)
            for motion, first, count in zip(motions, firsts, counts, strict=True)
            if motion.label
        ]
        frames = np.pad(frames, [(CONTEXT_FRAMES, 0), (0, 0), (0, 0)])
        return DenseStream(frames.swapaxes(0, 1), truths, unnamed)

    def _perform(self, rng: np.random.Generator, clip: Clip) -> _Motion:
        frames, is_measured = clip.read(rng), rng.random() < self._measured_share
        if is_measured and rng.random() < _NARROWED_SHARE:
            frames = looks.narrow(rng, frames)
        pace, size = np.exp(rng.normal(0, 0.06, 2)).tolist()
        frames = variations.speed_up(frames, pace * size)
        if is_measured:
            frames = variations.smear(rng, looks.add_wall_echoes(rng, frames))
        stride = pace * clip.frame_rate_hz / BAND_RATE_HZ
        is_cut_off = rng.random() < (0.05 if is_measured else 0.3)
        return _Motion(frames, stride, is_measured, clip.label, is_cut_off)


def _vary_person(
    rng: np.random.Generator, clip: Clip
) -> tuple[np.ndarray, tuple[float, float] | None]:
    """A simulated person's frames, and the span of their gesture if they make one."""
    frames = clip.read(rng)
    if not clip.is_gesture:
        first = int(rng.integers(max(1, len(frames) - 80)))
        frames = frames[first : first + int(rng.integers(60, 130))]
    gain = variations.link_gains(rng, rng.normal(-0.5, 1.2), 0.4, frames.shape[1])
    order = rng.permutation(len(gain)) if rng.random() < 0.5 else slice(None)
    speed = np.exp(rng.normal(-0.2 * clip.is_gesture, 0.25))  # simulated arms are brisk
    return variations.rescale(frames[:, order], speed, gain), clip.span_s


def _no_gesture(rng: np.random.Generator, recent: list[_Motion], is_restless: bool) -> _Motion:
    """Scraps of gestures that go on for too long, or the start of one that a gap cuts short."""
    last = recent[-1]
    if is_restless:
        count = int(len(last.frames) + rng.uniform(40, 100) * last.stride)
        frames = variations.mingle(rng, [each.frames for each in recent if each.label], count)
        return _Motion(frames, last.stride, last.is_measured, None, False)
    start = last.frames[: int(len(last.frames) * rng.uniform(0.1, 0.3)) + 1]
    return _Motion(start, last.stride, last.is_measured, None, True)


def _join(
    rng: np.random.Generator, motions: list[_Motion], multiple: int
) -> tuple[np.ndarray, list[int], list[int]]:
    """[frames, links, bands] in rooms of any level, and each motion's first frame and length."""
    size, links = len(motions), motions[0].frames.shape[1]
    lasts = np.array([len(motion.frames) - 1 for motion in motions])
    strides, measured, cut_off = (
        np.array([getattr(motion, name) for motion in motions])
        for name in ("stride", "is_measured", "is_cut_off")
    )
    # A measured motion has a frame more at each end, to fade in and out.
    counts = (lasts / strides).astype(int) + 1 + 2 * measured
    slots = counts + rng.integers(*_GAP_FRAMES, size)
    slots += rng.integers(_LONG_GAP_FRAMES, size=size) * (rng.random(size) < _LONG_GAP_SHARE)
    slots[-1] += -slots.sum() % multiple
    firsts, owner = slots.cumsum() - slots, np.repeat(np.arange(size), slots)
    age = np.arange(len(owner)) - firsts[owner]

    tape = torch.from_numpy(np.concatenate([motion.frames for motion in motions]))
    wavering = age + _WAVER_FRAMES * variations.smooth_noise(rng, len(age), 10)
    positions = np.clip((wavering - measured[owner]) * strides[owner], 0, lasts[owner])
    before = torch.from_numpy(positions.astype(int) + ((lasts + 1).cumsum() - lasts - 1)[owner])
    after = tape.index_select(0, (before + 1).clamp(max=len(tape) - 1))
    frames = tape.index_select(0, before).lerp_(after, _factor(positions[:, None] % 1))

    depth = measured * np.minimum(rng.uniform(0.6, 1.3, size), 1)
    frames.addcmul_(looks.speckle(rng, len(owner), links).mul_(frames), _factor(depth[owner, None]))
    level = 10 ** rng.uniform(-4.6, -2, (size, 1)) * (
        rng.random((size, links)) > _DROPPED_LINK_SHARE
    )
    spread = np.where(measured, rng.uniform(0.3, 1.3, size), 0.3)[:, None]
    gain = level * np.exp(spread * rng.standard_normal((size, links)))
    swell = variations.smooth_noise(rng, len(owner) * links, 6).reshape(links, -1).T
    swell *= (measured * rng.uniform(0, 0.8, size) * rng.random(size))[owner, None]
    fade = 1 + measured * rng.integers(3, size=size)
    edges = np.clip(np.minimum(age + 1, counts[owner] - age) / fade[owner], 0, 1) ** 2
    frames *= _factor(gain[owner] * np.exp(swell) * edges[:, None])

    # A motion's quiet comes after it, so that it has the same level while the answer is due.
    noise = level * 10 ** (rng.uniform(-3.2, -2.1, (size, 1)) + 0.7 * measured[:, None])
    is_heard = (age < counts[owner]) | ~cut_off[owner]
    frames.addcmul_(_quiet(rng, len(owner), links), _factor(noise[owner] * is_heard[:, None]))
    return frames.numpy(), firsts.tolist(), counts.tolist()


def _quiet(rng: np.random.Generator, frames: int, links: int) -> Tensor:
    quiet = torch.from_numpy(variations.background(rng, _NOISE_FRAMES, links))
    quiet *= 1 + rng.uniform(0.1, 0.5) * looks.speckle(rng, _NOISE_FRAMES, links)
    return quiet.index_select(0, torch.arange(frames) % _NOISE_FRAMES)


def _factor(values: np.ndarray) -> Tensor:
    """[frames, links or 1], to scale every band alike."""
    return torch.from_numpy(values.astype(np.float32))[..., None]
