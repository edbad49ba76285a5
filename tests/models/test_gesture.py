"""Training on a small generated dataset: one link, and gestures that are patterns of tones."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from stirwave.errors import UserError
from stirwave.evaluation.gestures import score_rows
from stirwave.features.drift import PATTERN
from stirwave.inference.gesture import GestureSettings
from stirwave.layout import Link
from stirwave.storage.models import load_model
from stirwave_models.gesture import committee, default, fitting, patterns, train
from stirwave_models.gesture.calibration import fit_temperature
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.live import LiveNet
from stirwave_models.gesture.network import CONTEXT_FRAMES, StreamNet
from stirwave_models.gesture.source import Source, SpectrumTake, open_labelled
from stirwave_models.gesture.stored import load_network
from stirwave_models.gesture.streams import Composer
from stirwave_models.gesture.tally import Tally, fit_tally
from stirwave_models.gesture.train import Recipe, train_gesture
from stirwave_models.loop import Epoch, History
from stirwave_models.options import Run
from tests.logs import write_log
from tests.tones import pattern_records

PATTERNS = {"push": (15, -15), "pull": (-15, 15), "wave": (6, 25)}


def write_dataset(folder, labels, takes):
    lines = ["take,gesture,person,split"]
    for label in labels:
        for number in range(takes):
            write_log(folder / f"{label}{number}.dat", pattern_records(PATTERNS[label], number))
            split = "test" if number >= takes - 2 else "train"
            lines.append(f"{label}{number}.dat,{label},p{number % 2},{split}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="module", autouse=True)
def small_runs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train, "_SCENES", (1, 1))
        patch.setattr(train, "SCENE_S", 8.0)
        patch.setattr(fitting, "GESTURES_PER_BATCH", 8)
        patch.setattr(fitting, "LEAST_STEPS_PER_EPOCH", 10)
        yield


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("patterns"), ["push", "pull"], 8)


@pytest.fixture(scope="module")
def trained(dataset):
    return train_gesture(open_labelled(dataset), Recipe(), Run(epochs=20))


def test_the_default_network_learns_and_spots_its_test_takes(trained):
    info = trained.model.info
    assert (info.labels, info.rate_hz, info.data.hold_out) == (("pull", "push"), 100, "split=test")
    assert len(info.data.seen_takes) == 12
    assert (trained.test.clips, trained.test.accuracy, trained.test.f1) == (4, 1, 1)


def test_a_continuous_take_is_scored_and_trained_on_by_its_list(trained, tmp_path):
    labels = ["push", "pull", "pull", "push"]
    parts = [pattern_records(PATTERNS[label], 20, 2.0 * n) for n, label in enumerate(labels)]
    listed = [f"{label},{2 * n + 0.5},{2 * n + 1.5}" for n, label in enumerate(labels)]
    write_log(tmp_path / "long.dat", [record for part in parts for record in part])
    (tmp_path / "long.gestures.csv").write_text("\n".join(["gesture,start,end", *listed]))
    (tmp_path / "labels.csv").write_text("take,gesture\nlong.dat,none")
    source = open_labelled(tmp_path)
    assert score_rows(trained.model, source.takes).f1 == 1
    counts = train_gesture(source, Recipe(), Run(epochs=1)).summary.counts["train"]
    assert counts == {"pull": 2, "push": 2}


def test_adapting_adds_a_gesture_and_leaves_out_one_with_no_takes(trained, tmp_path, caplog):
    source = open_labelled(write_dataset(tmp_path, ["push", "wave"], 5))
    adapted = train_gesture(source, Recipe(base=trained.model), Run(epochs=10))
    assert adapted.model.info.labels == ("push", "wave")
    assert "leaves out pull" in caplog.text
    assert adapted.summary.counts["train"] == {"push": 3, "wave": 3}
    assert set(trained.model.info.data.seen_takes) < set(adapted.model.info.data.seen_takes)
    assert adapted.test.accuracy == 1


def test_a_seed_repeats_a_model_and_an_unreadable_take_is_named(tmp_path):
    write_dataset(tmp_path, ["push", "pull"], 4)
    (tmp_path / "push0.dat").write_bytes(b"")
    first, second = (train_gesture(open_labelled(tmp_path), Recipe(), Run(5, 1)) for _ in range(2))
    assert first.model.content == second.model.content
    [line] = first.summary.unreadable
    assert "push0.dat" in line


def test_a_model_of_bare_spectra_spots_gestures_in_raw_logs(dataset):
    def power(tones_hz, _):
        centres_hz = np.repeat(tones_hz, 50)[None, :, None]
        return np.exp(-(((np.arange(-60, 61) - centres_hz) / 4) ** 2), dtype=np.float32)

    takes = [
        SpectrumTake(label, {}, "", 100, lambda rng, label=label: power(PATTERNS[label], rng))
        for label in ["push", "pull"] * 5
    ]
    source = Source(takes, (Link(name="any"),), "imported", "tones", 100)
    result = train_gesture(source, Recipe(), Run(epochs=20))
    assert result.test.accuracy == 1
    assert score_rows(result.model, open_labelled(dataset).takes[::4]).f1 == 1


def test_the_live_network_answers_as_the_trained_one_does():
    torch.manual_seed(0)
    network, frames = StreamNet(2, 80, 3, 16).eval(), torch.rand(1, 2, CONTEXT_FRAMES + 20, 80)
    live = LiveNet(network.folded())
    memory, answers = torch.zeros(live.memory_shape), []
    for block in frames.split(4, 2):
        answer, memory = live(block, memory)
        answers.append(answer)
    torch.testing.assert_close(torch.cat(answers, 1)[:, -10:], network(frames), atol=1e-4, rtol=0)


def test_the_tally_names_gestures_by_their_pattern_alone_and_the_same_in_blocks():
    def clip(label, antenna):
        frames = np.full((70, 1, 80), 1e-6, np.float32)
        frames[..., -PATTERN:] = 0
        frames[15:50, :, :-PATTERN] = frames[15:50, :, -PATTERN + 7 * antenna] = 1e-3
        return Clip(label, lambda _: frames, 25, (0.6, 2.0))

    torch.manual_seed(0)
    clips, labels = [clip("left", 0), clip("right", 2)], ("left", "right")
    network, composer = StreamNet(1, 80, 2, 16).folded(), Composer(clips, (), 1, 0)
    network.pattern.fit(clips)
    torch.nn.init.zeros_(network.head.weight)
    history = History([Epoch(0, None, 0)] * 5)
    live = LiveNet(network, fit_tally(network, labels, clips, Run(), history))
    stream = composer.compose(np.random.default_rng(1), [0, 1, 1, 0, 1, 0], 4)
    frames, (label, ended, _) = torch.as_tensor(stream.frames[None]), stream.targets(labels)
    whole = live.replay(frames)[0]
    assert (whole[:, :2].argmax(1).numpy() == label)[ended == 1].mean() > 0.9

    memory, answers = torch.zeros(live.memory_shape), []
    for block in frames.split(4, 2):
        answer, memory = live(block, memory)
        answers.append(answer[0])
    torch.testing.assert_close(torch.cat(answers)[-len(whole) :], whole, atol=1e-3, rtol=0)


def test_a_swapped_pattern_follows_the_gesture_and_keeps_its_power():
    def clip(antenna, first, last, power):
        frames = np.zeros((75, 1, 80), np.float32)
        frames[first : last + 1, :, [0, -PATTERN + 7 * antenna]] = power
        return Clip("wave", lambda _: frames, 25, (first / 25, last / 25))

    own, rng = clip(0, 10, 60, 2), np.random.default_rng(0)
    frames = patterns.swapped(own.read(None), own, clip(2, 25, 50, 5), rng)
    np.testing.assert_allclose(frames, clip(2, 10, 60, 2).read(None))


def test_a_committee_answers_with_the_mean_of_its_members():
    torch.manual_seed(0)
    frames = torch.rand(1, 2, CONTEXT_FRAMES + 20, 80)
    networks = [StreamNet(2, 80, 3, 16).folded() for _ in range(3)]
    inputs = networks[0].compress(frames).shape[1]
    members = [committee.Fitted(each, Tally(inputs, 3).eval(), History()) for each in networks]
    answers = torch.stack([LiveNet(each.network, each.tally).replay(frames) for each in members])
    combined = LiveNet(*committee.combine(members, 2, 80))
    torch.testing.assert_close(combined.replay(frames), answers.mean(0))


@pytest.mark.parametrize(("stopped_in", "members"), [(None, 3), (3, 2)])
def test_by_default_a_committee_trains_and_can_be_stopped_and_adapted(
    dataset, monkeypatch, stopped_in, members
):
    def fit(*arguments):
        if arguments[5].seed + 1 == stopped_in:
            raise KeyboardInterrupt
        return fitting.fit_sparse(*arguments)

    monkeypatch.setattr(default, "fit_sparse", fit)
    monkeypatch.setattr(fitting, "default_steps", lambda *_: 10)
    source = open_labelled(dataset)
    result = train_gesture(source, Recipe(), Run())
    assert result.history.kept_numbers() == [1, 2, 3][:members]
    assert result.history.interrupted == bool(stopped_in)
    adapted = train_gesture(source, Recipe(base=result.model), Run()).model
    assert load_network(adapted, ["push"]).hidden.conv.groups == members


def test_a_committee_shares_a_long_run_and_leaves_a_short_one_to_one_network():
    def train(run):
        runs.append(run)
        return committee.Fitted(StreamNet(1, 80, 2, 16).folded(), None, History([Epoch(0, 0, 1)]))

    runs, long = [], Run(epochs=90, minutes=6)
    assert committee.train_committee(train, long, 1, 80).history.epochs[-1].seconds == 3
    assert runs == [Run(seed, 30, 2) for seed in range(3)]
    choices = [(500, long), (5000, long), (500, Run(epochs=30)), (500, Run(minutes=1))]
    assert [committee.is_worthwhile(*choice) for choice in choices] == [True, False, False, False]


def test_the_temperature_makes_confidence_match_accuracy():
    true = (np.arange(1000) % 5 == 0).astype(int)
    temperature = fit_temperature(np.tile([5.0, 0], (1000, 1)), true, 1000)
    assert 1 / (1 + np.exp(-5 / temperature)) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (Recipe("adversarial"), "needs --domain"),
        (Recipe("adversarial", domain="room"), "no column 'room'"),
        (Recipe(domain="person"), "--domain is for"),
        (Recipe(hold_out="split=train"), "no take to train on"),
        (Recipe(base="bundled:sen-125"), "needs a gesture model"),
        (Recipe(base="bundled:gesture-demo"), "does not fit"),
    ],
)
def test_a_wrong_request_is_refused(dataset, recipe, cause):
    recipe = replace(recipe, base=recipe.base and load_model(recipe.base))
    with pytest.raises(UserError, match=cause):
        train_gesture(open_labelled(dataset), recipe, Run(epochs=1))


def test_the_command_writes_a_published_network_that_replays_with_its_own_sen(
    dataset, tmp_path, run
):
    model = tmp_path / "model.onnx"
    options = ["--arch", "cnn-gru", "--sen", "bundled:sen-125", "--epochs", 1, "--json"]
    report = json.loads(run("stirwave-train", "gesture", dataset, "-o", model, *options).stdout)
    assert (report["arch"], report["labels"]) == ("cnn-gru", ["pull", "push"])
    carried = load_model(model).settings(GestureSettings).load_sen("it")
    assert carried.content == load_model("bundled:sen-125").content
    lines = run("stirwave", "replay", dataset / "push7.dat", "--model", model, "--json").stdout
    events = [event for event in map(json.loads, lines.splitlines()) if event["type"] == "gesture"]
    assert [(e["start"], e["end"]) for e in events] == [pytest.approx((0.5, 1.5), abs=0.2)]
