"""Runs one target under atheris. An input that breaks it is saved in fuzz/findings/NAME."""

import argparse
import importlib
import subprocess
import sys
import warnings
from pathlib import Path

import atheris

FOLDER = Path(__file__).parent
MAX_INPUT_BYTES = 8192
# Under atheris, the arrays that instrumented comparisons make are never freed. So a long run is a
# row of short processes, each starting from the corpus of the last.
ROUND_S = 60


def main() -> None:
    names = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("name", choices=names)
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    if args.seconds < 1:
        parser.error("--seconds must be at least 1")
    if args.seconds <= ROUND_S:
        fuzz_once(args.name, args.seconds)
    for done_s in range(0, args.seconds, ROUND_S):
        seconds = str(min(ROUND_S, args.seconds - done_s))
        if status := subprocess.call(
            [sys.executable, "-m", "fuzz", args.name, "--seconds", seconds]
        ):
            sys.exit(status)


def fuzz_once(name: str, seconds: int) -> None:
    """Ends the process."""
    with atheris.instrument_imports(include=["stirwave", "stirwave_collector", "fuzz"]):
        target = importlib.import_module(f"fuzz.{name}")

    corpus, findings = Path("build/fuzz") / name, FOLDER / "findings" / name
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    # NumPy reports overflow and NaN as warnings.
    warnings.simplefilter("error", RuntimeWarning)
    options = [
        f"-max_total_time={seconds}",
        f"-max_len={MAX_INPUT_BYTES}",
        f"-artifact_prefix={findings}/",
        "-len_control=0",
        "-timeout=120",
        "-report_slow_units=120",
        "-rss_limit_mb=2048",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *options], target.check)
    atheris.Fuzz()


main()
