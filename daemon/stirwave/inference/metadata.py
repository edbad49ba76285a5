"""What a model file says about itself, so that it runs with no site file."""

from typing import Any, Literal

from pydantic import Field

from stirwave.layout import Grid, Link
from stirwave.schema import Schema

METADATA_KEY = "stirwave"
METADATA_VERSION = 1

Task = Literal["gesture", "location", "sen"]
Origin = Literal["recorded", "simulated", "projected", "imported"]


class TrainingData(Schema):
    origin: Origin
    description: str = ""
    hold_out: str | None = None  # COLUMN=VALUE
    # Fingerprints of the takes used for training or validation. `evaluate` leaves these out.
    seen_takes: tuple[str, ...] = ()


class ModelInfo(Schema):
    version: int = METADATA_VERSION
    task: Task
    arch: str
    labels: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()  # in the order of the model's input; none for a SEN
    grid: Grid | None = None
    rate_hz: float | None = Field(None, gt=0)  # of the training data
    features: dict[str, Any] = Field(default_factory=dict)  # each task has a schema for its own
    data: TrainingData
    scores: dict[str, float] = Field(default_factory=dict)  # on held-out data
