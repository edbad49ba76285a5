"""Occupancy of named sets of cells."""

from collections.abc import Collection, Mapping

from stirwave.events import Event, Occupancy, ZoneEvent

_UNKNOWN: tuple[Occupancy, int] = ("unknown", 0)


class Zones:
    """A change must show in two images running, so that a step over the border is no event."""

    def __init__(self, zones: Mapping[str, Collection[int]]) -> None:
        self._zones = {name: set(cells) for name, cells in zones.items()}
        self._reported: dict[str, tuple[Occupancy, int]] = {}
        self._last_counts: dict[str, int] = {}

    def update(self, t: float, cells: Collection[int], unseen: Collection[int]) -> list[Event]:
        """`unseen` are the cells that no working link covers."""
        events = []
        for name, members in self._zones.items():
            count, last = len(members.intersection(cells)), self._last_counts.get(name, 0)
            self._last_counts[name] = count
            state, _ = self._reported.get(name, _UNKNOWN)
            if not count and not members.isdisjoint(unseen):
                events += self._report(t, name, *_UNKNOWN)
            elif state == "unknown" or count == last or (state == "vacant" and count and last):
                events += self._report(t, name, "occupied" if count else "vacant", count)
        return events

    def lose(self, t: float) -> list[Event]:
        return [event for name in self._zones for event in self._report(t, name, *_UNKNOWN)]

    def _report(self, t: float, name: str, state: Occupancy, count: int) -> list[Event]:
        if self._reported.get(name) == (state, count):
            return []
        self._reported[name] = state, count
        return [ZoneEvent(t=t, zone=name, state=state, count=count)]
