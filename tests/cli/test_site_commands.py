"""init, check, status and calibrate."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import pytest

from stirwave.cli.commands import check as check_command
from stirwave.cli.commands.calibrate import calibrate
from stirwave.cli.commands.init import Arrangement, init
from stirwave.cli.commands.status import status
from stirwave.errors import UserError
from stirwave.ingest.review import review_site
from stirwave.simulator import Scene, single_link
from stirwave.simulator.takes import site_text
from stirwave.site.file import load_site
from stirwave_collector import config
from tests.ingest.stage import Stage
from tests.live import write_site


@pytest.mark.parametrize(("layout", "links"), [("comute", 9), ("widar", 6), ("single", 1)])
def test_init_writes_a_site_and_host_folders_that_agree(tmp_path, layout, links):
    init(tmp_path, Arrangement(layout), host="fd00::1" if links == 1 else "server.lan")
    site = load_site(tmp_path / "site.toml")
    assert len(site.links) == links and site.listen.uses_curve and not site.listen.is_local
    assert review_site(site).warnings == []
    hosts = [config.load(folder) for folder in sorted((tmp_path / "hosts").iterdir())]
    expected = ["inject", *["monitor"] * 6] if layout == "widar" else ["client"] * links
    assert [host.mode for host in hosts] == expected
    assert hosts[-1].daemon in ("tcp://server.lan:7430", "tcp://[fd00::1]:7430")
    for secret in [*tmp_path.rglob("*.key"), *tmp_path.rglob("*.token")]:
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600


def test_an_unknown_layout_is_refused_in_plain_words(tmp_path, run):
    refusal = run("stirwave", "init", "--layout", "ring", cwd=tmp_path, status=2)
    assert "'--layout': 'ring' is not one of 'comute'" in refusal.stderr


def test_every_commented_setting_of_a_new_site_is_valid(tmp_path):
    init(tmp_path)
    lines = (tmp_path / "site.toml").read_text().splitlines()
    settings = [x[2:] if x.startswith("# [") or (x[:1] == "#" and " = " in x) else x for x in lines]
    (tmp_path / "site.toml").write_text("\n".join(settings))
    site = load_site(tmp_path / "site.toml")
    assert site.zones and site.models and site.recording.enabled and site.outputs.mqtt


def test_init_stays_on_loopback_and_never_replaces_keys_unasked(tmp_path, run):
    written = json.loads(run("stirwave", "init", "--json", cwd=tmp_path).stdout)
    assert len(written["hosts"]) == 9 and load_site(tmp_path / "site.toml").listen.is_local
    assert json.loads(run("stirwave", "check", "--json", cwd=tmp_path).stdout)["authenticated"]
    key = (tmp_path / "keys" / "daemon.key").read_text()
    for arguments in [(tmp_path,), (tmp_path / "other.toml",), (tmp_path / "new", "comute", "a:1")]:
        with pytest.raises(UserError, match=r"exists|no port"):
            init(*arguments)
    assert (tmp_path / "keys" / "daemon.key").read_text() == key


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("\nlink3 = ", "\nspare = ", "link3 has no key"),
        ("channel = 36", "channel = 40", "link1 is on channel 40, but"),
        ("tx_m = [0.5, 0.0]", "", "missing for link1"),
        ("tx_m = [0.5, 0.0]", "tx_m = [0.5, 4.0]", "in one place"),
        ("[1.5, ", "[0.5, ", "link1 and link2 have the same positions"),
        ("rows = 4", "rows = 5", "no link crosses cell 21, 22, 23, 24, 25,"),
        ("[listen]", "[listen]\nauthenticate = false", "anybody on the network"),
        ("# [outputs.mqtt]", '[outputs.mqtt]\nhost = "hub"\nport = 1883', "set tls = false"),
    ],
)
def test_check_warns_of_what_would_work_badly(tmp_path, capsys, old, new, warning):
    init(tmp_path, host="10.0.0.1")
    path = tmp_path / "site.toml"
    path.write_text(path.read_text().replace(old, new))
    check_command.check(path)
    assert warning in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[[links]]\nname = "a"\n[[links]]\nname = "b"\ncollector = "A"', "needs a `sender`"),
        ('[[links]]\nname = "living room"', "no collector can be named"),
        ('[[links]]\nname = "a"\n[[models]]\npath = "gone.onnx"', "gone.onnx"),
        ("".join(f'[[links]]\nname = "l{n}"\n' for n in range(257)), "at most 256"),
    ],
    ids=["senders", "name", "model", "links"],
)
def test_check_refuses_what_serve_would(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        check_command.check(write_site(tmp_path, text))


@pytest.mark.parametrize("program", ["stirwave", "stirwave-collector", "stirwave-train"])
def test_each_program_gives_its_version(run, program):
    assert run(program, "--version").stdout == f"{version('stirwave')}\n"


def on_stage(stage, command, *arguments, **options):
    """Runs a command while the scene plays."""
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(command, *arguments, **options)
        stage.play_until(outcome.done)
    return outcome.exception()


def test_status_and_calibrate_on_a_running_daemon(tmp_path, capsys):
    layout = single_link(rate_hz=20)
    site = write_site(tmp_path, site_text(layout) + '[[links]]\nname = "[bold]"\ncollector = "x"')
    with pytest.raises(UserError, match="no daemon answers"):
        status(site)
    with Stage(site, Scene(layout)) as stage:
        stage.play(4)
        status(site)
        status(site, counts=True)
        text = capsys.readouterr().out
        for wait in (True, False):
            assert on_stage(stage, calibrate, site, wait=wait, as_json=True) is None
    assert "1 of 2 links ok" in text and "1x3 ABC 20 MHz" in text and "lost in host" in text
    assert "[bold]: its collector has not connected. Remedy: start it on x" in text
    outcomes = map(json.loads, capsys.readouterr().out.splitlines())
    assert [outcome["state"] for outcome in outcomes] == ["ready", "learning"]


def test_calibrate_fails_with_a_reason_while_somebody_walks(tmp_path, capsys):
    scene = Scene(single_link(rate_hz=20))
    scene.add_person().place((2, 1)).walk_to((2, -1)).walk_to((2, 1)).repeat_from(0)
    with Stage(site := write_site(tmp_path, site_text(scene.layout)), scene) as stage:
        stage.play(3)
        assert on_stage(stage, calibrate, site).exit_code == 1
    assert "failed" in capsys.readouterr().out


def test_a_walk_that_cuts_no_link_fails_the_check(tmp_path, capsys):
    scene = Scene(single_link(rate_hz=20))
    with Stage(site := write_site(tmp_path, site_text(scene.layout)), scene) as stage:
        stage.play(3)
        error = on_stage(stage, check_command.check, site, walk=True, pause=0, as_json=True)
    assert error.exit_code == 1
    assert json.loads(capsys.readouterr().out)["walk"][0]["verdict"] == "misplaced"
