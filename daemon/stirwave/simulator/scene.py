"""A room, what happens in it and to its radios, and the truth about that."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from stirwave.layout import Layout
from stirwave.simulator import body
from stirwave.simulator.figure import Actor
from stirwave.simulator.layouts import Spot
from stirwave.simulator.person import Activity, Person
from stirwave.simulator.radio import Radio
from stirwave.simulator.room import Room

_FROM_LAYOUT = {"rate_hz", "channel", "width_mhz"}


class Scene:
    def __init__(
        self,
        layout: Layout,
        seed: int = 0,
        *,
        radio: Radio | None = None,
        room_seed: int = 0,
        age_s: float = 0.0,
        drift: float = 1.0,
    ) -> None:
        """`room_seed` fixes the walls, furniture and hardware, and `seed` all other chance.

        Paths drift over hours, by an amount that `drift` scales. `age_s` is how far that has gone
        when the scene starts, so scenes that differ in it are one room on different days.
        """
        self.layout, self.seed, self.room_seed = layout, seed, room_seed
        self.age_s, self.drift = age_s, drift
        self.room = Room(layout, room_seed)
        self.people: list[Person] = []
        self.actors: list[Actor] = []
        self._radio = radio or Radio()
        self._changes: list[tuple[float, Sequence[int] | None, dict[str, Any]]] = []
        self._silences: list[tuple[float, float, Sequence[int] | None]] = []

    def add_person(self, seed: int | None = None) -> Person:
        """The same `seed` is the same person, in build and habits, in any scene."""
        rng = np.random.default_rng([self.seed, 5, len(self.people)])
        person = Person(int(rng.integers(1 << 31)) if seed is None else seed, rng, self.room.door_m)
        self.people.append(person)
        return self.add(person)

    def add[Thing: Actor](self, thing: Thing) -> Thing:
        self.actors.append(thing)
        return thing

    def change(self, t_s: float, links: Sequence[int] | None = None, **settings: Any) -> None:
        """From `t_s` on, these fields of `Radio` hold on the links given by index, or on all."""
        replace(self._radio, **settings)  # refuses an unknown name at once
        self._changes.append((t_s, links, settings))

    def silence(self, start_s: float, end_s: float, links: Sequence[int] | None = None) -> None:
        self._silences.append((start_s, end_s, links))

    def restart_router(
        self, t_s: float, seconds: float = 45.0, links: Sequence[int] | None = None
    ) -> None:
        self.silence(t_s, t_s + seconds, links)
        self.change(t_s, links, restarts=len(self._changes) + 1)

    def radio_at(self, link: int, t_s: float) -> Radio:
        settings = self.layout.links[link].model_dump(include=_FROM_LAYOUT, exclude_none=True)
        for start_s, links, changed in sorted(self._changes, key=lambda change: change[0]):
            if start_s <= t_s and (links is None or link in links):
                settings |= changed
        for start_s, end_s, links in self._silences:
            if start_s <= t_s < end_s and (links is None or link in links):
                settings["loss"] = 1.0
        return replace(self._radio, **settings)

    def change_times_s(self) -> list[float]:
        edges_s = {edge_s for silence in self._silences for edge_s in silence[:2]}
        return sorted(edges_s | {change[0] for change in self._changes})

    def cell_centre(self, cell: int) -> Spot:
        if self.layout.grid is None or not 1 <= cell <= self.layout.grid.cell_count:
            raise ValueError(f"the layout has no cell {cell}")
        x_m, y_m = self.layout.grid.centres_m()[cell - 1].tolist()
        return x_m, y_m

    def positions_at(self, t_s: float) -> list[Spot]:
        """The truth: where each person who is in the room is."""
        poses = (person.poses(np.array([t_s], float))[:, 0].tolist() for person in self.people)
        return [(pose[body.X], pose[body.Y]) for pose in poses if pose[body.PRESENCE] > 0.5]

    def cells_at(self, t_s: float) -> tuple[int, ...]:
        """The truth: the occupied cells, ascending."""
        grid = self.layout.grid
        cells = {grid.cell_at(*spot_m) for spot_m in self.positions_at(t_s)} if grid else set()
        return tuple(sorted(cell for cell in cells if cell))

    def gestures(self, until_s: float) -> list[Activity]:
        """The truth: the gestures that end by `until_s`, in order."""
        activities = (each for person in self.people for each in person.activities(until_s))
        gestures = (each for each in activities if each.label and each.end_s <= until_s)
        return sorted(gestures, key=lambda gesture: gesture.start_s)
