"""The stated limits, through the real commands and under a cap on memory and time."""

import os
import resource

import pytest

from tests.ingest.peer import make_records

MEMORY_BYTES = 2 << 30
CPU_S = 10  # a busy machine adds waiting, but little computing
LOG = b"".join(make_records(20))
FAR_BYTES = 20 << 30


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))


def links(count):
    return "".join(f'[[links]]\nname = "link{number}"\n' for number in range(count))


def grid(side):
    return f"[grid]\ncolumns = {side}\nrows = {side}\n"


def logs(count):
    return {f"take/link{number}.dat": LOG for number in range(count)}


@pytest.fixture
def run_capped(run, tmp_path):
    """Runs a command among `files`. A number stands for so many zeros, which take no space."""

    def run_among(files, command, status):
        for name, content in {"a.dat": LOG, **files}.items():
            path = tmp_path / name
            path.parent.mkdir(exist_ok=True)
            if isinstance(content, int):
                path.touch()
                os.truncate(path, content)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        return run(*command.split(), status=status, cwd=tmp_path, preexec_fn=cap, timeout=120)

    return run_among


SITES = {
    "is over the limit of 1 MB": FAR_BYTES,
    "links: there can be at most 256": links(30_000),
    "cells are over the limit of 1024": links(1) + grid(10**9),
    "models: there can be at most 32": links(1) + '[[models]]\npath = "bundled:sen-125"\n' * 9999,
    "rate_hz: Input should be less than or equal to 10000": links(1) + "rate_hz = 1e9",
    "tx_m[1]: Input should be less than or equal to 10000": links(1) + "tx_m = [1e300, 0]",
    "nested too deeply": "a." * 400_000 + "a = 1",
    "unknown key": links(1) + "a" * 900_000 + " = 1",
}
LABELS = "take,cells\n"
OTHERS = {
    "take holds 257 logs": (logs(257), "stirwave replay take"),
    "no Intel 5300": ({"a.dat": FAR_BYTES}, "stirwave inspect a.dat"),
    "1024 MB": ({"m.onnx": FAR_BYTES}, "stirwave replay a.dat --model m.onnx"),
    "32 MB": ({"b.json": FAR_BYTES}, "stirwave replay a.dat --baseline b.json"),
    "3,000,000 values": ({"b.json": "0," * 16_000_000}, "stirwave replay a.dat --baseline b.json"),
    "64 MB": ({"labels.csv": FAR_BYTES}, "stirwave inspect ."),
    "500,000 lines": ({"labels.csv": LABELS + "a,1\n" * 5_000_000}, "stirwave inspect ."),
    "256 columns": ({"labels.csv": "a," * 50_000 + LABELS}, "stirwave inspect ."),
    "4 MB": ({"labels.csv": LABELS, "geometry.json": FAR_BYTES}, "stirwave inspect ."),
    "15 to 1000": ({}, "stirwave export a.dat --what dfs -o a.npz --window 1000000000"),
    "at most 2678400": ({}, "stirwave simulate take --seconds 1e12"),
    "1 to 5000": ({}, "stirwave-collector replay a.dat --rate-hz 1e9"),
}
REFUSALS = {
    cause: ({"site.toml": text}, "stirwave check") for cause, text in SITES.items()
} | OTHERS


@pytest.mark.parametrize("cause", REFUSALS)
def test_far_past_a_limit_one_short_line_names_it(run_capped, cause):
    (line,) = run_capped(*REFUSALS[cause], status=2).stderr.splitlines()
    assert cause in line
    assert len(line) < 300


def test_the_largest_site_replays(run_capped):
    files = logs(256) | {"site.toml": links(256) + "rate_hz = 10000\n" + grid(32)}
    result = run_capped(files, "stirwave replay take --site site.toml --json", status=0)
    assert '"presence"' in result.stdout
