"""Takes a baseline in one go, from rows of a room that the user says is empty.

A machine that stays in one place, such as a fan, adds one path, and so stirs a link's pattern in
only a few directions, as much in one half of the rows as in the other. Those are kept with the
baseline, and presence ignores them. A person who walks stirs many directions, and unevenly.
"""

from collections.abc import Sequence

import numpy as np

from stirwave.csi.shape import NO_SHAPE
from stirwave.sensing.baseline import MACHINE_FLOOR, MAX_MACHINE_DIRECTIONS, Ambient, Baseline
from stirwave.sensing.history import SURVEY_ROWS, centred, patterns, smooth_energy
from stirwave.sensing.motion import row_scores

_STRAY_DISTANCE = 3  # times the median row's distance from the median pattern
_UNEVEN_RATIO = 4
_UNEXPLAINED_SHARE = 0.1


def take_baseline(
    links: Sequence[str], amplitude: np.ndarray, shape: np.ndarray, sensitivity: float = 1.0
) -> tuple[Baseline, bool]:
    """From rows [views, rows, 90] in time order. The flag says whether somebody moved in them."""
    ambients, machines, moved = [], {}, False
    for view, (rows, shapes) in enumerate(zip(amplitude, shape, strict=True)):
        stream, name = view // len(links), links[view % len(links)]
        heard = shapes != NO_SHAPE
        if not heard.any():
            continue
        for key in np.unique(shapes[heard]).tolist() if stream == 0 else ():
            ambients.append(Ambient(name, key, _typical_mean(rows[shapes == key])))
        pattern = patterns(rows[heard])
        stir = centred(pattern[None], shapes[None, heard])[0]
        directions = _machine_directions(stir)
        rest = stir - stir @ directions.T @ directions
        if _is_moving(rest, pattern, sensitivity):
            moved = True
        elif len(directions):
            machines[name, stream] = directions
    return Baseline(tuple(ambients), machines), moved


def _typical_mean(rows: np.ndarray) -> np.ndarray:
    """The mean of rows [rows, 90], less stray packets and anybody who was still leaving."""
    pattern = patterns(rows)
    distance = np.linalg.norm(pattern - np.median(pattern, 0), axis=1)
    return rows[distance <= _STRAY_DISTANCE * np.median(distance)].mean(0)


def _machine_directions(stir: np.ndarray) -> np.ndarray:
    """Orthonormal rows [n, 90], or none if no few steady directions explain `stir` [rows, 90]."""
    none = stir[:0]
    if len(stir) < SURVEY_ROWS:
        return none
    directions = np.linalg.svd(stir, full_matrices=False)[2][:MAX_MACHINE_DIRECTIONS]
    energy = (stir @ directions.T) ** 2 * smooth_energy(directions)
    early, late = (half.mean(0) for half in np.array_split(energy, 2))
    weaker, stronger = np.minimum(early, late), np.maximum(early, late)
    steady = (weaker > MACHINE_FLOOR**2) & (weaker * _UNEVEN_RATIO > stronger)
    explained = energy.mean(0)[steady].sum() / max(smooth_energy(stir).mean(), MACHINE_FLOOR**2)
    return directions[steady] if explained > 1 - _UNEXPLAINED_SHARE else none


def _is_moving(stir: np.ndarray, pattern: np.ndarray, sensitivity: float) -> bool:
    scores = row_scores(stir, pattern, SURVEY_ROWS // 2, sensitivity)
    stretches = np.array_split(scores, max(1, len(scores) // SURVEY_ROWS))
    return any(np.median(stretch) > 1 for stretch in stretches)
