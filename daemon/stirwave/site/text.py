"""Writes a layout as a site file."""

import json
from collections.abc import Mapping

from stirwave.layout import Layout
from stirwave.site.file import SITE_VERSION


def toml_table(header: str, values: Mapping[str, object]) -> str:
    # JSON's numbers, strings and arrays are TOML's too.
    def literal(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines = (
        f"{key if key.isascii() and key.isidentifier() else literal(key)} = {literal(value)}"
        for key, value in values.items()
    )
    return "\n".join([header, *lines]) + "\n"


def layout_text(
    layout: Layout, comment: str = "Where these takes were recorded.", **keys: object
) -> str:
    tables = [toml_table(f"# {comment}", {"version": SITE_VERSION, **keys})]
    if layout.grid:
        tables.append(toml_table("[grid]", layout.grid.model_dump()))
    if layout.zones:
        tables.append(toml_table("[zones]", layout.zones))
    tables += [toml_table("[[links]]", link.model_dump(exclude_none=True)) for link in layout.links]
    return "\n".join(tables)
