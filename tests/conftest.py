import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The tests run side by side, so threads within one would only get in each other's way.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the third-party recordings are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def run():
    """Runs a command, as in `run("stirwave", "inspect", path)`, and checks its status."""

    def run_command(program, *arguments, status=0, **options):
        command = [Path(sys.executable).with_name(program), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert result.returncode == status, result.stderr
        return result

    return run_command


def pytest_collection_modifyitems(items):
    """The longest files go first, so that the others run while those wait on real-time streams."""
    longest = ("test_journey.py", "outputs/test_page.py", "cli/test_serve.py", "models/")
    items.sort(key=lambda item: not any(name in item.nodeid for name in longest))
    items.sort(key=lambda item: longest[0] not in item.nodeid)
