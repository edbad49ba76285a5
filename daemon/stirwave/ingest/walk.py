"""Finds swapped and misplaced links from a short walk.

A person stands on each link's line in turn, at the spot that is furthest from all other links. A
body on a line changes that link's amplitudes far more than any other's. So the link that differs
most from the empty room is the one that really runs there.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from stirwave.csi.decode import power_scale, rss_mw, unpack
from stirwave.csi.records import headers, stack_records
from stirwave.csi.shape import shape_keys
from stirwave.errors import UserError
from stirwave.ingest.capture import Captured
from stirwave.layout import Layout

# Changes are relative to the empty room's amplitudes. A body on the line gives about a half.
_LEAST_CHANGE = 0.25
_RIVAL_SHARE = 0.7
_FROM_MIDDLE = np.linspace(-0.5, 0.5, 65)
_ELBOW_ROOM_M = 0.25  # from each antenna
_BODY_REACH_M = 0.4
_MOST_PACKETS = 500

Verdict = Literal["ok", "swapped", "misplaced", "unknown"]


@dataclass(frozen=True)
class Stop:
    link: str
    spot_m: tuple[float, float]
    neighbours: tuple[str, ...]  # links so near that a body there may cut them too


@dataclass(frozen=True)
class Finding:
    link: str
    verdict: Verdict
    reason: str


def plan_walk(layout: Layout) -> list[Stop]:
    placed = [(x.name, x.tx_m[:2], x.rx_m[:2]) for x in layout.links if x.tx_m and x.rx_m]
    if not placed:
        raise UserError("a walk needs links with positions; give each link tx_m and rx_m")
    starts_m = np.array([start for _, start, _ in placed])
    lines_m = np.array([end for _, _, end in placed]) - starts_m
    stops = []
    for index, (name, _, _) in enumerate(placed):
        length_m = float(np.linalg.norm(lines_m[index]))
        shares = 0.5 + _FROM_MIDDLE * (1 - 2 * _ELBOW_ROOM_M / max(length_m, 2 * _ELBOW_ROOM_M))
        spots_m = starts_m[index] + shares[:, None] * lines_m[index]
        offsets_m = spots_m[:, None] - starts_m  # [spots, links, 2]
        along = np.vecdot(offsets_m, lines_m) / np.vecdot(lines_m, lines_m).clip(1e-9)
        distances_m = np.linalg.norm(offsets_m - along.clip(0, 1)[..., None] * lines_m, axis=2)
        clearance_m = np.delete(distances_m, index, 1).min(1, initial=1.0)
        # Of equally clear spots, the one nearest the middle.
        best = np.argmax(clearance_m - 0.01 * abs(_FROM_MIDDLE))
        x_m, y_m = spots_m[best].round(2).tolist()
        near = np.flatnonzero(distances_m[best] < _BODY_REACH_M)
        stops.append(Stop(name, (x_m, y_m), tuple(placed[i][0] for i in near if i != index)))
    return stops


def amplitudes(captured: Captured) -> dict[str, dict[int, np.ndarray]]:
    """By link and by shape, the mean amplitude of the first stream: [antennas, subcarriers]."""
    by_link: dict[str, dict[int, np.ndarray]] = {name: {} for name in captured}
    for name, (records, _) in captured.items():
        if not records:
            continue
        rows = stack_records(records[:: 1 + len(records) // _MOST_PACKETS])
        header, csi = headers(rows), unpack(rows)
        gain = np.sqrt(power_scale(csi, rss_mw(header)))
        shapes = np.where(gain > 0, shape_keys(header), 0)
        amplitude = np.abs(csi[:, 0]) * gain[:, None, None]
        keys, counts = np.unique(shapes[shapes > 0], return_counts=True)
        for key in keys[np.argsort(-counts)].tolist():  # the commonest first
            by_link[name][key] = amplitude[shapes == key].mean(0)
    return by_link


def changes(empty: Captured, standing: Captured) -> dict[str, float]:
    """How far each link is from the empty room. A link that cannot be compared is left out."""
    before, found = amplitudes(empty), {}
    for name, by_shape in amplitudes(standing).items():
        if shared := [shape for shape in by_shape if shape in before[name]]:
            was, now = before[name][shared[0]], by_shape[shared[0]]
            found[name] = float(np.linalg.norm(now - was) / np.linalg.norm(was))
    return found


def judge_walk(stops: Sequence[Stop], seen: Sequence[dict[str, float]]) -> list[Finding]:
    """`seen` has the `changes` at each stop."""
    changes_at = {stop.link: at for stop, at in zip(stops, seen, strict=True)}
    cut = {stop.link: _cut_link(stop, changes_at[stop.link]) for stop in stops}
    partners: dict[str, str] = {}
    for name, other in cut.items():
        if other and other != name and changes_at.get(other, {}).get(name, 0) >= _LEAST_CHANGE:
            partners |= {name: other, other: name}

    def judge(stop: Stop) -> tuple[Verdict, str]:
        name, place = stop.link, f"({stop.spot_m[0]:g}, {stop.spot_m[1]:g}) m"
        if name not in changes_at[name]:
            return "unknown", "it sent nothing to compare; see `stirwave status`"
        if name in partners:
            return "swapped", f"it and {partners[name]} are in each other's places"
        if cut[name] == name:
            return "ok", ""
        return "misplaced", f"it misses {place}, where {cut[name] or 'no link'} runs"

    return [Finding(stop.link, *judge(stop)) for stop in stops]


def _cut_link(stop: Stop, at: dict[str, float]) -> str | None:
    """The stop's own link has the benefit of the doubt."""
    rivals = (change for name, change in at.items() if name not in stop.neighbours)
    if at.get(stop.link, 0) >= max(_LEAST_CHANGE, _RIVAL_SHARE * max(rivals, default=0)):
        return stop.link
    strongest = max(at, key=at.__getitem__, default=None)
    return strongest if strongest and at[strongest] >= _LEAST_CHANGE else None
