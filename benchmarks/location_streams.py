"""Tracking on simulated streams, in which three people walk in one by one, stand, and leave."""

from collections.abc import Sequence

from stirwave.cli.console import print_table, progress
from stirwave.evaluation.location_scores import Pair, score_cells
from stirwave.inference.binding import bind
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import grid_links, run
from stirwave.storage.models import load_model
from tests.location_scenes import visit

SEEDS = range(1000, 1030)
RATE_HZ = 12.5


def standing(model: str | None, dead_link: bool) -> list[Pair]:
    """The model knows one room. The geometry gets a new one each time, half of them at 2.4 GHz."""
    pairs = []
    with progress(model or "geometry", len(SEEDS)) as advance:
        for seed in SEEDS:
            layout = grid_links(rate_hz=RATE_HZ, channel=64 if model or seed % 2 else 6)
            stream = visit(layout, seed, room_seed=0 if model else seed)
            if dead_link:
                stream.scene.silence(25, stream.seconds, [seed % len(layout.links)])
            pipeline = Pipeline(layout, [bind(load_model(model), layout)] if model else [])
            pairs += stream.standing(run(stream.scene, pipeline, stream.seconds, tick_s=2))
            advance(1)
    return pairs


def table_row(name: str, pairs: Sequence[Pair]) -> list[object]:
    grid = grid_links().grid
    assert grid is not None
    groups = [[pair for pair in pairs if len(pair[0]) == people] for people in (1, 2, 3)]
    f1s = [score_cells(group, grid).micro_f1 for group in [*groups, pairs]]
    right_count = sum(len(true) == len(reported) for true, reported in pairs) / len(pairs)
    return [name, *(f"{f1:.3f}" for f1 in f1s), f"{right_count:.1%}"]


def main() -> None:
    cases = {
        "bundled model": ("bundled:location-demo", False),
        "geometry alone": (None, False),
        "bundled model, one link dead": ("bundled:location-demo", True),
    }
    print_table(
        ["F1 once they stand, by people", "1", "2", "3", "all", "right count"],
        [table_row(name, standing(*case)) for name, case in cases.items()],
    )


if __name__ == "__main__":
    main()
