"""The baseline file."""

from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT
from stirwave.errors import UserError
from stirwave.features.rows import ROW_VALUES
from stirwave.layout import Name
from stirwave.schema import Schema, describe_problem
from stirwave.sensing.baseline import MAX_MACHINE_DIRECTIONS, Ambient, Baseline
from stirwave.sensing.history import MAX_STREAMS
from stirwave.storage.atomic import atomic_write
from stirwave.storage.text import read_bytes

VERSION = 1
MAX_FILE_BYTES = 32 << 20  # 256 links with 30 shapes each
_MAX_VALUES = 3_000_000  # parsing takes far more memory for a value than its text does

_ROW = Field(min_length=ROW_VALUES, max_length=ROW_VALUES)
_Amplitudes = Annotated[list[Annotated[float, Field(ge=0, le=1e15)]], _ROW]
_CardValues = Annotated[list[Annotated[float, Field(ge=-128, le=127)]], _ROW]
_Direction = Annotated[list[Annotated[float, Field(ge=-1.001, le=1.001)]], _ROW]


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
    learned_t: float = 0.0


def baseline_to_bytes(baseline: Baseline) -> bytes:
    ambients = [_StoredAmbient.of(ambient) for ambient in baseline.ambients]
    machines = [
        _StoredMachine(link=link, stream=stream, directions=directions.tolist())
        for (link, stream), directions in baseline.machines.items()
    ]
    stored = _StoredBaseline(
        version=VERSION, ambients=ambients, machines=machines, learned_t=baseline.learned_t
    )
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
    return Baseline(tuple(each.ambient() for each in stored.ambients), machines, stored.learned_t)


def save_baseline(path: Path, baseline: Baseline) -> None:
    atomic_write(path, baseline_to_bytes(baseline))


def load_baseline(path: Path) -> Baseline:
    return baseline_from_bytes(read_bytes(path, MAX_FILE_BYTES), f"the baseline {path}")
