"""Paths in a site file are relative to that file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_site(path: Path, info: ValidationInfo) -> Path:
    # Windows editors' users write backslashes.
    portable = Path(str(path).replace("\\", "/")).expanduser()
    return info.context["folder"] / portable if info.context else portable


SitePath = Annotated[Path, AfterValidator(beside_site)]
