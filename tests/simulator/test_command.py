import json

import pytest

from stirwave.simulator import GESTURES
from stirwave.site.file import load_site
from stirwave.storage.datasets import open_dataset
from stirwave.storage.takes import open_take


def test_the_default_take_has_nine_links_its_truth_and_the_bundled_models(run, tmp_path):
    run("stirwave", "simulate", tmp_path, "--seconds", 1)
    logs = open_take(tmp_path).logs
    assert list(logs) == [f"link{number}" for number in range(1, 10)]
    assert all(980 <= log.stat().st_size / 215 <= 1000 for log in logs.values())
    assert [(m.path, len(m.links)) for m in load_site(tmp_path / "site.toml").models] == [
        ("bundled:sen-published-125", 6),
        ("bundled:gesture-demo", 6),
        ("bundled:location-demo", 9),
    ]
    assert json.loads((tmp_path / "truth.json").read_text())["people"][0][0]["name"] == "away"


def test_a_site_file_gives_the_layout_and_no_model_of_another_room(run, tmp_path):
    site = tmp_path / "home.toml"
    site.write_text(
        '[grid]\ncolumns = 2\nrows = 2\n[zones]\n"the \\"den\\"" = [1]\n'
        '[[links]]\nname = "küche"\nrate_hz = 10\n'
    )
    run("stirwave", "simulate", tmp_path / "take", "--layout", site, "--seconds", 5)
    written = load_site(tmp_path / "take" / "site.toml")
    assert written.layout == load_site(site).layout
    assert [model.path for model in written.models] == ["bundled:sen-published-125"]

    run("stirwave", "simulate", tmp_path / "again", "--layout", tmp_path / "take", "--seconds", 1)
    assert load_site(tmp_path / "again").layout == written.layout


def test_datasets_open_with_their_labels(run, tmp_path):
    small = ("--people", 2, "--repetitions", 1, "--rate", 10)
    run("stirwave", "simulate", tmp_path, "--dataset", "location", *small)
    dataset = open_dataset(tmp_path)
    assert sorted(len(row.cells) for row in dataset) == [0] * 2 + [1] * 20 + [2] * 5
    assert dataset.layout.grid.cell_count == 20

    options = ("--dataset", "gestures", "--layout", "single", "--force", "--json")
    result = run("stirwave", "simulate", tmp_path, *options, *small)
    assert json.loads(result.stdout)["takes"] == len(list(tmp_path.rglob("*.dat"))) == 14
    assert {row.gesture for row in open_dataset(tmp_path)} == {*GESTURES, "none"}


def test_recorded_logs_are_never_replaced(run, tmp_path):
    (tmp_path / "link1.dat").write_bytes(b"precious")
    result = run("stirwave", "simulate", tmp_path, "--force", "--seconds", 1, status=2)
    assert "not a simulation" in result.stderr
    assert (tmp_path / "link1.dat").read_bytes() == b"precious"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--seconds", "nan"), "--seconds"),
        (("--layout", "castle"), "castle"),
        (("--layout", "single", "--dataset", "location"), "grid"),
        (("--seconds", 2_600_000, "--rate", 10_000, "--streams", 3), "GB"),
    ],
)
def test_a_mistake_is_named_in_one_line(run, tmp_path, options, cause):
    (line,) = run("stirwave", "simulate", tmp_path / "out", *options, status=2).stderr.splitlines()
    assert cause in line
    assert not (tmp_path / "out").exists()
