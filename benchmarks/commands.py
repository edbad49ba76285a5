"""Runs the installed commands and measures each from outside."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
WORK = ROOT / "build" / "bench"


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    peak_mb: float
    output: str


def measure(program: str, *arguments: object, repeats: int = 1) -> Cost:
    """The cheapest of `repeats` runs, since other work on the machine only ever adds."""
    command = [str(Path(sys.executable).with_name(program)), *map(str, arguments)]
    return min((_run(command) for _ in range(repeats)), key=lambda cost: cost.cpu_s)


def _run(command: list[str]) -> Cost:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_s = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start_s
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, wall_s, usage.ru_maxrss / 1024, output.read())


def simulated(name: str, *options: object) -> Path:
    """A simulated take or dataset, kept between runs."""
    folder = WORK / name
    if not (folder / "site.toml").exists():
        measure("stirwave", "simulate", folder, *options)
    return folder


def report(what: str, figure: str, target: str = "", is_met: bool | None = None) -> None:
    verdict = "" if is_met is None else "met" if is_met else "MISSED"
    print(f"{what:<58} {figure:<44} {target:<16} {verdict}".rstrip(), flush=True)
