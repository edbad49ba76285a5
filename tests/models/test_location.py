import dataclasses
import json

import numpy as np
import pytest

from stirwave.errors import UserError
from stirwave.evaluation.location import score_rows
from stirwave.features.bearings import TURNS
from stirwave.features.shadows import change, coverage
from stirwave.layout import Link
from stirwave.sensing.location_evidence import LocationSettings, PhaseReader
from stirwave.simulator import Radio, grid_links
from stirwave.simulator.datasets import location_examples, write_dataset
from stirwave.storage.datasets import open_dataset
from stirwave.storage.models import load_model
from stirwave_models.location import crowds
from stirwave_models.location.arrays import measure_arrays
from stirwave_models.location.command import Arch, locate
from stirwave_models.location.comute import Comute
from stirwave_models.location.samples import read_samples

LAYOUT = grid_links(rate_hz=12.5, columns=3, rows=2)
LINKS, GRID = LAYOUT.links, LAYOUT.grid


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Five days of one person at a time, and pairs on the last day only."""
    path = tmp_path_factory.mktemp("cells")
    examples = (
        example
        for example in location_examples(LAYOUT, days=5, crowd=2)
        if " " not in example.columns["cells"] or example.columns["day"] == "5"
    )
    write_dataset(examples, path)
    return path


@pytest.fixture(scope="module")
def samples(folder):
    rows = [row for row in open_dataset(folder) if len(row.cells) == 1]
    return read_samples(rows, LAYOUT, keep_images=False)[0]


def test_training_on_one_person_serves_for_two(folder, tmp_path, capsys):
    locate(folder, tmp_path / "model.onnx", epochs=3, as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (report["origin"], report["hold_out"]) == ("simulated", "day=5")
    assert report["scores"]["micro_f1_1p"] >= 0.9 and report["scores"]["micro_f1_2p"] >= 0.8
    model = load_model(str(tmp_path / "model.onnx"))
    assert len(model.content) < 50_000 and len(model.settings(LocationSettings).arrays) == 5
    assert len(model.info.data.seen_takes) == 4 * 7


def test_comute_has_the_published_layers():
    shapes = [tuple(weight.shape) for weight in Comute(9, 20).parameters() if weight.ndim > 1]
    assert shapes == [(16, 9, 5, 5), (16, 16, 5, 5), (16, 16, 5, 5), (128, 129_600), (20, 128)]


def test_comute_replays_with_no_site_and_names_the_cells_above_one_half(run, folder, tmp_path):
    path, day = tmp_path / "comute.onnx", folder / "day5"
    locate(folder, path, Arch.COMUTE, hold_out="day=2,3,4,5", epochs=2)
    options = ["--model", path, "--baseline", day / "empty1", "--json"]
    lines = run("stirwave", "replay", day / "take001", *options).stdout.splitlines()
    (event,) = [event for event in map(json.loads, lines) if event["type"] == "location"]
    assert event["cells"] == [
        n for n, chance in enumerate(event["probabilities"], 1) if chance > 0.5
    ]
    assert len(event["probabilities"]) == 6


def turned(sample):
    """As if the cards had started again each day, with other quarter turns."""
    rng = np.random.default_rng(int(sample.row.columns["day"]))
    turns = TURNS[rng.integers(16, size=len(LINKS))].repeat(30, 1)
    phases = sample.phases
    changes = {"channel": phases.channel * turns, "ambient": phases.ambient * turns}
    phases = dataclasses.replace(phases, modes=phases.modes * turns[:, None], **changes)
    return dataclasses.replace(sample, phases=phases)


def test_bearings_alone_find_a_person_whatever_the_days_quarter_turns(samples):
    samples = list(map(turned, samples))
    reader = PhaseReader(measure_arrays(samples[:18], samples[18:24], LINKS, GRID), LINKS, GRID)
    found = [reader.cell_evidence(sample.phases).argmax() + 1 for sample in samples[24:]]
    assert found == [sample.cells[0] for sample in samples[24:]]


def test_bearings_are_dropped_where_they_point_anywhere(samples):
    rng = np.random.default_rng(0)
    wrong = [dataclasses.replace(each, cells=(int(rng.integers(1, 7)),)) for each in samples]
    assert measure_arrays(wrong[:18], wrong[18:], LINKS[:2], GRID) == {}


def test_coverage_is_learned_where_the_links_have_no_positions(samples):
    learned = crowds.learn_coverage(samples, [Link(name=link.name) for link in LINKS], GRID)
    assert ((learned > 0.5) == (coverage(LINKS, GRID) > 0.5)).all()


def test_a_second_person_on_a_link_adds_little_to_its_shadow(samples):
    alone = crowds.recorded_scenes(samples, coverage(LINKS, GRID))
    rows = np.arange(30).reshape(-1, 3)  # the three cells along one link
    crowd = crowds.crowd_scenes(alone, rows, np.random.default_rng(0))
    shared = alone.cut[rows].all(1)
    assert (shared.sum(1) == 1).all() and (crowd.cut.sum(1) == 4).all()
    first = change(abs(alone.channel), abs(alone.ambient))[rows[:, 0]][shared]
    together = change(abs(crowd.channel), abs(crowd.ambient))[shared]
    assert np.median(together / first) == pytest.approx(1, abs=0.2)


def test_a_tiny_dataset_with_jumping_phases_and_a_damaged_take_still_trains(tmp_path, capsys):
    layout = grid_links(rate_hz=12.5, channel=6, columns=2, rows=2)
    write_dataset(location_examples(layout, 2, 1, radio=Radio(quarter_turns=True)), tmp_path)
    for log in (tmp_path / "day1" / "empty2").iterdir():
        log.write_bytes(log.read_bytes()[:2000])
    locate(tmp_path, tmp_path / "model.onnx", epochs=3, as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert "empty2" in report["data"]["unreadable"][0] and report["scores"]["micro_f1"] >= 0.75
    assert not load_model(str(tmp_path / "model.onnx")).settings(LocationSettings).arrays
    locate(tmp_path, tmp_path / "again.onnx", epochs=3)
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()


@pytest.mark.parametrize(
    ("labels", "has_site", "message"),
    [
        ("take,cells\nday1/empty1,\nday1/empty2,\n", True, "no take with `cells`"),
        ("take,cells\nday1/empty1,\nday1/take001,1\n", False, "with the grid"),
        ("take,cells\nday1/take001,1\nday1/take002,2\n", True, "has no baseline"),
    ],
)
def test_a_dataset_that_cannot_be_learned_is_refused(folder, tmp_path, labels, has_site, message):
    for name in ("day1", "site.toml")[: 1 + has_site]:
        (tmp_path / name).symlink_to(folder / name)
    (tmp_path / "labels.csv").write_text(labels)
    with pytest.raises(UserError, match=message):
        locate(tmp_path, tmp_path / "model.onnx")


def test_the_ray_traced_lab_meets_its_targets(shared_data, tmp_path):
    dataset = open_dataset(shared_data / "raytraced-lab")
    locate(dataset.folder, tmp_path / "lab.onnx")
    scores = load_model(str(tmp_path / "lab.onnx")).info.scores
    assert scores["micro_f1_1p"] >= 0.95 and scores["micro_f1"] >= 0.7
    assert scores["hamming_loss"] <= 0.1
    assert "micro_f1_0p" not in scores  # it is there only if the empty room was given a cell
    alone = [row for row in dataset if row.columns["day"] == "5" and len(row.cells) == 1]
    assert score_rows(None, alone, dataset.layout).micro_f1 >= 0.9
