"""Writes the systemd units that the package carries, pointed at this installation."""

from __future__ import annotations

import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from stirwave_collector.errors import CollectorError

HOST_UNITS = tuple(f"stirwave-{job}@.service" for job in ("collector", "card", "inject", "ping"))
DAEMON_UNIT = "stirwave@.service"
_TEMPLATES = Path(__file__).with_name("systemd")
_USUAL_PROGRAMS = "/opt/stirwave/bin"


def write_units(names: Iterable[str], folder: Path) -> list[Path]:
    programs = Path(sysconfig.get_path("scripts"))
    paths = [folder / name for name in names]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            draft = path.with_name(f".{path.name}.part")
            draft.write_text(unit_text(path.name, programs))
            draft.replace(path)
    except OSError as error:
        raise CollectorError(f"cannot write units to {folder}: {error.strerror}") from None
    return paths


def unit_text(name: str, programs: Path) -> str:
    """`programs` is the folder that holds the commands."""
    if re.search(r'[:"\\\n]', str(programs)):
        raise CollectorError(f"a unit cannot name {programs}: install into {_USUAL_PROGRAMS[:-4]}")
    text = (_TEMPLATES / name).read_text()
    if programs.parts[1] in ("home", "root"):
        text = text.replace("ProtectHome=yes", "ProtectHome=read-only")
    return text.replace(f"PATH={_USUAL_PROGRAMS}", "PATH=" + str(programs).replace("%", "%%"))
