"""Paths in a site file are relative to that file."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, ValidationInfo


def beside_site(path: Path, info: ValidationInfo) -> Path:
    # Windows editors' users write backslashes.
    portable = Path(str(path).replace("\\", "/"))
    try:
        portable = portable.expanduser()
    except RuntimeError:
        raise ValueError(f"there is no home folder {portable.parts[0]}") from None
    return info.context["folder"] / portable if info.context else portable


SitePath = Annotated[Path, AfterValidator(beside_site)]
