"""The state directory, where the baseline outlives the daemon."""

import os
from functools import partial
from pathlib import Path

from stirwave.errors import UserError
from stirwave.ingest.background import Background
from stirwave.ingest.problems import Problems
from stirwave.sensing.baseline import Baseline
from stirwave.site.file import Site
from stirwave.storage.baselines import load_baseline, save_baseline
from stirwave.storage.paths import exists

BASELINE_FILE = "baseline.json"


def state_folder(site: Site) -> Path:
    """The site's `state_dir`, else systemd's StateDirectory, else `NAME.state` beside NAME.toml."""
    if site.state_dir:
        return site.state_dir
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.split(":")[0])
    assert site.path is not None
    return site.path.with_suffix(".state")


class BaselineStore:
    """Nothing that goes wrong here stops the daemon: it can always learn the room again."""

    def __init__(self, folder: Path, problems: Problems) -> None:
        self._path = folder / BASELINE_FILE
        self._problems = problems
        self._writer = Background("baseline", max_jobs=2)

    def load(self) -> Baseline | None:
        try:
            return load_baseline(self._path) if exists(self._path) else None
        except (UserError, OSError) as error:
            self._problems.report("baseline", f"learning a new baseline: {error}")
            return None

    def save(self, baseline: Baseline | None) -> None:
        if baseline is not None and not self._writer.submit(partial(self._write, baseline)):
            self._problems.report("baseline", "the baseline was not saved: the disk is too slow")

    def close(self) -> None:
        self._writer.close()

    def _write(self, baseline: Baseline) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            save_baseline(self._path, baseline)
        except OSError as error:
            problem = f"the baseline was not saved to {self._path}: {error.strerror}"
            self._problems.report("baseline", problem)
