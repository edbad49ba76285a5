"""Chooses a spotter's temperature, threshold and patience on validation data."""

import itertools
from collections.abc import Sequence

import numpy as np

from stirwave.evaluation.gesture_events import EventScores, score_events
from stirwave.events import GestureEvent
from stirwave.inference.gesture import GestureSettings
from stirwave.sensing.spotting import Decider, sigmoid, softmax
from stirwave_models.gesture.streams import Stream

_TEMPERATURES = np.geomspace(0.5, 5, 41)
_THRESHOLDS = (0.5, 0.6, 0.7, 0.8)
_PATIENCES_S = (0.08, 0.16, 0.24, 0.32)
_FALSE_EVENT_COST = 2  # in missed gestures: a lamp that switches by itself is the worse fault
_COST_PER_SECOND = 0.05  # of patience, in missed gestures per gesture
_TAKES_PER_SECOND = 3  # its least cost, so that one odd take among few does not slow every event
# Rooms hold stranger motion than validation does, so a near tie goes to the higher threshold.
_CAUTION = 0.05


def fit_temperature(logits: np.ndarray, true: np.ndarray, takes: int) -> float:
    """The most likely one. As in Platt's scaling, `takes` right answers are not proof of all."""
    doubt = 1 / (takes + 2)
    targets = np.eye(logits.shape[1])[true] * (1 - doubt) + doubt / logits.shape[1]
    fits = [(targets * np.log(softmax(logits / t) + 1e-30)).sum() for t in _TEMPERATURES]
    return round(float(_TEMPERATURES[np.argmax(fits)]), 3)


def calibrate(
    settings: GestureSettings,
    labels: Sequence[str],
    streams: Sequence[Stream],
    answers: Sequence[np.ndarray],
    takes: int,
    confidence_only: bool = False,
) -> GestureSettings:
    """`answers` are the network's to `streams`, which were made from `takes` validation takes."""
    true = np.concatenate([stream.targets(labels)[0] for stream in streams])
    joined = np.concatenate(answers)
    spotted = (true >= 0) & (sigmoid(joined[:, -3]) > min(_THRESHOLDS))
    if not spotted.any():
        return settings
    temperature = fit_temperature(joined[spotted, :-3], true[spotted], takes)
    if confidence_only:
        return settings.model_copy(update={"temperature": temperature})

    per_second = max(_COST_PER_SECOND, _TAKES_PER_SECOND / takes)

    def cost(choice: GestureSettings) -> float:
        scores = score_streams(choice, labels, streams, answers)
        faults = scores.gestures - scores.hits + _FALSE_EVENT_COST * scores.false_events
        leaning = per_second * choice.patience_s - _CAUTION * choice.threshold
        return faults / scores.gestures + leaning

    choices = (
        {"temperature": temperature, "threshold": threshold, "patience_s": patience_s}
        for threshold, patience_s in itertools.product(_THRESHOLDS, _PATIENCES_S)
    )
    return min((settings.model_copy(update=choice) for choice in choices), key=cost)


def score_streams(
    settings: GestureSettings,
    labels: Sequence[str],
    streams: Sequence[Stream],
    answers: Sequence[np.ndarray],
) -> EventScores:
    scores = EventScores()
    for stream, answer in zip(streams, answers, strict=True):
        t = stream.times()
        events = [
            GestureEvent(
                t=spot.end,
                label=labels[int(spot.probabilities.argmax())],
                confidence=spot.probabilities.max(),
                start=spot.start,
                end=spot.end,
            )
            for spot in Decider(settings).step(t, answer)
        ]
        scores += score_events(events, stream.truths, t[-1])
    return scores
