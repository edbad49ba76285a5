import contextlib
import logging
import tempfile

import pytest

from tests.collector.fake_host import FakeHost
from tests.netlink_rig import Namespace


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    """A host on which everything is installed, and the driver is not loaded yet."""
    laptop = FakeHost(tmp_path / "root")
    monkeypatch.setattr("stirwave_collector.host.FIRMWARE_SHA256", laptop.firmware_sha256)
    monkeypatch.setattr("stirwave_collector.card.SETTLE_S", 0.0)
    return laptop


@pytest.fixture
def new_namespace():
    with contextlib.ExitStack() as stack:

        def enter():
            try:
                return stack.enter_context(Namespace())
            except (PermissionError, FileNotFoundError):
                pytest.skip("a network namespace needs root and iproute2")

        yield enter


@pytest.fixture
def ipc():
    """An address that works across network namespaces, and is short enough for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"ipc://{folder}/daemon"


@pytest.fixture(autouse=True)
def _log_everything(caplog):
    caplog.set_level(logging.INFO, "stirwave_collector")
