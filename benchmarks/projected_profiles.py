"""Accuracy on Widar3.0's velocity profiles, projected onto its own six links.

Projections are cleaner than measured Doppler, so these are not results on raw Widar3.0.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from benchmarks.commands import SHARED, WORK, measure, report
from stirwave.events import GestureEvent, parse_event
from stirwave_models.gesture.published_networks import ARCHITECTURES

TARGETS = {"fold=1": 0.94, "location=5": 0.93, "room=2": 0.90, "orientation=3": 0.85}
NETWORKS = ("default", *ARCHITECTURES)
FOLDER = WORK / "projected-profiles"


def train(profiles: Path, hold_out: str, arch: str, minutes: float | None) -> dict[str, Any]:
    model = FOLDER / f"{arch}-{hold_out.replace('=', '-')}.onnx"
    model.unlink(missing_ok=True)
    options = ["--widar-bvp", profiles, "--hold-out", hold_out, "--arch", arch, "-o", model]
    options += ["--minutes", minutes] if minutes else []
    options += ["--domain", "location"] if arch == "adversarial" else []
    return json.loads(measure("stirwave-train", "gesture", *options, "--json").output)


def try_on_raw_take(model: str, hold_out: str) -> None:
    lines = measure("stirwave", "replay", SHARED / "data/widar3-raw", "--model", model, "--json")
    events = [e for e in map(parse_event, lines.output.splitlines()) if isinstance(e, GestureEvent)]
    said = ", ".join(f"{event.label} {event.confidence:.2f}" for event in events) or "no event"
    is_met = [event.label for event in events] == ["push-pull"]
    report(f"{hold_out}: default on the raw Widar3.0 take", f"{said}, real", "push-pull", is_met)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", type=Path)
    parser.add_argument("--splits", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--minutes", type=float, help="of training; else each its own default")
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    arguments = parser.parse_args()

    for hold_out in arguments.splits:
        for arch in arguments.networks:
            result = train(arguments.profiles, hold_out, arch, arguments.minutes)
            accuracy, target = result["scores"]["accuracy"], TARGETS[hold_out]
            verdict = (f"{target:.0%}", accuracy >= target) if arch == "default" else ()
            figure = f"{accuracy:.1%} after {result['training_s']:.0f} s, projected"
            report(f"{hold_out}: {arch}", figure, *verdict)
            if arch == "default":
                try_on_raw_take(result["model"], hold_out)


if __name__ == "__main__":
    main()
