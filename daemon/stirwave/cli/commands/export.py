import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import ForceOption, JsonOption, print_json, progress
from stirwave.cli.take_options import (
    BaselineOption,
    OffsetOption,
    RateOption,
    SiteOption,
    parse_offsets,
)
from stirwave.errors import UserError


class What(StrEnum):
    CSI = "csi"
    DFS = "dfs"
    SEN = "sen"
    MLTF = "mltf"


def export(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A take; for csi, one log.")],
    what: Annotated[What, typer.Option(case_sensitive=False, show_default=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A .npz, .mat or .png file.")
    ],
    window: Annotated[
        int, typer.Option(help="For dfs and sen, in samples at 1000/s. A --model has its own.")
    ] = 251,
    model: Annotated[
        str | None, typer.Option(metavar="FILE", help="The SEN. By default, the bundled one.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="For csi: the card's integers.")] = False,
    baseline: BaselineOption = None,
    site_file: SiteOption = None,
    rate_hz: RateOption = None,
    offsets: OffsetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Write CSI, spectra or MLTF images as arrays or a picture."""
    import stirwave
    from stirwave.storage.exports import check_export, write_export
    from stirwave.storage.takes import open_take

    take = open_take(path)
    check_export(output, take.logs.values(), force)
    if what is What.CSI:
        if len(take.logs) > 1:
            raise UserError(f"--what csi takes one log, and {path} has {len(take.logs)}")
        with progress("Decoding", None):
            log = stirwave.read_log(*take.logs.values(), scaled=not raw, rate_hz=rate_hz)
        t, values, links = log.t, log.csi, tuple(take.logs)
    else:
        with progress("Computing", take.size_bytes) as advance:
            reading = stirwave.Reading(site_file, rate_hz, parse_offsets(offsets), advance)
            if what is What.DFS:
                features = stirwave.dfs(path, window, reading)
            elif what is What.SEN:
                features = stirwave.sen(path, model or _bundled_sen(window), reading)
            else:
                features = stirwave.mltf(path, baseline, reading)
        t, values, links = features.t, features.values, features.links

    if output.exists():
        print(f"Replacing {output}", file=sys.stderr)
    write_export(output, what.value, t, values, links)
    if as_json:
        print_json({"path": output, "what": what.value, "shape": values.shape, "links": links})
    else:
        print(f"{output}: {what.value} {list(values.shape)}")


def _bundled_sen(window: int) -> str:
    from stirwave.storage.models import bundled_models

    if (name := f"bundled:sen-{window}") not in bundled_models():
        raise UserError(
            f"no bundled SEN has a window of {window}; "
            f"train one with `stirwave-train sen --window {window}`, and give it as --model"
        )
    return name
