"""Held-out velocity profiles as streams of raw CSI, at a layout that is not Widar's.

The simulator turns each profile into moving paths in a room with multipath and the card's faults.
The model is trained on projections alone, and meets each room's stream through `stirwave replay`.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from benchmarks.commands import WORK, measure, report
from stirwave.evaluation.gesture_events import EventScores, Truth, score_events
from stirwave.events import parse_event
from stirwave.layout import Layout, Link
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import site_text, write_logs
from stirwave.storage.splits import matches
from stirwave.storage.widar import scan_tree
from stirwave.storage.widar_facts import USUAL_GESTURES
from stirwave_models.widar import matlab
from stirwave_models.widar.poses import Poses, Stance
from stirwave_models.widar.projection import SIDE, Projector, room_velocities_m_s

HOLD_OUT = "fold=1"
SENDER_M = (1.6, 0.0)
RECEIVERS_M = ((0.0, 0.4), (3.2, 0.6), (0.0, 2.4), (3.2, 2.2), (1.4, 3.0))
LAYOUT = Layout(
    links=tuple(
        Link(name=f"link{number}", channel=64, rate_hz=500, tx_m=SENDER_M, rx_m=rx_m)
        for number, rx_m in enumerate(RECEIVERS_M, 1)
    )
)
GESTURES_A_STOP = 4
STANCES = {
    "any": (Stance(), []),
    "given": (Stance((1.6, 1.5), 270), ["--at", "1.6,1.5", "--facing", "270"]),
}


def render(
    profiles: Path, folder: Path, count: int, stance: Stance, seed: int
) -> tuple[list[Truth], float]:
    """A person walks to a new place and facing after every few gestures."""
    rng = np.random.default_rng(seed)
    rows = [row for row in scan_tree(profiles, ".mat").rows if matches(row, HOLD_OUT)]
    by_gesture = [[row for row in rows if row.gesture == name] for name in USUAL_GESTURES]
    chosen = [row for own in by_gesture for row in rng.permutation(own)[: count // len(by_gesture)]]
    poses = Poses(LAYOUT, Projector(LAYOUT.links), stance)
    scene = Scene(LAYOUT, seed, room_seed=seed)
    person = scene.add_person().place((1.6, 1.5))
    for number, row in enumerate(rng.permutation(chosen)):
        if number % GESTURES_A_STOP == 0:
            pose = poses.anywhere(rng)
            person.walk_to((pose.x_m, pose.y_m)).turn(pose.facing_deg).stand(2)
        power = matlab.read(row.path, matlab.PROFILE).reshape(SIDE * SIDE, -1).T
        power /= power.sum(1).mean()
        person.follow(row.gesture, room_velocities_m_s(pose.facing_deg), power)
        person.stand(rng.uniform(1.5, 2.5))
    write_logs(scene, folder, person.now_s)
    truths = [Truth(g.label or "", g.start_s, g.end_s) for g in scene.gestures(person.now_s)]
    return truths, person.now_s


def replay(model: Path, take: Path, truths: list[Truth], seconds: float) -> EventScores:
    lines = measure("stirwave", "replay", take, "--model", model, "--json").output.splitlines()
    return score_events(map(parse_event, lines), truths, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profiles", type=Path)
    parser.add_argument("--gestures", type=int, default=120, help="in each room")
    parser.add_argument("--rooms", type=int, default=5)
    parser.add_argument("--stances", nargs="+", choices=STANCES, default=list(STANCES))
    parser.add_argument("--minutes", type=float, help="of training")
    arguments = parser.parse_args()

    folder = WORK / "rendered-profiles"
    folder.mkdir(parents=True, exist_ok=True)
    site, model = folder / "site.toml", folder / "model.onnx"
    site.write_text(site_text(LAYOUT))
    for name in arguments.stances:
        stance, stance_options = STANCES[name]
        model.unlink(missing_ok=True)
        options = ["--widar-bvp", arguments.profiles, "--site", site, "--hold-out", HOLD_OUT]
        options += ["--minutes", arguments.minutes] if arguments.minutes else []
        options += [*stance_options, "-o", model, "--json"]
        result = json.loads(measure("stirwave-train", "gesture", *options).output)
        figure = f"{result['scores']['accuracy']:.1%} after {result['training_s']:.0f} s, projected"
        report(f"profiles at this layout, {name} place and facing", figure)
        scores, take = EventScores(), folder / "take"
        for seed in range(1, arguments.rooms + 1):
            stream = render(arguments.profiles, take, arguments.gestures, stance, seed)
            scores += replay(model, take, *stream)
        f1 = scores.f1 or 0
        figure = f"F1 {f1:.2f} ({scores.hits} of {scores.gestures}, {scores.false_events} false)"
        report(
            f"rendered profiles, {name} place and facing",
            f"{figure}, simulated",
            "0.85",
            f1 >= 0.85,
        )


if __name__ == "__main__":
    main()
