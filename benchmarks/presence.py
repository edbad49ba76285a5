"""Measures presence on real recordings, where they are at hand, and in full-length simulations."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import presence_scenes, presence_takes
from stirwave.cli.console import print_table, progress
from stirwave.evaluation.presence import evaluate, print_scores
from stirwave.storage.datasets import open_dataset


def score_recordings(folder: Path) -> bool:
    print_scores(evaluate(open_dataset(folder)))
    takes = list(presence_takes.read_takes(folder))
    misses = {name: presence_takes.misses(takes, name) for name in presence_takes.VARIANTS}
    print_table(
        ["real recordings", "right", "missed"],
        [
            (name, f"{len(takes) - len(wrong)} of {len(takes)}", " ".join(wrong))
            for name, wrong in misses.items()
        ],
    )
    return not misses["as recorded"]


def score_simulations(names: list[str], seeds: int) -> bool:
    """Trials of hours run in the first room only."""
    rows, passed = [], True
    for make in (make for make in presence_scenes.TRIALS if not names or make.__name__ in names):
        for setup in presence_scenes.SETUPS:
            trials = [make(presence_scenes.new_scene(setup, seed)) for seed in range(seeds)]
            if trials[0].expected[-1].end_s > 2 * presence_scenes.HOUR_S:
                del trials[1:]
            started_s, mistakes = time.process_time(), []
            with progress(f"{make.__name__}, {setup}", len(trials)) as advance:
                for trial in trials:
                    mistakes.append(trial.mistakes(trial.run()))
                    advance(1)
            hours = sum(s.end_s - s.start_s for trial in trials for s in trial.expected) / 3600
            wrong_s = sum(s.end_s - s.start_s for wrong in mistakes for s in wrong)
            right = f"{mistakes.count([])} of {len(trials)}"
            cpu_s = time.process_time() - started_s
            rows.append((make.__name__, setup, right, f"{hours:.1f}", round(wrong_s), round(cpu_s)))
            print(*rows[-1], *filter(None, mistakes), file=sys.stderr, flush=True)
            passed &= not wrong_s or (make, setup) in presence_scenes.KNOWN_LIMITS
    print_table(["simulated", "set-up", "rooms right", "hours scored", "wrong s", "CPU s"], rows)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data/presence"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("trials", nargs="*", help="run only these simulations")
    args = parser.parse_args()
    passed = True
    if args.data.is_dir() and not args.trials:
        passed = score_recordings(args.data)
    sys.exit(not (score_simulations(args.trials, args.seeds) and passed))


if __name__ == "__main__":
    main()
