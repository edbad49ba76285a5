"""The baseline file, and baselines made from a take of the empty room."""

import logging
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from stirwave.csi.block import BLOCK_S, Block
from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT
from stirwave.errors import UserError
from stirwave.features.rows import ROW_VALUES, amplitude_rows
from stirwave.layout import Layout, Name, match_names
from stirwave.schema import Schema, describe_problem
from stirwave.sensing.baseline import MAX_MACHINE_DIRECTIONS, Ambient, Baseline
from stirwave.sensing.baseline_taking import take_baseline
from stirwave.sensing.history import MAX_STREAMS, join_views
from stirwave.storage.atomic import atomic_write
from stirwave.storage.datasets import Row
from stirwave.storage.logs import first_records
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import Take, open_take

VERSION = 1
MAX_FILE_BYTES = 32 << 20  # 256 links with 30 shapes each
_MAX_VALUES = 3_000_000  # parsing takes far more memory for a value than its text does
SESSION_S = 6 * 3600
TAKE_LIMIT_S = 120  # more adds nothing, and memory must not grow with the take

_ROW = Field(min_length=ROW_VALUES, max_length=ROW_VALUES)
_Amplitudes = Annotated[list[Annotated[float, Field(ge=0, le=1e15)]], _ROW]
_CardValues = Annotated[list[Annotated[float, Field(ge=-128, le=127)]], _ROW]
_Direction = Annotated[list[Annotated[float, Field(ge=-1.001, le=1.001)]], _ROW]

log = logging.getLogger(__name__)


class _Versioned(BaseModel, defer_build=True):
    version: int


class _StoredAmbient(Schema):
    link: Name
    shape: int = Field(gt=NO_SHAPE, lt=SHAPE_COUNT)
    amplitude: _Amplitudes
    real: _CardValues
    imaginary: _CardValues

    @classmethod
    def of(cls, ambient: Ambient) -> Self:
        return cls(
            link=ambient.link,
            shape=ambient.shape,
            amplitude=ambient.amplitude.tolist(),
            real=ambient.csi.real.tolist(),
            imaginary=ambient.csi.imag.tolist(),
        )

    def ambient(self) -> Ambient:
        csi = np.array(self.real, np.float32) + 1j * np.array(self.imaginary, np.float32)
        return Ambient(self.link, self.shape, np.array(self.amplitude, np.float32), csi)


class _StoredMachine(Schema):
    link: Name
    stream: int = Field(ge=0, lt=MAX_STREAMS)
    directions: list[_Direction] = Field(min_length=1, max_length=MAX_MACHINE_DIRECTIONS)

    @model_validator(mode="after")
    def _check_orthonormal(self) -> Self:
        if not np.allclose(
            np.inner(self.directions, self.directions), np.eye(len(self.directions)), atol=0.01
        ):
            raise ValueError("the directions are not orthonormal")
        return self


class _StoredBaseline(Schema):
    version: int = Field(ge=1)
    ambients: list[_StoredAmbient] = Field(fail_fast=True)
    machines: list[_StoredMachine] = Field(fail_fast=True)


def baseline_to_bytes(baseline: Baseline) -> bytes:
    ambients = [_StoredAmbient.of(ambient) for ambient in baseline.ambients]
    machines = [
        _StoredMachine(link=link, stream=stream, directions=directions.tolist())
        for (link, stream), directions in baseline.machines.items()
    ]
    stored = _StoredBaseline(version=VERSION, ambients=ambients, machines=machines)
    return stored.model_dump_json().encode()


def baseline_from_bytes(data: bytes, source: str = "the baseline") -> Baseline:
    if data.count(b",") > _MAX_VALUES:
        raise UserError(f"{source} is over the limit of {_MAX_VALUES:,} values")
    try:
        version = _Versioned.model_validate_json(data).version
        if version > VERSION:
            raise UserError(f"{source} has version {version}, from a newer stirwave")
        stored = _StoredBaseline.model_validate_json(data)
    except ValidationError as error:
        raise UserError(f"{source} is damaged: {describe_problem(error)}") from error
    machines = {(m.link, m.stream): np.array(m.directions, np.float32) for m in stored.machines}
    return Baseline(tuple(each.ambient() for each in stored.ambients), machines)


def save_baseline(path: Path, baseline: Baseline) -> None:
    atomic_write(path, baseline_to_bytes(baseline))


def load_baseline(path: Path) -> Baseline:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read the baseline {path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"the baseline {path} is over the limit of {MAX_FILE_BYTES >> 20} MB")
    return baseline_from_bytes(data, f"the baseline {path}")


def baseline_from_take(take: Take, layout: Layout) -> Baseline:
    """The user vouches that the room was empty, so stray motion is left out and not refused."""
    blocks = (block for block in take_blocks(take, layout) if isinstance(block, Block))
    rows, packets = [], {}
    for block in islice(blocks, round(TAKE_LIMIT_S / BLOCK_S)):
        rows.append(amplitude_rows(block))
        for link, name in enumerate(layout.link_names):
            packets[name, int(block.shape[link, 0])] = block.csi[link, 0, 0].flatten()
    if not any(row.shape.any() for row in rows):
        raise UserError("the baseline take has no usable packet")
    baseline, moved = take_baseline(layout.link_names, *join_views(rows))
    if moved:
        log.warning("something moves in %s; a baseline should be of the empty room", take.path)
    ambients = (replace(a, csi=packets.get((a.link, a.shape), a.csi)) for a in baseline.ambients)
    return replace(baseline, ambients=tuple(ambients))


def open_baseline(path: Path, layout: Layout) -> Baseline:
    """`path` is a take of the empty room, or a baseline that the daemon saved."""
    if _is_saved(path):
        return _renamed(load_baseline(path), layout, path)
    return baseline_from_take(open_take(path), layout)


def may_be_outdated(path: Path, t: float) -> bool:
    """Whether the baseline at `path` is a saved one or, by host times, far from stream time `t`."""
    if _is_saved(path):
        return True
    taken_t = open_take(path).first_t
    return bool(t and taken_t) and abs(t - taken_t) > SESSION_S


def _is_saved(path: Path) -> bool:
    return path.is_file() and path.suffix != ".dat" and not first_records(path)


def _renamed(baseline: Baseline, layout: Layout, path: Path) -> Baseline:
    """With the layout's names for its links, which are matched as a take's logs are."""
    saved = list(dict.fromkeys(ambient.link for ambient in baseline.ambients))
    names = match_names(saved, layout.link_names)
    if not names:
        raise UserError(
            f"{path} is a baseline of {', '.join(saved) or 'no link'},"
            f" but the links are {', '.join(layout.link_names)}"
        )
    machines = baseline.machines.items()
    return Baseline(
        tuple(replace(a, link=names[a.link]) for a in baseline.ambients if a.link in names),
        {(names[link], stream): found for (link, stream), found in machines if link in names},
    )


class Baselines:
    """Reads each empty take once."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._read: dict[Path, Baseline] = {}

    def of(self, row: Row) -> Baseline:
        if row.baseline is None:
            raise UserError("it has no baseline: add an empty take of its day, or a `baseline`")
        if row.baseline not in self._read:
            self._read[row.baseline] = open_baseline(row.baseline, self._layout)
        return self._read[row.baseline]
