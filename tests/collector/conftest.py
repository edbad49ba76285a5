import contextlib
import logging
import tempfile

import pytest
import zmq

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
    # The shared context starts its threads with its first socket, and they stay in that socket's
    # namespace. Inside one of these, no later test of this process could connect to anything.
    zmq.Context.instance().socket(zmq.PAIR).close()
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
