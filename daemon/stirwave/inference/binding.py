"""Fits a model to a site's links, or names the difference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from stirwave.errors import UserError
from stirwave.inference.model import Model
from stirwave.layout import Layout, Link, match_names

POSITION_TOLERANCE_M = 0.25


@dataclass(frozen=True)
class BoundModel:
    model: Model
    links: tuple[int, ...]  # the site's link for each of the model's inputs


def bind(model: Model, layout: Layout, link_names: Sequence[str] | None = None) -> BoundModel:
    """`link_names` are the site's links to use; by default, those that the model names."""
    trained = model.info.links
    if link_names is None:
        names = [link.name for link in trained or layout.links]
        matches = match_names(names, layout.link_names)
        link_names = [matches.get(name, name) for name in names]

    def refuse(difference: str) -> UserError:
        return UserError(f"model {model.name} does not fit: {difference}")

    if trained and len(link_names) != len(trained):
        raise refuse(f"it needs {len(trained)} links and is given {len(link_names)}")
    if missing := [name for name in link_names if name not in layout.link_names]:
        raise refuse(f"it needs {', '.join(missing)}; the links are {', '.join(layout.link_names)}")
    indices = tuple(layout.link_names.index(name) for name in link_names)
    if len(trained) > 1:
        for expected, index in zip(trained, indices, strict=True):
            if difference := misplacement(expected, layout.links[index]):
                raise refuse(difference)
    if model.info.grid and layout.grid and model.info.grid != layout.grid:
        raise refuse(f"its grid is {model.info.grid} and the site's is {layout.grid}")
    return BoundModel(model, indices)


def misplacement(expected: Link, actual: Link) -> str | None:
    for end, was, now in (
        ("sender", expected.tx_m, actual.tx_m),
        ("receiver", expected.rx_m, actual.rx_m),
    ):
        if was and now and math.dist(was[:2], now[:2]) > POSITION_TOLERANCE_M:
            return f"the {end} of {actual.name} is at {now} m, and was at {was} m"
    return None
