import json

import pytest

from stirwave.errors import UserError
from stirwave.inference.metadata import TrainingData
from stirwave.storage.datasets import open_dataset
from stirwave.storage.splits import hold_out, unseen_rows
from tests.logs import make_records, write_log

CLEAN = """take,cells,day,split
día 1/empty,,1,train
día 1/one,3,1,train
day2/empty,,2,train
day2/two,2 4,2,train
day2/empty2,,2,test
"""
GEOMETRY = {
    "frequency_hz": 2.437e9,
    "grid": {"columns": 2, "rows": 2, "cell_size_m": 0.5},
    "cells": [{"cell": 1, "centre_m": [1.25, 0.25]}],
    "links": [{"link": 4, "ap_m": [0, 0, 1], "dp_m": [1, 0, 1], "note": "by the door"}],
}


@pytest.fixture
def load(tmp_path):
    for seed, line in enumerate(CLEAN.splitlines()[1:]):
        write_log(tmp_path / line.split(",")[0] / "link4.dat", make_records(3, seed=seed))

    def load_labels(text, encoding="utf-8"):
        (tmp_path / "labels.csv").write_bytes(text.encode(encoding))
        return open_dataset(tmp_path)

    return load_labels


def meaning(dataset):
    return [(r.path, r.cells, r.baseline, r.is_baseline, r.columns["split"]) for r in dataset]


def test_each_day_is_compared_with_its_first_empty_take(load, tmp_path):
    assert meaning(load(CLEAN))[1:] == [
        (tmp_path / "día 1/one", (3,), tmp_path / "día 1/empty", False, "train"),
        (tmp_path / "day2/empty", (), tmp_path / "day2/empty", True, "train"),
        (tmp_path / "day2/two", (2, 4), tmp_path / "day2/empty", False, "train"),
        (tmp_path / "day2/empty2", (), tmp_path / "day2/empty", False, "test"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("2 4", "2, 4"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        "Kitchen, one take a row,,,\n,,,\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("/", "\\").replace("í", "i\u0301"),
        CLEAN.replace(",3,", ',"3.0",').replace("\n", ",,\n"),
        CLEAN + "\ufeff" + CLEAN,
        "Take, by Ana\n" + CLEAN,
        CLEAN.replace(",", " | ").replace("\n", "\n--- | :-- | --- | ---\n", 1),
    ],
)
def test_labels_as_people_save_them_mean_the_same(load, text):
    assert meaning(load(text)) == meaning(load(CLEAN))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2 4", "2,4"), "line 5: more values than columns"),
        (CLEAN.replace("2 4", "2-Apr"), "line 5: `cells` is '2-Apr'"),
        (CLEAN.replace("2 4", '"2 4'), "quotation mark is not closed"),
        (CLEAN + "day2/two,1,2,test\n", "line 7: day2/two is listed twice"),
        (CLEAN.replace("take", "file"), "no header with the columns `take`"),
        (CLEAN.replace("split", "Day"), "two columns named 'day'"),
        ("take,gesture\nday2/two,\n", "line 2: `gesture` is empty"),
        ("take,gesture\n", "no rows"),
    ],
)
def test_ambiguous_labels_name_the_cause(load, text, cause):
    with pytest.raises(UserError, match=cause):
        load(text)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_spreadsheets_unicode_text_is_read(load, encoding):
    unicode_text = "\ufeff" + CLEAN.replace(",", "\t").replace("\n", "\r\n")
    assert meaning(load(unicode_text, encoding)) == meaning(load(CLEAN))


@pytest.mark.parametrize(
    ("first", "second", "origin"),
    [
        ("Recorded", "recorded", "recorded"),
        ("recorded", "", "imported"),
        ("", "simulated", "simulated"),
    ],
)
def test_takes_are_called_recorded_only_if_they_all_say_so(load, first, second, origin):
    assert load(f"take,cells,origin\nday2/empty,,{first}\nday2/two,2,{second}\n").origin == origin
    assert load(CLEAN).origin == "imported"


def test_a_log_is_not_taken_for_labels(load, tmp_path):
    with pytest.raises(UserError, match="is one log"):
        open_dataset(tmp_path / "day2/two/link4.dat")


def test_labels_in_another_encoding_say_how_to_save_them(load):
    with pytest.raises(UserError, match="save it as UTF-8"):
        load(CLEAN, "cp1252")


@pytest.mark.parametrize("respell", [str, str.upper, lambda text: "\ufeff" + text])
def test_geometry_gives_the_layout(load, tmp_path, respell):
    (tmp_path / "geometry.json").write_text(respell(json.dumps(GEOMETRY)))
    layout = load(CLEAN).layout
    assert (layout.links[0].name, layout.links[0].channel) == ("link4", 6)
    assert layout.grid.centres_m()[0].tolist() == [1.25, 0.25]
    with pytest.raises(UserError, match="cell 5 is outside the grid"):
        load(CLEAN.replace("2 4", "5"))


def test_test_rows_are_never_trained_on(load):
    rows = load(CLEAN).rows
    assert hold_out(rows, None).test == [rows[4]]
    by_day = hold_out(rows, "Day=1")
    assert (by_day.train, by_day.test) == ([rows[2], rows[3]], [rows[0], rows[1]])
    assert hold_out(load(CLEAN.replace("test", "train")).rows, None).hold_out == "day=2"
    with pytest.raises(UserError, match="no row has day=9"):
        hold_out(rows, "day=9")


def test_a_model_is_scored_only_on_rows_that_it_never_saw(load):
    rows = load(CLEAN).rows
    seen = TrainingData(origin="recorded", seen_takes=[rows[1].open().fingerprint()])
    assert unseen_rows(rows, seen) == [rows[3], rows[4]]
    assert unseen_rows(rows, seen.model_copy(update={"hold_out": "split=test"})) == [rows[4]]
    with pytest.raises(UserError, match="trained on all"):
        unseen_rows(rows, seen, "day=1")
