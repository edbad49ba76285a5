"""CoMuTe's scores for sets of cells: micro-F1, Hamming loss and mean distance error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.evaluation.scoring import ratio
from stirwave.layout import Grid

type Pair = tuple[Sequence[int], Sequence[int]]  # an image's true cells, and those reported


@dataclass(frozen=True)
class CellScores:
    """A figure is None where there was nothing to measure it on."""

    images: int
    micro_f1: float | None
    precision: float | None
    recall: float | None
    hamming_loss: float | None
    distance_error_m: float | None
    missed: tuple[int, ...]  # by cell
    false_alarms: tuple[int, ...]


def score_cells(pairs: Sequence[Pair], grid: Grid) -> CellScores:
    """The distance error runs from each true cell to the nearest reported one, and back.

    An image with no true or no reported cell has no distance, and shows in the other scores.
    """
    true, reported = np.zeros((2, len(pairs), grid.cell_count), bool)
    centres_m, distances_m = grid.centres_m(), []
    for image, (true_cells, reported_cells) in enumerate(pairs):
        true[image, np.array(true_cells, int) - 1] = True
        reported[image, np.array(reported_cells, int) - 1] = True
        true_m, reported_m = centres_m[true[image]], centres_m[reported[image]]
        apart_m: np.ndarray = np.linalg.norm(true_m[:, None] - reported_m, axis=2)
        if apart_m.size:
            distances_m += [*apart_m.min(0), *apart_m.min(1)]
    hits = (true & reported).sum()
    return CellScores(
        images=len(pairs),
        micro_f1=ratio(2 * hits, true.sum() + reported.sum()),
        precision=ratio(hits, reported.sum()),
        recall=ratio(hits, true.sum()),
        hamming_loss=ratio((true != reported).sum(), true.size),
        distance_error_m=ratio(sum(distances_m), len(distances_m)),
        missed=tuple((true & ~reported).sum(0).tolist()),
        false_alarms=tuple((reported & ~true).sum(0).tolist()),
    )


@dataclass(frozen=True)
class LocationScores(CellScores):
    """The figures over all takes, the empty ones too, and then by group."""

    by_people: dict[int, CellScores]
    by_links: dict[int, CellScores]  # how many were left alive
    unreadable: tuple[str, ...]

    def as_metadata(self) -> dict[str, float]:
        names = ("micro_f1", "hamming_loss", "distance_error_m")
        figures = {name: getattr(self, name) for name in names}
        figures |= {f"micro_f1_{people}p": each.micro_f1 for people, each in self.by_people.items()}
        return {name: value for name, value in figures.items() if value is not None}
