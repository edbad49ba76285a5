"""Runs one target under atheris. An input that breaks it is saved in fuzz/findings/NAME."""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

import atheris

FOLDER = Path(__file__).parent
MAX_INPUT_BYTES = 8192


def main() -> None:
    names = sorted(path.stem for path in FOLDER.glob("[a-z]*.py"))
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("name", choices=names)
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    with atheris.instrument_imports(include=["stirwave", "stirwave_collector", "fuzz"]):
        target = importlib.import_module(f"fuzz.{args.name}")

    corpus, findings = Path("build/fuzz") / args.name, FOLDER / "findings" / args.name
    corpus.mkdir(parents=True, exist_ok=True)
    findings.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds()):
        (corpus / f"seed{number}").write_bytes(seed)
    # NumPy reports overflow and NaN as warnings.
    warnings.simplefilter("error", RuntimeWarning)
    options = [
        f"-max_total_time={args.seconds}",
        f"-max_len={MAX_INPUT_BYTES}",
        f"-artifact_prefix={findings}/",
        "-len_control=0",
        "-timeout=120",
        "-report_slow_units=120",
        "-rss_limit_mb=1024",
        "-print_final_stats=1",
    ]
    atheris.Setup([sys.argv[0], str(corpus), *options], target.check)
    atheris.Fuzz()


main()
