"""A replay with everything on, beside the same job done with csiread, SciPy and ONNX Runtime."""

import json
from pathlib import Path

from benchmarks.commands import SHARED, WORK, measure, report, simulated
from stirwave.layout import Layout
from stirwave.simulator import grid_links
from stirwave.simulator.scenarios import DEMO_GESTURE_LINKS
from stirwave.site.text import layout_text

PEER = SHARED / "tools" / "peer_stack.py"
SHORT_S, LONG_S = 30, 300


def take(seconds: int) -> Path:
    return simulated(f"take-{seconds}", "--seconds", seconds, "--seed", seconds)


def published_models() -> list[object]:
    """Their weights do not matter here, so one epoch trains them."""
    gesture, location = WORK / "cnn-gru.onnx", WORK / "comute.onnx"
    if not gesture.exists():
        dataset = simulated(
            "few-gestures", "--dataset", "gestures", "--people", 2, "--repetitions", 1
        )
        links = tuple(link for link in grid_links().links if link.name in DEMO_GESTURE_LINKS)
        (WORK / "six.toml").write_text(layout_text(Layout(links=links)))
        options = ["--arch", "cnn-gru", "--site", WORK / "six.toml", "--epochs", 1]
        measure("stirwave-train", "gesture", dataset, "-o", gesture, *options)
    if not location.exists():
        dataset = simulated("few-cells", "--dataset", "location", "--people", 1, "--repetitions", 2)
        measure(
            "stirwave-train", "locate", dataset, "-o", location, "--arch", "comute", "--epochs", 1
        )
    return ["--model", gesture, "--model", location]


def main() -> None:
    short, long = take(SHORT_S), take(LONG_S)
    peer_s = None
    if PEER.exists():
        runs = [json.loads(measure("python", PEER, short).output) for _ in range(3)]
        peer_s = min(run["cpu_s"] / run["stream_s"] for run in runs)
        report("baseline, without its start-up", f"{1000 * peer_s:.1f} ms a stream second")
    else:
        report("baseline", f"skipped: {PEER} is absent")

    for name, models, target in (("bundled", [], 5), ("published", published_models(), 2)):
        costs = [
            measure("stirwave", "replay", each, "--site", each / "site.toml", *models, repeats=3)
            for each in (short, long)
        ]
        running_s = (costs[1].cpu_s - costs[0].cpu_s) / (LONG_S - SHORT_S)
        for what, cost_s in (
            ("without start-up", running_s),
            (f"whole process, {LONG_S} s", costs[1].cpu_s / LONG_S),
            (f"whole process, {SHORT_S} s", costs[0].cpu_s / SHORT_S),
        ):
            figure = f"{1000 * cost_s:.1f} ms a stream second"
            if peer_s:
                figure += f", {peer_s / cost_s:.1f} times less"
            is_met = peer_s / cost_s >= target if peer_s else None
            report(f"replay, {name} models, {what}", figure, f"{target} times less", is_met)
        growth = costs[1].peak_mb / costs[0].peak_mb
        figure = f"{costs[0].peak_mb:.0f} MB, then {costs[1].peak_mb:.0f} MB"
        report(f"replay, {name} models, a log 10 times as long", figure, "the same", growth < 1.1)


if __name__ == "__main__":
    main()
