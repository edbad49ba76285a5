"""Where a projected person stands, and which way they face."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.layout import Layout
from stirwave.storage import widar_facts
from stirwave_models.widar.projection import FORWARD_DEG, Pose, Projector

SPOT_REACH_M = 0.5
FACING_REACH_DEG = 45.0
_STRAY = 0.2, 0.2, 20.0  # metres and degrees, for the furthest draws
_NEAREST_ANTENNA_M = 0.4
_WIDAR_AREA_M = (0.25, 0.25), (2.4, 2.4)
_WIDAR_FACING_DEG = FORWARD_DEG, 105.0


@dataclass(frozen=True)
class Stance:
    """What the user knows about where gestures will be made. The less, the harder the task."""

    at_m: tuple[float, float] | None = None
    facing_deg: float | None = None


class Poses:
    """Anywhere among the links and facing any way, unless the stance says more.

    In Widar's own layout, with no stance, they are Widar's area and half circle of facings, and
    each profile is tested in the pose in which it was recorded. It is sharpest in that pose, so
    it trains there too. But a network then knows the recorded facings and no others, so where the
    profiles that it will be `trained_on` lack one, each is turned to any facing.
    """

    def __init__(
        self,
        layout: Layout,
        projector: Projector,
        stance: Stance,
        trained_on: Sequence[Mapping[str, str]] = (),
    ) -> None:
        recorded = {int(columns["orientation"]) for columns in trained_on}
        self._has_every_facing = recorded >= widar_facts.ORIENTATIONS_DEG.keys()
        self._antennas_m = projector.ends_m[..., :2].reshape(-1, 2).tolist()
        self._is_widar = stance == Stance() and _is_widar(projector)
        self._area_m = _WIDAR_AREA_M if self._is_widar else _area_m(layout, projector, stance)
        self._facing_deg = _WIDAR_FACING_DEG if self._is_widar else (0.0, 180.0)
        if stance.facing_deg is not None:
            self._facing_deg = stance.facing_deg, FACING_REACH_DEG

    def for_test(self, columns: Mapping[str, str], seed: int) -> Pose:
        return (self._is_widar and own_pose(columns)) or self.anywhere(np.random.default_rng(seed))

    def for_training(self, columns: Mapping[str, str], rng: np.random.Generator) -> Pose:
        if not (self._is_widar and (own := own_pose(columns))):
            return self.anywhere(rng)
        x_m, y_m, turn_deg = (rng.normal(0, _STRAY) * rng.random()).tolist()
        facing_deg = own.facing_deg + turn_deg if self._has_every_facing else self._any_facing(rng)
        return Pose(own.x_m + x_m, own.y_m + y_m, facing_deg)

    def anywhere(self, rng: np.random.Generator) -> Pose:
        for _ in range(10):
            spot_m = rng.uniform(*self._area_m).tolist()
            if all(math.dist(spot_m, at_m) > _NEAREST_ANTENNA_M for at_m in self._antennas_m):
                break
        return Pose(spot_m[0], spot_m[1], self._any_facing(rng))

    def _any_facing(self, rng: np.random.Generator) -> float:
        middle_deg, reach_deg = self._facing_deg
        return middle_deg + rng.uniform(-reach_deg, reach_deg)


def own_pose(columns: Mapping[str, str]) -> Pose | None:
    spot_m = widar_facts.LOCATIONS_M.get(int(columns["location"]))
    orientation_deg = widar_facts.ORIENTATIONS_DEG.get(int(columns["orientation"]))
    if spot_m is None or orientation_deg is None:
        return None
    return Pose(*spot_m, FORWARD_DEG - orientation_deg)


def _is_widar(projector: Projector) -> bool:
    own_m, widar_m = projector.ends_m[..., :2], Projector(widar_facts.LINKS).ends_m[..., :2]
    return own_m.shape == widar_m.shape and np.allclose(own_m, widar_m, atol=0.05)


def _area_m(layout: Layout, projector: Projector, stance: Stance) -> tuple[np.ndarray, np.ndarray]:
    """Two corners: round the stance's spot, or the grid, or else the box round the antennas."""
    if stance.at_m is not None:
        return np.subtract(stance.at_m, SPOT_REACH_M), np.add(stance.at_m, SPOT_REACH_M)
    if grid := layout.grid:
        size_m = np.array([grid.columns, grid.rows]) * grid.cell_size_m
        return np.array(grid.origin_m), grid.origin_m + size_m
    antennas_m = projector.ends_m[..., :2].reshape(-1, 2)
    low_m, high_m = antennas_m.min(0), antennas_m.max(0)
    widening_m = np.maximum(0, 1 - (high_m - low_m) / 2)  # antennas in a line have no inside
    return low_m - widening_m, high_m + widening_m
