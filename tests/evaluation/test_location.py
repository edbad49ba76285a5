import json
import shutil

import numpy as np
import pytest
from sklearn.metrics import f1_score, hamming_loss

from stirwave.errors import UserError
from stirwave.evaluation.location import evaluate, print_scores
from stirwave.evaluation.location_scores import score_cells
from stirwave.layout import Grid
from stirwave.simulator import grid_links
from stirwave.simulator.datasets import location_examples, write_dataset
from stirwave.storage.datasets import open_dataset

GRID = Grid(columns=5, rows=4, cell_size_m=0.5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("cells")
    write_dataset(location_examples(grid_links(rate_hz=12.5, columns=2, rows=2), 1, 1), path)
    return path


def test_f1_and_hamming_loss_are_scikit_learns():
    true, reported = np.random.default_rng(0).random((2, 30, 20)) < 0.15
    pairs = [
        (np.flatnonzero(a) + 1, np.flatnonzero(b) + 1) for a, b in zip(true, reported, strict=True)
    ]
    scores = score_cells(pairs, GRID)
    assert scores.micro_f1 == pytest.approx(f1_score(true, reported, average="micro"))
    assert scores.hamming_loss == pytest.approx(hamming_loss(true, reported))


def test_the_distance_error_counts_misses_and_false_alarms():
    assert score_cells([((1,), (3,))], GRID).distance_error_m == 1
    assert score_cells([((1,), (1, 4)), ((), (9,))], GRID).distance_error_m == 0.5
    nothing = score_cells([((), ())], GRID)
    assert (nothing.micro_f1, nothing.distance_error_m, nothing.hamming_loss) == (None, None, 0)


def test_the_command_scores_by_people_and_by_links_and_draws_them(run, folder, tmp_path):
    picture = tmp_path / "scores.png"
    result = run("stirwave", "evaluate", "geometry", folder, "--json", "--picture", picture)
    scores = json.loads(result.stdout)
    assert (scores["images"], scores["micro_f1"], scores["distance_error_m"]) == (5, 1, 0)
    assert {people: each["images"] for people, each in scores["by_people"].items()} == {
        "0": 1,
        "1": 4,
    }
    assert list(scores["by_links"]) == ["4", "3", "2"]
    assert scores["by_links"]["2"]["micro_f1"] < 1
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_take_that_cannot_be_scored_is_named(folder, tmp_path, capsys):
    copy = shutil.copytree(folder, tmp_path / "copy")
    for log in (copy / "day1" / "take001").iterdir():
        log.write_bytes(log.read_bytes()[:4000])
    scores = evaluate(None, open_dataset(copy))
    assert scores.images == 4 and "take001: the packets ended" in scores.unreadable[0]
    print_scores(scores)
    assert "1 takes could not be scored" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("labels", "has_site", "message"),
    [
        ("take,cells\nday1/take001,1\n", True, "has no baseline"),
        ("take,cells\nday1/take001,1\n", False, "with the grid"),
        ("take,gesture\nday1/take001,clap\n", True, "no `cells` labels"),
    ],
)
def test_a_dataset_that_cannot_be_scored_is_refused(folder, tmp_path, labels, has_site, message):
    (tmp_path / "day1").symlink_to(folder / "day1")
    (tmp_path / "labels.csv").write_text(labels)
    if has_site:
        shutil.copy(folder / "site.toml", tmp_path)
    with pytest.raises(UserError, match=message):
        evaluate(None, open_dataset(tmp_path))
