"""The room round a layout, and the fixed paths that waves take through it."""

from dataclasses import dataclass

import numpy as np

from stirwave.layout import Layout
from stirwave.simulator.layouts import Spot, link_ends_m

NEAR_FIELD_M = 0.3  # closer than this, a wave is no stronger
_FURNITURE_COUNT = 5
_LATE_PATH_COUNT = 12
_LATE_DECAY_M = 8.0


@dataclass(frozen=True, eq=False)
class Paths:
    """One link's fixed paths. The first is the line of sight, whose bounce is the receiver."""

    bounce_m: np.ndarray  # [paths, 3]
    extra_m: np.ndarray  # [paths]: length beyond the two legs, spent on further bounces
    gain: np.ndarray  # complex [paths], in 1/m: free space gives 1/length
    traced: int  # the paths before this index take a known course, so bodies can shadow them


@dataclass(frozen=True, eq=False)
class Routes:
    """How one link's waves go to and from a body: straight, or by a wall's mirror image."""

    tx_m: np.ndarray  # [3, routes]
    rx_m: np.ndarray  # [3, routes]
    gain: np.ndarray  # [routes]


class Room:
    """A box with furniture along its walls, 1 to 2 m wider on each side than the layout."""

    def __init__(self, layout: Layout, seed: int) -> None:
        self._seed = seed
        self.ends_m = np.array(link_ends_m(layout))  # [links, 2, 3]
        spots_m = self.ends_m.reshape(-1, 3)[:, :2]
        if layout.grid:
            spots_m = np.concatenate([spots_m, layout.grid.centres_m()])
        rng = np.random.default_rng([seed, 0])
        ceiling_m = max(rng.uniform(2.5, 3.0), self.ends_m[..., 2].max() + 0.3)
        self.low_m = np.r_[spots_m.min(0) - rng.uniform(1.2, 2.0, 2), 0]
        self.high_m = np.r_[spots_m.max(0) + rng.uniform(1.2, 2.0, 2), ceiling_m]
        self.door_m: Spot = (float(self.low_m[0]) + 0.1, float(self.low_m[1]) + 0.9)
        self._wall_gain = -rng.uniform(0.2, 0.45, 6)
        self._wall_gain[[2, 5]] /= 2  # upright antennas send little to the floor and the ceiling

        self._furniture_m = rng.uniform(self.low_m, self.high_m, (_FURNITURE_COUNT, 3))
        self._furniture_m[:, 2] = rng.uniform(0.4, 1.6, _FURNITURE_COUNT)
        for piece_m in self._furniture_m:
            axis, gap_m = rng.integers(2), rng.uniform(0.2, 0.7)
            piece_m[axis] = rng.choice([self.low_m[axis] + gap_m, self.high_m[axis] - gap_m])
        self._furniture_strength_m = rng.uniform(0.4, 1.2, _FURNITURE_COUNT)

    def random_spot(self, rng: np.random.Generator) -> Spot:
        x_m, y_m = rng.uniform(self.low_m[:2] + 0.7, self.high_m[:2] - 0.7)
        return float(x_m), float(y_m)

    def paths(self, link: int) -> Paths:
        """The line of sight, a bounce off each surface and piece of furniture, and a late tail."""
        rng = np.random.default_rng([self._seed, 1, link])
        tx_m, rx_m = self.ends_m[link]
        late_m = rng.uniform(self.low_m, self.high_m, (_LATE_PATH_COUNT, 3))
        bounce_m = np.vstack([rx_m, self._wall_bounces_m(tx_m, rx_m), self._furniture_m, late_m])
        out_m, back_m = (np.linalg.norm(bounce_m - end_m, axis=1) for end_m in (tx_m, rx_m))
        traced = len(bounce_m) - _LATE_PATH_COUNT
        extra_m = np.r_[np.zeros(traced), 2 + rng.exponential(_LATE_DECAY_M, _LATE_PATH_COUNT)]

        gain = (1 / np.maximum(out_m + back_m + extra_m, NEAR_FIELD_M)).astype(complex)
        gain[1:7] *= self._wall_gain
        gain[7:traced] = self._furniture_strength_m * spreading(out_m, back_m)[7:traced]
        gain[traced:] *= 0.3
        gain[7:] *= np.exp(2j * np.pi * rng.random(len(gain) - 7))
        return Paths(bounce_m, extra_m, gain, traced)

    def routes(self, link: int) -> Routes:
        tx_m, rx_m = self.ends_m[link]
        tx_wall, rx_wall = self._nearest_wall(tx_m), self._nearest_wall(rx_m)
        side_wall = (rx_wall + 1) % 2 + 3 * (link % 2)
        return Routes(
            np.stack([tx_m, self._images_m(tx_m)[tx_wall], tx_m, tx_m], 1),
            np.stack([rx_m, rx_m, *self._images_m(rx_m)[[rx_wall, side_wall]]], 1),
            np.r_[1, self._wall_gain[[tx_wall, rx_wall, side_wall]]],
        )

    def _images_m(self, point_m: np.ndarray) -> np.ndarray:
        """[6, 3]: mirrored in the low x, y and z surfaces, then in the high ones."""
        planes_m = np.vstack([np.diag(self.low_m - point_m), np.diag(self.high_m - point_m)])
        return point_m + 2 * planes_m

    def _nearest_wall(self, point_m: np.ndarray) -> int:
        distances_m = np.linalg.norm(self._images_m(point_m) - point_m, axis=1)
        return min((0, 1, 3, 4), key=lambda wall: distances_m[wall])

    def _wall_bounces_m(self, tx_m: np.ndarray, rx_m: np.ndarray) -> np.ndarray:
        images_m = self._images_m(tx_m)
        tx_gap_m = np.linalg.norm(images_m - tx_m, axis=1) + 1e-6
        rx_gap_m = np.linalg.norm(self._images_m(rx_m) - rx_m, axis=1) + 1e-6
        return images_m + (tx_gap_m / (tx_gap_m + rx_gap_m))[:, None] * (rx_m - images_m)


def spreading(out_m: np.ndarray, back_m: np.ndarray) -> np.ndarray:
    """The radar equation as an amplitude, for a cross-section of 1 m², in 1/m²."""
    legs_m2 = np.maximum(out_m, NEAR_FIELD_M) * np.maximum(back_m, NEAR_FIELD_M)
    return float(1 / np.sqrt(4 * np.pi)) / legs_m2
