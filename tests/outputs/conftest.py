import pytest

from stirwave.outputs import hub
from tests.outputs.rig import TOKEN


@pytest.fixture(autouse=True)
def quick_beat(monkeypatch):
    """Only a test of stalls keeps publishing a status, so no other may count as stalled."""
    monkeypatch.setattr(hub, "BEAT_S", 0.1)
    monkeypatch.setattr(hub, "STALL_S", 1e6)


@pytest.fixture
def token_file(tmp_path):
    path = tmp_path / "web.token"
    path.write_text(f"{TOKEN}\r\n")
    return path


@pytest.fixture(autouse=True)
def _no_stall_unless_asked(monkeypatch):
    """A test sends one status, and a slow machine must not make that a stalled daemon."""
    monkeypatch.setattr(hub, "STALL_S", 1e6)
