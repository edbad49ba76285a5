"""What a release stored opens in every later one. The files beside this are never made again."""

import shutil
from pathlib import Path

import msgpack
import pytest
import torch

from stirwave import replay
from stirwave.errors import UserError
from stirwave.inference.binding import bind
from stirwave.inference.model import Model
from stirwave.sensing.pipeline import Pipeline
from stirwave.simulator import Scene, grid_links, run
from stirwave.site.file import load_site
from stirwave.storage.baselines import load_baseline
from stirwave.storage.models import load_model
from stirwave.storage.replays import open_replay
from stirwave_collector import wire
from stirwave_models.gesture.stored import load_network
from tests.logs import make_records, write_log
from tests.tones import pattern_records

VERSION_1 = Path(__file__).with_name("1")


def test_a_site_file_opens():
    site = load_site(VERSION_1 / "site.toml")
    assert (site.name, site.zones, site.presence.sensitivity) == ("kitchen", {"table": (2,)}, 0.5)
    assert site.recording.path == VERSION_1 / "recordings"
    assert site.load_models()[0].links == (0,)


def test_a_baseline_opens():
    (ambient,) = load_baseline(VERSION_1 / "baseline.json").ambients
    assert ambient.link == "link1"
    assert (ambient.amplitude > 0).sum() == 90


def test_a_recording_replays_whole():
    recorded = open_replay(VERSION_1 / "recording")
    events = [event for step in recorded.steps() for event in step]
    assert recorded.pipeline.counts[0].sensed == recorded.size_bytes // 215 > 50
    assert recorded.pipeline.room.settings.sensitivity == 2
    assert "on channel 1" in [event.reason for event in events if event.type == "link"]


def test_a_model_runs():
    scene = Scene(grid_links(rate_hz=12.5))
    scene.add_person().enter(10).walk_to(scene.cell_centre(8))
    model = bind(load_model(VERSION_1 / "location.onnx"), scene.layout)
    events = run(scene, Pipeline(scene.layout, [model]), 25)
    assert [event.cells for event in events if event.type == "location"][-1] == (8,)


def test_a_gesture_model_runs_and_can_be_adapted(tmp_path):
    model, log = VERSION_1 / "gesture.onnx", tmp_path / "push.dat"
    events = replay(write_log(log, pattern_records((15, -15), room=20)), models=[model])
    assert [event.label for event in events if event.type == "gesture"] == ["push"]
    assert load_network(load_model(model), ["push", "pull", "wave"]).head.out_channels == 3 + 3


def test_a_model_from_profiles_is_adapted_from_the_weights_that_it_runs():
    model = load_model(VERSION_1 / "gesture-profiles.onnx")
    frames = torch.rand(1, 6, 120, 32, generator=torch.Generator().manual_seed(0)) ** 4
    answers = model.run(frames.numpy(), torch.zeros(model.input_shapes[1]).numpy())[0]
    loaded = load_network(model, model.info.labels)(frames)
    torch.testing.assert_close(loaded, torch.tensor(answers[:, -14:]), atol=1e-3, rtol=0)


def test_a_wire_message_parses():
    batch = wire.unpack((VERSION_1 / "batch.msgpack").read_bytes())
    assert (batch.collector, batch.records) == ("link1", b"".join(make_records(2)))


@pytest.mark.parametrize(
    ("name", "old", "new", "load"),
    [
        ("site.toml", b"version = 1", b"version = 2", load_site),
        ("baseline.json", b'"version":1', b'"version":2', load_baseline),
        ("location.onnx", b'"version":1', b'"version":2', lambda p: Model(p.read_bytes(), p.name)),
        (
            "recording/000001/journal.msgpack",
            msgpack.packb({"version": 1})[1:],
            msgpack.packb({"version": 2})[1:],
            lambda path: open_replay(path.parent),
        ),
    ],
)
def test_a_newer_file_is_refused(tmp_path, name, old, new, load):
    path = shutil.copytree(VERSION_1, tmp_path / "2") / name
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(UserError, match="newer"):
        load(path)
