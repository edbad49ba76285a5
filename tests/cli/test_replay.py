import gzip
import json

import numpy as np
import pytest

from stirwave.cli.stretch import parse_stretch
from stirwave.errors import UserError
from stirwave.simulator import Scene, single_link
from stirwave.simulator.takes import write_logs
from tests.logs import make_records, write_log


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    scene = Scene(single_link(rate_hz=50), seed=1)
    scene.add_person().enter(25).walk_to((2, 0.5)).sway(10)
    return write_logs(scene, tmp_path_factory.mktemp("walk"), 35)[0]


def events_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_bare_log_gives_presence_and_says_how_to_get_the_rest(run, walk):
    result = run("stirwave", "replay", walk, "--json")
    events = events_of(result)
    states = [event["state"] for event in events if event["type"] == "presence"]
    assert "vacant" in states
    assert states[-1] == "occupied"
    assert {event["type"] for event in events} == {"presence", "link", "baseline"}
    assert "--model" in result.stderr


def test_a_stretch_is_part_of_the_whole_and_expect_finds_a_change(run, walk, tmp_path):
    whole = run("stirwave", "replay", walk, "--json")
    part = run("stirwave", "replay", walk, "--json", "--from", 24, "--to", 30)
    assert events_of(part) == [event for event in events_of(whole) if 24 <= event["t"] <= 30] != []

    saved = tmp_path / "events.jsonl"
    saved.write_text(whole.stdout)
    run("stirwave", "replay", walk, "--expect", saved)
    saved.write_text(whole.stdout.replace("occupied", "vacant"))
    assert "differs" in run("stirwave", "replay", walk, "--expect", saved, status=1).stdout


def test_pacing_changes_no_event_and_several_takes_are_named(run, walk):
    whole = events_of(run("stirwave", "replay", walk, "--json"))
    paced = events_of(run("stirwave", "replay", walk, walk.parent, "--json", "--speed", 100))
    assert {event.pop("take") for event in paced} == {str(walk), str(walk.parent)}
    assert paced == whole * 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.dat"], "missing.dat does not exist"),
        (["empty.dat"], "empty.dat is empty"),
        (["atheros.dat"], "no Intel 5300 CSI Tool records"),
        (["log.dat", "--baseline", "log.dat.gz"], "log.dat.gz is compressed"),
        (["log.dat", "--site", "atheros.dat"], "not UTF-8"),
        (["log.dat", "--model", "atheros.dat"], "not a usable ONNX model"),
        (["log.dat", "--model", "bundled:location-demo"], "does not fit: it needs link1"),
        (["log.dat", "--offset", "other=1"], "the links are log"),
        (["log.dat", "--speed", "fast"], "--speed"),
    ],
)
def test_a_mistake_exits_2_with_one_line(run, tmp_path, arguments, cause):
    write_log(tmp_path / "log.dat", make_records(10))
    (tmp_path / "log.dat.gz").write_bytes(gzip.compress(bytes(999)))
    (tmp_path / "empty.dat").touch()
    (tmp_path / "atheros.dat").write_bytes(np.random.default_rng(0).bytes(50_000))
    result = run("stirwave", "replay", *arguments, status=2, cwd=tmp_path)
    assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)
    assert cause in result.stderr


def test_moments_are_seconds_or_clock_times():
    start = parse_stretch("2027-01-04T23:50", None, 2e9).start
    assert parse_stretch("23:55", "0:10:30", start).end == start + 1230
    assert parse_stretch("60", str(start + 90), start).start == start + 60
    with pytest.raises(UserError, match="no host times"):
        parse_stretch("23:55", None, 0)
    with pytest.raises(UserError, match="before the take begins, at 23:50:00"):
        parse_stretch("23:05", "23:06", start)
