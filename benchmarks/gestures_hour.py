"""The bundled gesture model on a simulated hour, with people and a seed that it never saw."""

import argparse

from benchmarks.commands import report
from stirwave.evaluation.gesture_events import EventScores, Truth, score_events
from stirwave.inference.binding import bind
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator.scenarios import demo_scene
from stirwave.simulator.streams import run
from stirwave.storage.models import load_model
from stirwave_models.gesture.demo import silence_other_links

VISIT_S = 300.0


def score_visit(model_path: str, seed: int, seconds: float) -> EventScores:
    """One person walks from spot to spot, and gestures twice at each."""
    scene = demo_scene(seed=seed)
    silence_other_links(scene)
    gestures = scene.gestures(seconds)
    seconds = max(seconds, gestures[-1].end_s + 1)
    pipeline = Pipeline(scene.layout, [bind(load_model(model_path), scene.layout)])
    truths = [Truth(str(each.label), each.start_s, each.end_s) for each in gestures]
    return score_events(run(scene, pipeline, seconds, tick_s=2), truths, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="bundled:gesture-demo")
    parser.add_argument("--visits", type=int, default=round(3600 / VISIT_S))
    parser.add_argument("--seconds", type=float, default=VISIT_S)
    parser.add_argument("--seed", type=int, default=600)
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.visits)
    visits = (score_visit(arguments.model, seed, arguments.seconds) for seed in seeds)
    scores = sum(visits, EventScores())

    name = f"{scores.seconds / 60:.0f} simulated minutes"
    recall, worst_s = scores.recall or 0, scores.worst_delay_s or 0
    report(f"{name}, recall", f"{scores.hits} of {scores.gestures}", "95%", recall >= 0.95)
    report(f"{name}, false events", str(scores.false_events), "1", scores.false_events <= 1)
    delays = f"median {scores.delay_s or 0:.2f} s, worst {worst_s:.2f} s"
    report(f"{name}, delay", delays, "0.5 s", worst_s <= 0.5)


if __name__ == "__main__":
    main()
