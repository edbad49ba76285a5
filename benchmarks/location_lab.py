"""Location on the ray-traced lab's test day: ours, CoMuTe as published, and the geometry alone."""

import argparse
from pathlib import Path

from benchmarks.commands import ROOT, SHARED, measure
from stirwave.cli.console import print_table
from stirwave.evaluation.location import evaluate
from stirwave.evaluation.location_plots import draw_curves
from stirwave.evaluation.location_scores import LocationScores
from stirwave.outputs.pictures import new_figure, save_figure
from stirwave.storage.datasets import open_dataset
from stirwave.storage.models import load_model

OUT = ROOT / "build" / "location"


def train(dataset: Path, name: str, *options: object) -> float:
    """Returns the CPU time of the whole command, reading and scoring included."""
    (path := OUT / f"{name}.onnx").unlink(missing_ok=True)
    return measure("stirwave-train", "locate", dataset, "--simulated", "-o", path, *options).cpu_s


def table_row(name: str, scores: LocationScores) -> list[object]:
    by_people = [f"{each.micro_f1:.2f}" for people, each in scores.by_people.items() if people]
    figures = (scores.micro_f1, scores.hamming_loss, scores.distance_error_m)
    overall = ["-" if figure is None else f"{figure:.3f}" for figure in figures]
    return [name, *by_people, *overall, sum(scores.by_people[0].false_alarms)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", type=Path, default=SHARED / "data" / "raytraced-lab")
    path = parser.parse_args().dataset
    if not path.is_dir():
        print(f"skipped: {path} is absent")
        return
    OUT.mkdir(parents=True, exist_ok=True)
    spent_s = train(path, "compact")
    print(f"compact took {spent_s:.0f} s in all; comute-equal trains for as long")
    train(path, "compact-no-phase", "--no-phase")
    train(path, "comute-equal", "--arch", "comute", "--minutes", spent_s / 60)
    print(f"comute, stopped early as published: {train(path, 'comute', '--arch', 'comute'):.0f} s")

    dataset = open_dataset(path)
    names = ("compact", "compact-no-phase", "comute-equal", "comute")
    scores = {name: evaluate(load_model(str(OUT / f"{name}.onnx")), dataset) for name in names}
    scores["geometry"] = evaluate(None, dataset, hold_out="split=test")

    first = scores["compact"]
    header = ["F1 by people", *map(str, filter(None, first.by_people)), "all"]
    header += ["Hamming loss", "distance error (m)", "cells in the empty room"]
    print_table(header, [table_row(name, each) for name, each in scores.items()])
    print_table(
        ["F1 by links", *map(str, first.by_links)],
        [
            [name, *(f"{each.micro_f1:.2f}" for each in scores[name].by_links.values())]
            for name in scores
        ],
    )
    figure = new_figure(12, 7)
    top, bottom = figure.subplots(2, 3)
    draw_curves(top, "people", {name: each.by_people for name, each in scores.items()})
    draw_curves(bottom, "links", {name: each.by_links for name, each in scores.items()})
    save_figure(figure, OUT / "lab.png")
    print(f"Picture: {OUT / 'lab.png'}")


if __name__ == "__main__":
    main()
