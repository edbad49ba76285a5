"""Ready-made rooms."""

import math
from collections.abc import Sequence

from stirwave.layout import Grid, Layout, Link, Point
from stirwave.storage import widar_facts

ANTENNA_HEIGHT_M = 1.0

type Spot = tuple[float, float]


def grid_links(
    cell_size_m: float = 1.0,
    rate_hz: float = 1000.0,
    channel: int = 64,
    columns: int = 5,
    rows: int = 4,
) -> Layout:
    """One link along each column, then one along each row. By default, CoMuTe's nine."""
    width_m, depth_m = columns * cell_size_m, rows * cell_size_m
    middles_m = [(index + 0.5) * cell_size_m for index in range(max(columns, rows))]
    ends = [((x_m, 0.0), (x_m, depth_m)) for x_m in middles_m[:columns]]
    ends += [((0.0, y_m), (width_m, y_m)) for y_m in middles_m[:rows]]
    grid = Grid(columns=columns, rows=rows, cell_size_m=cell_size_m)
    return Layout(links=_links(ends, rate_hz, channel), grid=grid)


def widar_links(rate_hz: float = 1000.0, channel: int = 165) -> Layout:
    """Widar3.0's one sender and six receivers."""
    ends = [(link.tx_m, link.rx_m) for link in widar_facts.LINKS]
    return Layout(links=_links(ends, rate_hz, channel))


def single_link(rate_hz: float = 1000.0, channel: int = 6, length_m: float = 4.0) -> Layout:
    """A router and one card, along the x axis."""
    return Layout(links=_links([((0.0, 0.0), (length_m, 0.0))], rate_hz, channel))


def link_ends_m(layout: Layout) -> list[tuple[tuple[float, ...], tuple[float, ...]]]:
    """Each link's sender and receiver in 3-D. Links with no position stand side by side."""
    return [
        (
            (*(link.tx_m or (0.0, math.sqrt(index))), ANTENNA_HEIGHT_M)[:3],
            (*(link.rx_m or (4.0, math.sqrt(index))), ANTENNA_HEIGHT_M)[:3],
        )
        for index, link in enumerate(layout.links)
    ]


def _links(
    ends: Sequence[tuple[Point | None, Point | None]], rate_hz: float, channel: int
) -> tuple[Link, ...]:
    return tuple(
        Link(name=f"link{number}", channel=channel, rate_hz=rate_hz, tx_m=tx_m, rx_m=rx_m)
        for number, (tx_m, rx_m) in enumerate(ends, 1)
    )
