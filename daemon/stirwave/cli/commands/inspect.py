from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption, print_json, progress
from stirwave.printable import printable


def inspect(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", show_default=False)],
    as_json: JsonOption = False,
) -> None:
    """Describe a log, take, recording, dataset or model."""
    from stirwave.cli.descriptions import describe_dataset, describe_log, describe_model
    from stirwave.storage.datasets import is_dataset
    from stirwave.storage.takes import open_take, recording_parts

    for path in paths:
        if path.suffix.lower() == ".onnx" or str(path).startswith("bundled:"):
            descriptions = [describe_model(path)]
        elif is_dataset(path) or path.suffix.lower() == ".csv":
            descriptions = [describe_dataset(path)]
        else:
            takes = [open_take(part) for part in recording_parts(path) or [path]]
            logs = [log for take in takes for log in take.logs.values()]
            descriptions = []
            with progress("Reading", len(logs), show=len(logs) > 1) as advance:
                for log in logs:
                    descriptions.append(describe_log(log))
                    advance(1)
        for fields, text in descriptions:
            if as_json:
                print_json(fields)
                continue
            print(printable(str(fields["path"])))
            for name, value in text.items():
                if value:
                    print(printable(f"  {name:<13} {value}"))
