import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stirwave_collector.errors import CollectorError
from stirwave_collector.units import DAEMON_UNIT, HOST_UNITS, unit_text, write_units

UNITS = Path(__file__).parents[2] / "systemd"
# What a unit needs in order to work must be among the settings that systemd 229 has.
KNOWN_TO_229 = """After AmbientCapabilities CapabilityBoundingSet Description Environment ExecStart
Nice NoNewPrivileges PrivateDevices PrivateTmp ProtectHome ProtectSystem Restart RestartSec
RestrictAddressFamilies StartLimitInterval SyslogIdentifier SystemCallArchitectures
SystemCallErrorNumber SystemCallFilter Type UMask User WantedBy Wants WatchdogSec"""
SAFE_TO_SKIP = (
    r"Protect\w+|Restrict\w+|RemoveIPC|LockPersonality|MemoryDenyWriteExecute|StateDirectory"
)

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")


def analyze(*words):
    done = subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@needs_systemd
def test_the_written_units_verify(tmp_path):
    paths = write_units([DAEMON_UNIT, *HOST_UNITS], tmp_path)
    assert {path.name for path in paths} == {path.name for path in UNITS.iterdir()}
    assert "stirwave" not in analyze("verify", *paths).stderr
    assert f"PATH={Path(sys.executable).parent}:" in paths[0].read_text()


@needs_systemd
@pytest.mark.parametrize("name", [DAEMON_UNIT, *HOST_UNITS])
def test_exposure(name):
    tenths = 20 if name == DAEMON_UNIT else 30
    analyze("security", "--offline=true", f"--threshold={tenths}", UNITS / name)


@pytest.mark.parametrize("name", HOST_UNITS)
def test_a_hosts_units_work_on_old_systemd(name):
    settings = re.findall(r"^(\w+)=(.*)", (UNITS / name).read_text(), re.MULTILINE)
    newer = {key for key, _ in settings} - set(KNOWN_TO_229.split())
    assert [key for key in newer if not re.fullmatch(SAFE_TO_SKIP, key)] == []
    # A list of allowed groups that an old systemd cannot read would allow nothing.
    assert all(value.startswith("~") for key, value in settings if key == "SystemCallFilter")
    assert {("Type", "notify"), ("User", "stirwave"), ("Restart", "always")} <= set(settings)


@pytest.mark.parametrize("name", [DAEMON_UNIT, "stirwave-collector@.service"])
def test_libzmq_may_set_the_priority_of_its_threads(name):
    (denied,) = re.findall(r"^SystemCallFilter=~(.*)", (UNITS / name).read_text(), re.MULTILINE)
    assert "@resources" not in denied.split()


def test_an_installation_in_an_odd_place():
    text = unit_text(DAEMON_UNIT, Path("/home/me/100% mine/bin"))
    assert '"PATH=/home/me/100%% mine/bin:' in text
    assert "ProtectHome=read-only" in text
    with pytest.raises(CollectorError, match="/opt/stirwave"):
        unit_text(DAEMON_UNIT, Path("/a:b/bin"))
