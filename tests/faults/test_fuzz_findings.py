"""Runs each fuzz target, without atheris, on its seeds and on every input that once broke it."""

import importlib
from pathlib import Path

import pytest

import fuzz

FOLDER = Path(fuzz.__file__).parent


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("[a-z]*.py")))
def test_a_target_passes_its_seeds(name):
    target = importlib.import_module(f"fuzz.{name}")
    seeds = target.seeds()
    assert seeds
    for seed in seeds:
        target.check(seed)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "finding",
    sorted(FOLDER.glob("findings/*/*")),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_finding_stays_fixed(finding):
    importlib.import_module(f"fuzz.{finding.parent.name}").check(finding.read_bytes())
