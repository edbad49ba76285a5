"""A room's links, grid and zones: what the pipeline and the models know of a site."""

import re
from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from stirwave.errors import UserError
from stirwave.schema import Schema
from stirwave_collector.channels import frequency_mhz

MAX_LINKS = 256
MAX_CELLS = 1024
MAX_RATE_HZ = 10_000
MAX_COORDINATE_M = 10_000
SPEED_OF_LIGHT_M_S = 299_792_458

Name = Annotated[str, Field(min_length=1, max_length=64, pattern=r"^[^\x00-\x1f\x7f]+$")]
Coordinate = Annotated[float, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Point = Annotated[tuple[Coordinate, ...], Field(min_length=2, max_length=3)]


class Link(Schema):
    """One sender as heard by one receiver."""

    name: Name
    collector: Name | None = None
    sender: str | None = None
    channel: int | None = Field(None, ge=1, le=177)
    width_mhz: int | None = Field(None, ge=20, le=40, multiple_of=20)
    rate_hz: float | None = Field(None, gt=0, le=MAX_RATE_HZ)
    tx_m: Point | None = None
    rx_m: Point | None = None

    @property
    def collector_name(self) -> str:
        return self.collector or self.name

    @property
    def frequency_hz(self) -> float | None:
        return None if self.channel is None else frequency_mhz(self.channel) * 1e6

    @property
    def is_placed(self) -> bool:
        return self.tx_m is not None and self.rx_m is not None


class Grid(Schema):
    """Square cells, numbered from 1 row by row, starting at `origin_m` with x running fastest."""

    columns: int = Field(ge=1)
    rows: int = Field(ge=1)
    cell_size_m: float = Field(1.0, ge=0.01, le=100)
    origin_m: tuple[Coordinate, Coordinate] = (0.0, 0.0)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.cell_count > MAX_CELLS:
            raise ValueError(f"{self.cell_count} cells are over the limit of {MAX_CELLS}")
        return self

    @property
    def cell_count(self) -> int:
        return self.columns * self.rows

    def centres_m(self) -> np.ndarray:
        """[cells, 2]; cell N is at index N - 1."""
        row, column = np.divmod(np.arange(self.cell_count), self.columns)
        return np.add(self.origin_m, (np.stack([column, row], 1) + 0.5) * self.cell_size_m)

    def cell_at(self, x_m: float, y_m: float) -> int | None:
        column = int((x_m - self.origin_m[0]) // self.cell_size_m)
        row = int((y_m - self.origin_m[1]) // self.cell_size_m)
        inside = 0 <= column < self.columns and 0 <= row < self.rows
        return row * self.columns + column + 1 if inside else None


class Layout(Schema):
    links: tuple[Link, ...] = Field(min_length=1, max_length=MAX_LINKS)
    grid: Grid | None = None
    zones: dict[Name, tuple[int, ...]] = Field(default_factory=dict, max_length=MAX_CELLS)

    @model_validator(mode="after")
    def _check_names_and_cells(self) -> Self:
        names = self.link_names
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two links are named {repeated[0]!r}")
        for zone, cells in self.zones.items():
            if self.grid is None:
                raise ValueError(f"zone {zone!r} needs a [grid]")
            if not cells or not all(1 <= cell <= self.grid.cell_count for cell in cells):
                raise ValueError(f"zone {zone!r} must list cells from 1 to {self.grid.cell_count}")
        return self

    @property
    def link_names(self) -> list[str]:
        return [link.name for link in self.links]


def check_rate(rate_hz: float | None) -> None:
    if rate_hz is not None and not 1e-3 <= rate_hz <= MAX_RATE_HZ:
        raise UserError(f"the rate must be from 0.001 to {MAX_RATE_HZ} packets/s")


def match_names(wanted: Sequence[str], available: Sequence[str]) -> dict[str, str]:
    """The available link name for each wanted one that has a match.

    Names match in any letter case. Failing that, their closing numbers match, so that Widar's
    `r3` is a site's `link3`. One lone link matches another by any name.
    """
    if len(wanted) == len(available) == 1:
        return {wanted[0]: available[0]}
    matches: dict[str, str] = {}
    for key in (str, str.casefold, _closing_number):
        open_names = [name for name in wanted if name not in matches]
        free_names = [name for name in available if name not in matches.values()]
        open_keys, free_keys = list(map(key, open_names)), list(map(key, free_names))
        for name, own in zip(open_names, open_keys, strict=True):
            if open_keys.count(own) == free_keys.count(own) == 1:
                matches[name] = free_names[free_keys.index(own)]
    return matches


def _closing_number(name: str) -> str:
    return re.sub(r"^.*?0*(\d+)$", r"\1", name)
