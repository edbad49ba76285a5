"""The format of a recording's journal: a msgpack stream of the pipeline's inputs, in order.

A recording is a folder of numbered parts and the models that ran. Each part is an ordinary take
with a journal. A batch's entry only counts its records: they are the next ones in the link's log.
"""

import dataclasses
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgpack

from stirwave.csi.align import Batch
from stirwave.errors import UserError
from stirwave.inference.binding import BoundModel
from stirwave.inference.model import Model
from stirwave.layout import Layout
from stirwave.sensing.inputs import Calibrate, Command, Finish, LinkNote, Reload, Shed, Tick
from stirwave.sensing.presence import PresenceSettings
from stirwave.storage.models import MAX_MODEL_BYTES
from stirwave.storage.takes import JOURNAL_FILE
from stirwave.storage.text import read_bytes

JOURNAL_VERSION = 1
MODELS_FOLDER = "models"

_PLAIN_COMMANDS: dict[str, Any] = {
    "tick": Tick,
    "shed": Shed,
    "calibrate": Calibrate,
    "note": LinkNote,
    "finish": Finish,
}
_COMMAND_NAMES = {kind: name for name, kind in _PLAIN_COMMANDS.items()}


@dataclass(frozen=True)
class Start:
    """A part's first entry."""

    setup: Reload
    baseline: bytes | None
    inputs_before: int  # since the daemon started; it shows whether a part follows on without a gap


@dataclass(frozen=True)
class Arrival:
    link: int
    records: int


def log_name(link_name: str) -> str:
    """A link's name stays one visible file name, whatever it holds."""
    unsafe = '/\\:*?"<>|%'
    name = "".join(quote(letter, safe="") if letter in unsafe else letter for letter in link_name)
    return f"%2E{name[1:]}.dat" if name[0] == "." else f"{name}.dat"


def model_name(model: Model) -> str:
    return f"{hashlib.sha256(model.content).hexdigest()[:16]}.onnx"


def pack_start(start: Start) -> bytes:
    fields = {"baseline": start.baseline, "inputs_before": start.inputs_before}
    return msgpack.packb({"version": JOURNAL_VERSION, **_setup_fields(start.setup), **fields})


def pack_entry(entry: Batch | Command) -> bytes:
    if isinstance(entry, Batch):
        return msgpack.packb(["batch", entry.link, len(entry.records)])
    if isinstance(entry, Reload):
        return msgpack.packb(["reload", _setup_fields(entry)])
    return msgpack.packb([_COMMAND_NAMES[type(entry)], *dataclasses.astuple(entry)])


def read_journal(part: Path) -> Iterator[Start | Arrival | Command]:
    """An entry that a crash cut short ends the journal."""
    path = part / JOURNAL_FILE
    with path.open("rb") as file:
        try:
            entries = msgpack.Unpacker(file)
            if (first := next(entries, None)) is not None:
                yield (start := _parse_start(first, part))
                for entry in entries:
                    yield _parse_entry(entry, part, len(start.setup.layout.links))
        except ValueError, TypeError, KeyError, AttributeError, msgpack.UnpackException:
            raise UserError(
                f"{path} is damaged; without it, the logs beside it still replay"
            ) from None


def _setup_fields(setup: Reload) -> dict[str, Any]:
    return {
        "layout": setup.layout.model_dump(mode="json"),
        "presence": setup.presence.model_dump(mode="json"),
        "models": [
            {"file": model_name(bound.model), "name": bound.model.name, "links": bound.links}
            for bound in setup.models
        ],
    }


def _parse_setup(fields: dict[str, Any], part: Path) -> Reload:
    folder = part.resolve().parent / MODELS_FOLDER
    if fields["models"] and not folder.is_dir():
        raise UserError(f"{part} needs its recording's {folder}; without its journal it is a take")
    models = tuple(
        BoundModel(
            Model(read_bytes(folder / Path(entry["file"]).name, MAX_MODEL_BYTES), entry["name"]),
            tuple(entry["links"]),
        )
        for entry in fields["models"]
    )
    return Reload(Layout(**fields["layout"]), models, PresenceSettings(**fields["presence"]))


def _parse_start(fields: dict[str, Any], part: Path) -> Start:
    if fields["version"] > JOURNAL_VERSION:
        raise UserError(
            f"{part} is a version {fields['version']} recording, from a newer stirwave; upgrade"
        )
    return Start(_parse_setup(fields, part), fields["baseline"], fields["inputs_before"])


def _parse_entry(entry: list[Any], part: Path, links: int) -> Arrival | Command:
    name, *fields = entry
    if name == "reload":
        (setup,) = fields
        return _parse_setup(setup, part)
    parsed = Arrival(*fields) if name == "batch" else _PLAIN_COMMANDS[name](*fields)
    if fields and not isinstance(fields[0], int):
        raise TypeError
    if isinstance(parsed, Arrival | LinkNote) and not 0 <= parsed.link < links:
        raise ValueError
    if isinstance(parsed, Arrival) and parsed.records < 0:
        raise ValueError
    return parsed
