"""`stirwave-train adopt`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from stirwave.cli.console import JsonOption, print_json
from stirwave.cli.take_options import BaselineOption
from stirwave.errors import UserError
from stirwave_models.options import Output
from stirwave_models.saving import check_output, save_model

if TYPE_CHECKING:
    from stirwave.inference.model import Model


class TaskName(StrEnum):
    GESTURE = "gesture"
    LOCATION = "location"
    SEN = "sen"


def adopt(
    model: Annotated[Path, typer.Argument(metavar="FOREIGN.onnx", show_default=False)],
    output: Output,
    task: Annotated[TaskName | None, typer.Option(help="By default, told by its shape.")] = None,
    labels: Annotated[str, typer.Option(metavar="A,B", help="The gestures, in order.")] = "",
    site: Annotated[
        Path | None, typer.Option(help="A site file or geometry.json with its links and grid.")
    ] = None,
    links: Annotated[str, typer.Option(metavar="A,B", help="Its links, in order.")] = "",
    frames: Annotated[
        int | None, typer.Option(help="The input's length, where the model leaves it free.")
    ] = None,
    window: Annotated[int, typer.Option(help="The Doppler window of its training, in ms.")] = 125,
    rate: Annotated[float | None, typer.Option(help="Packets/s of its training data.")] = None,
    sample: Annotated[
        Path | None, typer.Option(metavar="TAKE", help="Also run it on this take, as if live.")
    ] = None,
    baseline: BaselineOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add stirwave's metadata to a model trained elsewhere."""
    from stirwave.inference.binding import bind
    from stirwave.inference.metadata import Task
    from stirwave.layout import Layout, Link
    from stirwave.sensing.pipeline import Pipeline
    from stirwave.site.file import load_site
    from stirwave.storage.geometry import load_geometry
    from stirwave_models.adopt.adoption import Description, adopt_model
    from stirwave_models.adopt.graph import Foreign

    check_output(output, [model])
    if baseline and not sample:
        raise UserError("--baseline is for --sample")
    layout = None
    if site:
        layout = load_geometry(site) if site.suffix.lower() == ".json" else load_site(site).layout
    kind = cast(Task, task.value) if task else None
    said = Description(kind, _names(labels), layout, _names(links), frames, window, rate)
    foreign = Foreign(model)
    adopted = adopt_model(foreign, said)
    info = adopted.info
    own = Layout(links=info.links or (Link(name="link1"),), grid=info.grid)
    Pipeline(own, [bind(adopted, own)])  # refuses what the daemon would refuse
    finding = _try_on(adopted, sample, baseline) if sample else None
    save_model(adopted, output)

    if as_json:
        print_json({"model": output, **info.model_dump(mode="json"), "sample": finding})
        return
    print(f"Saved {output}: {info.task} model with the input {foreign.shape}")
    if info.links:
        print(f"  links   {', '.join(link.name for link in info.links)}")
    if info.labels:
        print(f"  labels  {', '.join(info.labels)}")
    print(f"It answers generated samples as {model.name} does.")
    if finding:
        print(f"On {sample}: {finding}")


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _try_on(model: Model, path: Path, baseline: Path | None) -> str:
    from stirwave.evaluation.gestures import require_running
    from stirwave.events import LocationEvent
    from stirwave.inference.binding import bind
    from stirwave.sensing.gestures import classify_clip
    from stirwave.storage.playback import take_blocks
    from stirwave.storage.replays import open_replay
    from stirwave.storage.takes import open_take

    replay = open_replay(path, models=[model], baseline=baseline)
    events = [event for step in replay.steps() for event in step]
    if model.info.task == "location":
        images = [event for event in events if isinstance(event, LocationEvent)]
        if not images:
            raise UserError(f"{path} gives no image: it needs --baseline, or to start empty")
        return f"{len(images)} images, the last with the cells {list(images[-1].cells)}"
    require_running(events, events[0].t if events else 0)
    if model.info.task == "sen":
        return "it ran on every frame"
    layout = replay.pipeline.layout
    chances = classify_clip(bind(model, layout), take_blocks(open_take(path), layout))
    return f"{model.info.labels[int(chances.argmax())]}, with probability {chances.max():.2f}"
