"""Adds takes to a dataset. It is whole after each one, so that a crash loses nothing."""

import itertools
import logging
import re
import shutil
from pathlib import Path

from stirwave.errors import UserError
from stirwave.inference.binding import misplacement
from stirwave.inference.metadata import Origin
from stirwave.ingest.capture import Captured
from stirwave.layout import Layout
from stirwave.prompting.plan import Prompt
from stirwave.site.text import layout_text
from stirwave.storage.atomic import atomic_write, keep_copy
from stirwave.storage.datasets import LABELS_FILE, SITE_FILE, find_in, load_layout
from stirwave.storage.journal import log_name
from stirwave.storage.labels import labels_bytes, read_labels, write_labels
from stirwave.storage.logs import pack_times, times_path

log = logging.getLogger(__name__)


class DatasetWriter:
    def __init__(
        self, folder: Path, layout: Layout, day: str, person: str, origin: Origin = "recorded"
    ) -> None:
        self._folder, self._layout, self._origin = folder, layout, origin
        self._session = {"person": person, "day": day}
        self._labels = find_in(folder, LABELS_FILE)
        self._last_take = ""
        self._stored_layout = load_layout(folder)
        if self._stored_layout and (difference := _difference(self._stored_layout, layout)):
            raise UserError(f"{folder} was recorded in another room: {difference}")

    def done(self, column: str) -> list[Prompt]:
        """What this person has recorded on this day."""
        return [
            Prompt(column, row.get(column, ""), row.get("activity", ""))
            for row in self._read()
            if all(row.get(name, "").lower() == own.lower() for name, own in self._session.items())
            and bool(row.get("gesture")) == (column == "gesture")
        ]

    def add(self, prompt: Prompt, captured: Captured) -> Path:
        take = self._new_take(prompt)
        for name, (records, host_us) in captured.items():
            atomic_write(take / log_name(name), b"".join(records))
            atomic_write(times_path(take / log_name(name)), pack_times(host_us))
        if self._stored_layout is None:
            atomic_write(self._folder / SITE_FILE, layout_text(self._layout).encode())
            self._stored_layout = self._layout
        self._last_take = take.relative_to(self._folder).as_posix()
        row = {"take": self._last_take, prompt.column: prompt.label, **self._session}
        self._write([*self._read(), {**row, "activity": prompt.activity, "origin": self._origin}])
        return take

    def replace_last(self, prompt: Prompt, captured: Captured) -> Path:
        """The old take goes only once the new one is safe."""
        old = self._last_take
        take = self.add(prompt, captured)
        self._write([row for row in self._read() if row["take"] != old])
        shutil.rmtree(self._folder / old)
        return take

    def _read(self) -> list[dict[str, str]]:
        """Afresh each time, since the user may edit the file between takes."""
        return [row for _, row in read_labels(self._labels)] if self._labels.exists() else []

    def _write(self, rows: list[dict[str, str]]) -> None:
        if self._labels.exists() and self._labels.read_bytes() != labels_bytes(self._read()):
            copy = keep_copy(self._labels)
            log.warning("%s is rewritten in plain form; yours is kept as %s", self._labels, copy)
        write_labels(self._labels, rows)

    def _new_take(self, prompt: Prompt) -> Path:
        name = {"gesture": prompt.label, "stand": f"cells {prompt.label}"}
        day, stem = _slug(self._session["day"]), _slug(name.get(prompt.activity, prompt.activity))
        listed = {self._folder / row["take"] for row in self._read()}
        takes = (self._folder / day / f"{stem}-{number:03}" for number in itertools.count(1))
        return next(take for take in takes if not take.exists() and take not in listed)


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-").lower()[:60] or "take"


def _difference(stored: Layout, live: Layout) -> str | None:
    if stored.link_names != live.link_names:
        return f"its links are {', '.join(stored.link_names)}"
    if stored.grid != live.grid:
        return f"its grid is {stored.grid}"
    return next(filter(None, map(misplacement, stored.links, live.links, strict=True)), None)
