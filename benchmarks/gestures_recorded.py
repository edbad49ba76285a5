"""Gesture models on the real recordings: test rows, joined logs, other rooms and new people."""

import argparse
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.commands import SHARED, WORK, report
from stirwave.csi.records import headers, stack_records
from stirwave.evaluation.gesture_events import EventScores, Truth, score_events
from stirwave.events import GestureEvent
from stirwave.inference.binding import bind
from stirwave.inference.model import Model
from stirwave.sensing.pipeline import Pipeline
from stirwave.storage.atomic import atomic_write
from stirwave.storage.datasets import Row
from stirwave.storage.models import load_model
from stirwave.storage.playback import replay_take
from stirwave.storage.takes import open_take
from stirwave_collector.framing import split_records
from stirwave_models.gesture.published_networks import ARCHITECTURES
from stirwave_models.gesture.source import Source, open_labelled
from stirwave_models.gesture.train import DEFAULT_ARCH, Recipe, Trained, train_gesture
from stirwave_models.options import Run

FOLDER = WORK / "gestures"
PARTS = ("test", "people", "equal-test", "equal-people", "sen")
PEOPLE = ("p1", "p2", "p3", "p4")
ADAPTING_TAKES = 3
INTERVAL_US = 10_000


def spot(model: Model, path: Path) -> list[GestureEvent]:
    take = open_take(path)
    pipeline = Pipeline(take.layout(), [bind(model, take.layout())])
    return [event for event in replay_take(take, pipeline) if isinstance(event, GestureEvent)]


def score_joined(model: Model, rows: Sequence[Row], run_on: bool, every: int = 1) -> EventScores:
    """With `run_on`, clocks and counters hide the joins. One record in `every` is kept."""
    log, truths, stream_us, stamp_us, count = b"", [], -INTERVAL_US, None, 0
    for row in rows:
        records = split_records(row.path.read_bytes())[::every]
        stacked = stack_records(records).copy()
        header = headers(stacked)
        stamps_us = header["timestamp_us"].astype(np.int64)
        # The stream's clock follows the card's forwards, and takes 1 ms for a step back.
        step_us = INTERVAL_US if run_on or stamp_us is None else (stamps_us[0] - stamp_us) % 2**32
        start_us = stream_us + (step_us if step_us < 2**31 else 1000)
        times_us = start_us + (stamps_us - stamps_us[0]) % 2**32
        stream_us, stamp_us = times_us[-1], stamps_us[-1]
        truths.append(Truth(str(row.gesture), start_us / 1e6, stream_us / 1e6, is_timed=False))
        if run_on:
            header["timestamp_us"], header["counter"] = times_us, count + np.arange(len(records))
            count += len(records)
        log += b"".join(
            new[: len(old)].tobytes() for new, old in zip(stacked, records, strict=True)
        )
    atomic_write(FOLDER / "joined.dat", log)
    return score_events(spot(model, FOLDER / "joined.dat"), truths, stream_us / 1e6)


def report_streams(name: str, model: Model, source: Source) -> None:
    rows = [row for row in source.takes if isinstance(row, Row) and row.columns["split"] == "test"]
    shuffled = [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]
    for what, scores, target in (
        ("test logs joined with cat", score_joined(model, rows, False), 0.95),
        ("joined, clocks running on", score_joined(model, rows, True), 0.9),
        ("the same, shuffled", score_joined(model, shuffled, True), 0.9),
        ("the same, at 50 packets/s", score_joined(model, shuffled, True, 2), 0.9),
    ):
        f1 = scores.f1 or 0
        figure = f"F1 {f1:.3f} ({scores.hits} of {scores.gestures}, {scores.false_events} false)"
        report(f"{name}: {what}", figure, str(target), f1 >= target)
    logs = sorted((SHARED / "data/presence").glob("room-?/*.dat"))
    counts = {log: len(spot(model, log)) for log in logs}
    empty = sum(count for log, count in counts.items() if log.stem == "0p")
    others = sum(counts.values()) - empty
    figure = f"{empty} when empty, {others} when occupied"
    report(f"{name}: events in other rooms", figure, "0 and 2", empty == 0 and others <= 2)


def report_scores(name: str, runs: Sequence[Trained], target: float) -> None:
    accuracies = [each.model.info.scores["accuracy"] for each in runs]
    f1 = np.mean([each.model.info.scores["f1"] for each in runs])
    seconds = np.mean([each.history.epochs[-1].seconds for each in runs])
    each = f" ({' '.join(f'{value:.0%}' for value in accuracies)})" if len(runs) > 1 else ""
    figure = f"{np.mean(accuracies):.1%}{each}, F1 {f1:.2f}, {seconds:.0f} s"
    report(name, figure, f"{target:.0%}", bool(np.mean(accuracies) >= target))


def few_takes_of(person: str, source: Source) -> Source:
    """The person's first training takes of each gesture, with all their others as test rows."""
    own = [row for row in source.takes if isinstance(row, Row) and row.columns["person"] == person]
    few = set()
    for _, rows in itertools.groupby(own, lambda row: row.gesture):
        few |= set([row.path for row in rows if row.columns["split"] == "train"][:ADAPTING_TAKES])
    split = {True: "train", False: "test"}
    takes = [replace(row, columns={**row.columns, "split": split[row.path in few]}) for row in own]
    return replace(source, takes=takes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--minutes", type=float, default=1, help="each, in the equal parts")
    arguments = parser.parse_args()
    parts, timed = arguments.parts, Run(minutes=arguments.minutes)
    torch.set_num_threads(1)
    FOLDER.mkdir(parents=True, exist_ok=True)
    source = open_labelled(SHARED / "data/gestures")
    held_out = [f"person={person}" for person in PEOPLE]

    if "test" in parts:
        ours = train_gesture(source, Recipe(), Run())
        atomic_write(FOLDER / "default.onnx", ours.model.content)
        report_scores("default: test rows", [ours], 0.97)
        report_streams("default", ours.model, source)
    if "people" in parts:
        runs = [train_gesture(source, Recipe(hold_out=choice), Run()) for choice in held_out]
        report_scores("default: each person held out", runs, 0.7)
        adapted = []
        for person, base in zip(PEOPLE, runs, strict=True):
            atomic_write(FOLDER / f"without-{person}.onnx", base.model.content)
            recipe = Recipe(base=base.model)
            adapted.append(train_gesture(few_takes_of(person, source), recipe, Run()))
        report_scores(f"default: adapted with {ADAPTING_TAKES} takes a gesture", adapted, 0.9)

    for arch in (DEFAULT_ARCH, *ARCHITECTURES):
        recipe = Recipe(arch, domain="person" if arch == "adversarial" else None)
        if "equal-test" in parts:
            trained = train_gesture(source, recipe, timed)
            report_scores(f"{arch}, equal time: test rows", [trained], 0.97)
            report_streams(f"{arch}, equal time", trained.model, source)
        if "equal-people" in parts:
            runs = [train_gesture(source, replace(recipe, hold_out=c), timed) for c in held_out]
            report_scores(f"{arch}, equal time: each person held out", runs, 0.7)
    if "sen" in parts:
        sen = load_model("bundled:sen-251")
        for name, recipe in (
            ("DFS", Recipe(window=251, drift=False)),
            ("DFS through SEN", Recipe(sen=sen, drift=False)),
            ("bands", Recipe(drift=False)),
            ("bands and drift", Recipe()),
        ):
            trained = train_gesture(source, recipe, Run(epochs=20))
            report_scores(f"20 epochs on {name}: test rows", [trained], 0.97)


if __name__ == "__main__":
    main()
