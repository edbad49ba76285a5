"""Reads and checks a site file."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr, ValidationError, ValidationInfo, field_validator

from stirwave.errors import UserError
from stirwave.inference.binding import BoundModel, bind
from stirwave.layout import Layout, Name
from stirwave.schema import Schema, describe_problem
from stirwave.sensing.presence import PresenceSettings
from stirwave.site.listen import Listen
from stirwave.site.outputs import OutputSettings
from stirwave.site.paths import SitePath, beside_site
from stirwave.storage.models import BUNDLED_PREFIX, load_model
from stirwave.storage.text import lower_keys, read_text

SITE_VERSION = 1
MAX_SITE_BYTES = 1 << 20
MAX_MODELS = 32
# tomllib's time and memory grow with the square of the number of a key's parts.
_DEEP_KEY = re.compile(r"^[^#.\n]*(\.[^#.,\n]+){100}", re.MULTILINE)


class ModelEntry(Schema):
    path: str
    links: tuple[Name, ...] | None = Field(None, min_length=1)

    @field_validator("path")
    @classmethod
    def _resolve(cls, path: str, info: ValidationInfo) -> str:
        return path if path.startswith(BUNDLED_PREFIX) else str(beside_site(Path(path), info))


class RecordingSettings(Schema):
    enabled: bool = False
    path: SitePath | None = None  # by default, `recordings` in the daemon's state directory
    rotate_s: float = Field(600, ge=1)
    budget_mb: float = Field(10_000, gt=0)


class Site(Layout):
    version: int = Field(SITE_VERSION, ge=1)
    name: Name = "room"
    models: tuple[ModelEntry, ...] = Field((), max_length=MAX_MODELS)
    presence: PresenceSettings = Field(default_factory=PresenceSettings)
    listen: Listen = Field(default_factory=Listen)
    outputs: OutputSettings = Field(default_factory=OutputSettings)
    recording: RecordingSettings = Field(default_factory=RecordingSettings)
    state_dir: SitePath | None = None
    _path: Path | None = PrivateAttr(None)

    @property
    def path(self) -> Path | None:
        """The file that it was loaded from."""
        return self._path

    @property
    def layout(self) -> Layout:
        return Layout(links=self.links, grid=self.grid, zones=self.zones)

    def load_models(self) -> tuple[BoundModel, ...]:
        return tuple(bind(load_model(entry.path), self, entry.links) for entry in self.models)


def load_site(path: str | Path) -> Site:
    """`path` is the file, or a folder with a `site.toml`.

    A site with no `name` takes its file's stem or, for `site.toml`, its folder's name.
    """
    path = Path(path, "site.toml") if Path(path).is_dir() else Path(path)
    text = read_text(path, MAX_SITE_BYTES)
    try:
        if _DEEP_KEY.search(text):
            raise RecursionError
        tables: dict[str, Any] = lower_keys(tomllib.loads(text), keep_inside="zones")
    except RecursionError:
        raise UserError(f"{path} is not a valid site file: it is nested too deeply") from None
    except ValueError as error:
        raise UserError(f"{path} is not a valid site file: {error}") from None
    version = tables.get("version")
    if isinstance(version, int) and version > SITE_VERSION:
        raise UserError(f"{path} is a version {version} site file, from a newer stirwave; upgrade")
    folder = path.absolute().parent.resolve()
    tables.setdefault("name", (path.stem if path.stem != "site" else folder.name or "room")[:64])
    try:
        site = Site.model_validate(tables, context={"folder": folder})
    except ValidationError as error:
        raise UserError(f"{path}: {describe_problem(error)}") from None
    site._path = path.absolute()
    return site
