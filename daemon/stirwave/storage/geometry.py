"""Reads a dataset's `geometry.json`: its grid, and where its links stand."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from stirwave.errors import UserError
from stirwave.layout import Grid, Layout
from stirwave.schema import describe_problem
from stirwave.storage.text import lower_keys, read_text
from stirwave_collector.channels import frequency_mhz

MAX_GEOMETRY_BYTES = 4 << 20


def load_geometry(path: Path) -> Layout:
    """Other tools write this file, so keys that stirwave has no use for are ignored."""
    try:
        geometry = lower_keys(json.loads(read_text(path, MAX_GEOMETRY_BYTES)))
        links = [_link(entry, geometry) for entry in geometry["links"]]
        grid = geometry.get("grid")
        grid = grid and {key: grid[key] for key in Grid.model_fields if key in grid}
        layout = Layout.model_validate({"links": links, "grid": grid})
        if layout.grid and geometry.get("cells"):
            first = min(geometry["cells"], key=lambda cell: int(cell["cell"]))["centre_m"]
            origin_m = [round(centre - layout.grid.cell_size_m / 2, 6) for centre in first[:2]]
            layout = Layout.model_validate({"links": links, "grid": {"origin_m": origin_m, **grid}})
    except ValidationError as error:
        raise UserError(f"{path}: {describe_problem(error)}") from None
    except KeyError as error:
        raise UserError(f"{path} lacks the key {error}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} is not a valid geometry file: {error}") from None
    return layout


def _link(entry: dict[str, Any], geometry: dict[str, Any]) -> dict[str, Any]:
    return {
        "name": f"link{int(entry['link'])}",
        "tx_m": entry["ap_m"],
        "rx_m": entry["dp_m"],
        "rate_hz": geometry.get("packet_rate_hz"),
        "channel": _channel(float(geometry["frequency_hz"]))
        if "frequency_hz" in geometry
        else None,
    }


def _channel(frequency_hz: float) -> int:
    if not 2.4e9 < frequency_hz < 5.9e9:
        raise ValueError(f"frequency_hz is {frequency_hz:g}, outside the Wi-Fi bands")
    return min(range(1, 178), key=lambda channel: abs(frequency_mhz(channel) * 1e6 - frequency_hz))
