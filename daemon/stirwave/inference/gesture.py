"""What a gesture model asks for and returns.

A *stream* model takes [1, links, frames, values]: 32 Doppler bands and, if it asks for them, 48
values of drift. For every second frame it answers, in [1, steps, labels + 3]: a logit for each
label, one for "a gesture has just ended", and how many seconds ago that gesture started and ended.
Its second input and output are its memory, which reaches `frames` back and no further.

A *clip* model takes DFS magnitudes [1, frames, links, 121] of a gesture that something else has
found, padded with zeros at the start, and returns logits [1, labels].
"""

import base64
import binascii
from typing import Literal, Self

from pydantic import Field, model_validator

from stirwave.errors import UserError
from stirwave.features.bands import BAND_RATE_HZ, BANDS
from stirwave.features.doppler import BINS, DopplerSettings
from stirwave.features.drift import PATTERN, SLOW_BANDS
from stirwave.inference.model import Model
from stirwave.schema import Schema

STEP_FRAMES = 2
STEP_S = STEP_FRAMES / BAND_RATE_HZ
MAX_FRAMES = 2000


class GestureSettings(Schema):
    kind: Literal["stream", "clip"]
    frames: int = Field(ge=4, le=MAX_FRAMES)  # a stream model's reach, or a clip's length
    drift: bool = False
    # A stream model with this set takes bands pooled from the DFS instead of all the echoes.
    doppler: DopplerSettings | None = None
    sen: str | None = Field(None, repr=False)  # a whole ONNX file, in base64
    temperature: float = Field(1.0, gt=0)  # divides the labels' logits, to calibrate them
    threshold: float = Field(0.5, ge=0, le=1)  # the least chance of a gesture that makes an event
    least_confidence: float = Field(0.4, ge=0, le=1)  # and the least chance of its label
    patience_s: float = Field(0.16, ge=0, le=2)  # how long evidence is gathered before the event

    @model_validator(mode="after")
    def _check_doppler(self) -> Self:
        if self.doppler is None and (self.kind == "clip" or self.sen):
            raise ValueError("a clip model, or one with a SEN, needs `doppler`")
        return self

    @property
    def values(self) -> int:
        """Per link and frame."""
        return BINS if self.kind == "clip" else BANDS + self.drift * (SLOW_BANDS + PATTERN)

    def load_sen(self, owner: str) -> Model | None:
        if self.sen is None:
            return None
        name = f"the SEN in {owner}"
        try:
            return Model(base64.b64decode(self.sen, validate=True), name)
        except binascii.Error, ValueError:
            raise UserError(f"{name} is damaged") from None


def embed_sen(sen: Model) -> str:
    return base64.b64encode(sen.content).decode()
