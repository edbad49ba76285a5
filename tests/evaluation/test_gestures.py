import json

import numpy as np
import pytest
import torch

from stirwave.errors import UserError
from stirwave.evaluation import gestures
from stirwave.evaluation.gesture_events import EventScores, Truth, read_truths, score_events
from stirwave.events import GestureEvent
from stirwave.features.doppler import DopplerSettings
from stirwave.inference.gesture import GestureSettings
from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.layout import Link
from stirwave.simulator.layouts import single_link
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import write_logs
from stirwave.storage.datasets import open_dataset
from stirwave.storage.takes import open_take
from stirwave_models.export import export_onnx


def event(label, start, end, t):
    return GestureEvent(t=t, label=label, confidence=1, start=start, end=end)


def test_repeats_wrong_labels_and_strays_are_false():
    truths = [Truth("A", 1, 2), Truth("b", 4, 5), Truth("a", 7, 8), Truth("none", 9, 20)]
    events = [
        event("a", 0.5, 2.1, 2.3),
        event("a", 1.5, 2.2, 2.6),
        event("a", 4, 5, 5.2),
        event("a", 7, 8, 8.5),
        event("b", 10, 11, 11),
    ]
    scores = score_events(events, truths, seconds=1800)
    assert (scores.gestures, scores.hits, scores.false_events) == (3, 2, 3)
    assert (scores.recall, scores.precision, scores.f1) == (2 / 3, 2 / 5, 1 / 2)
    assert (scores.delay_s, scores.worst_delay_s) == pytest.approx((0.4, 0.5))
    assert (scores + score_events([], [], 1800)).false_per_hour == 3
    assert EventScores().f1 is None


def test_a_truth_file_is_read_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "gestures.csv"
    path.write_bytes(
        "\ufeffMonday, take 3\r\n\r\nStart; End ;Gesture\r\n1,5;2;wave\r\n;;\r\n".encode()
    )
    assert read_truths(path, 100) == [Truth("wave", 101.5, 102)]
    for text in [
        "",
        "gesture,start\nwave,1",
        "gesture,start,end\nwave,2,1",
        "gesture,start,end\na",
    ]:
        path.write_text(text)
        with pytest.raises(UserError, match=r"gestures\.csv"):
            read_truths(path, 0)


class AlwaysTheFirst(torch.nn.Module):
    def forward(self, clips):
        return clips.sum((1, 2, 3))[:, None] * 0 + torch.tensor([5.0, 0.0])


def model_of_pushes(seen=(), rate_hz=100):
    info = ModelInfo(
        task="gesture",
        arch="constant",
        labels=("push", "sweep"),
        links=(Link(name="link1"),),
        rate_hz=rate_hz,
        features=GestureSettings(kind="clip", frames=200, doppler=DopplerSettings()).model_dump(),
        data=TrainingData(origin="simulated", seen_takes=seen),
    )
    clips = np.zeros((1, 200, 1, 121), np.float32)
    return export_onnx(AlwaysTheFirst(), info, {"clips": clips}, ["logits"])


def record(folder, seed, pushes):
    scene = Scene(single_link(rate_hz=100, length_m=1.5), seed)
    person = scene.add_person().place((0.75, 0.8), 270).stand(1.5)
    for _ in range(pushes):
        person.gesture("push-pull").stand(2.5)
    write_logs(scene, folder, person.now_s)
    return scene.gestures(person.now_s)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    takes = {"seen": "push", "a": "Push", "b": "sweep", "c": "wave", "d": "none"}
    for seed, name in enumerate(takes):
        record(folder / name, seed, pushes=1)
    lines = [f"{name},{label}" for name, label in (takes | {"lost": "push"}).items()]
    (folder / "labels.csv").write_text("\n".join(["take,gesture", *lines]))
    return open_dataset(folder)


def test_only_unseen_rows_are_scored(dataset, tmp_path, capsys):
    model = model_of_pushes(seen=(open_take(dataset.folder / "seen").fingerprint(),))
    scores = gestures.evaluate(model, dataset, picture=tmp_path / "confusion.png")
    assert scores.labels == ("push", "sweep", "wave")
    assert scores.confusion == [[1, 0, 0], [1, 0, 0], [1, 0, 0]]
    assert (scores.accuracy, scores.recall, scores.false_events) == (1 / 3, 1 / 3, 3)
    assert len(scores.unreadable) == 1
    assert "lost" in scores.unreadable[0]
    assert (tmp_path / "confusion.png").read_bytes().startswith(b"\x89PNG")
    gestures.print_scores(scores)
    assert "33.3% on 3 clips" in capsys.readouterr().out


def test_a_model_that_is_suspended_gets_no_score(dataset):
    with pytest.raises(UserError, match="under a third"):
        gestures.evaluate(model_of_pushes(rate_hz=1000), dataset)


def test_a_continuous_take_is_scored_against_its_truth_file(tmp_path, run):
    pushes = record(tmp_path / "take", 0, pushes=3)
    lines = [f"push,{push.start_s},{push.end_s}" for push in pushes[:2]]
    (tmp_path / "take" / "gestures.csv").write_text("\n".join(["gesture,start,end", *lines]))
    (tmp_path / "m.onnx").write_bytes(model_of_pushes().content)
    result = run("stirwave", "evaluate", tmp_path / "m.onnx", tmp_path / "take", "--json")
    scores = json.loads(result.stdout)
    assert (scores["recall"], scores["false_events"], scores["accuracy"]) == (1, 1, None)
    assert 0.2 < scores["delay_s"] < 1.5
