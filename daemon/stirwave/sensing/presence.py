"""Decides whether anybody is in the room."""

from pydantic import Field

from stirwave.schema import Schema


class PresenceSettings(Schema):
    """The site file's [presence] table."""

    sensitivity: float = Field(1.0, ge=0.01, le=10)
    vacant_after_s: float = Field(20.0, ge=1, le=86_400)
