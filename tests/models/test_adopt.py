import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from scipy.special import expit, softmax

from stirwave.errors import UserError
from stirwave.inference.sen import Sen, as_parts
from stirwave.simulator.layouts import grid_links, widar_links
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import write_logs
from stirwave.storage.models import load_model
from stirwave_models.adopt.command import adopt
from stirwave_models.sen.spectra import noise

RNG = np.random.default_rng(0)


def foreign(path, shape, outputs, last="Identity", opset=13):
    """One dense layer on the flattened input, so that any mix-up of axes changes its answer."""
    count = int(np.prod(shape[1:]))
    weights = np.random.default_rng(1).normal(0, count**-0.5, (count, np.prod(outputs)))
    constants = {"w": weights.astype(np.float32), "shape": np.array([-1, *outputs])}
    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["input_1"], ["flat"]),
            helper.make_node("MatMul", ["flat", "w"], ["dense"]),
            helper.make_node("Reshape", ["dense", "shape"], ["shaped"]),
            helper.make_node(last, ["shaped"], ["out"]),
        ],
        "keras",
        [helper.make_tensor_value_info("input_1", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, [shape[0], *outputs])],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", opset)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
    return weights


def adopted(tmp_path, **options):
    adopt(tmp_path / "in.onnx", tmp_path / "out.onnx", **options)
    return load_model(tmp_path / "out.onnx")


@pytest.mark.parametrize(
    ("shape", "order", "last", "opset"),
    [
        (["unk__1", 40, 6, 121, 1], (0, 1, 2), "Softmax", 13),
        ([1, 1, 40, 6, 121], (0, 1, 2), "Identity", 18),
        ([None, 6, 121, 40], (1, 2, 0), "LogSoftmax", 9),
    ],
)
def test_a_gesture_model_gets_scaled_frames_in_its_own_order(tmp_path, shape, order, last, opset):
    weights = foreign(tmp_path / "in.onnx", shape, [3], last, opset)
    model = adopted(tmp_path, labels="a, b,c")
    clip = 50 * RNG.random((40, 6, 121), np.float32) + 9
    clip[:5] = 0
    above = clip - clip.min((1, 2), keepdims=True)
    scaled = above / np.maximum(above.max((1, 2), keepdims=True), 1e-9)
    expected = softmax(scaled.transpose(order).ravel() @ weights)
    np.testing.assert_allclose(softmax(model.run(clip[None])[0][0]), expected, atol=1e-4)
    assert (model.info.labels, len(model.info.links)) == (("a", "b", "c"), 6)


@pytest.mark.parametrize(
    ("shape", "order", "last"),
    [([None, 90, 90, 9], (0, 1, 2), "Sigmoid"), ([1, 9, 90, 90], (2, 0, 1), "Identity")],
)
def test_a_location_model_returns_probabilities(tmp_path, shape, order, last):
    weights = foreign(tmp_path / "in.onnx", shape, [20], last)
    model = adopted(tmp_path)
    image = RNG.standard_normal((90, 90, 9), np.float32)
    expected = expit(image.transpose(order).ravel() @ weights)
    np.testing.assert_allclose(model.run(image[None])[0][0], expected, atol=1e-4)
    assert (model.info.task, model.info.grid.cell_count) == ("location", 20)


def test_a_sen_with_a_complex_output_returns_magnitudes(tmp_path):
    weights = foreign(tmp_path / "in.onnx", [1, 2, 121], [2, 121])
    sen = Sen(adopted(tmp_path, window=251))
    frames = noise((5, 121), RNG)
    parts = (as_parts(frames).reshape(5, -1) @ weights).reshape(5, 2, 121)
    np.testing.assert_allclose(sen.run(frames), np.hypot(parts[:, 0], parts[:, 1]), atol=1e-4)
    assert sen.window == 251


@pytest.mark.parametrize(
    ("shape", "outputs", "options", "cause"),
    [
        ([1, 28, 28], [3], {}, "input shape"),
        ([1, 40, 6, 121, 1], [3], {"labels": "a,b"}, "3 outputs"),
        ([1, 40, 6, 121, 1], [2], {"labels": "a,A"}, "twice"),
        ([1, 40, 6, 121, 1], [3], {"links": "a,b"}, "takes 6 links"),
        ([1, 40, 6, 121, 1], [3], {"frames": 50}, "40 frames"),
        ([1, 40, 6, 121, 1], [3], {"window": 0}, "window"),
        ([1, 40, 6, 121, 1], [4, 3], {}, "returns"),
        ([1, 90, 90, 2], [7], {}, "--site"),
    ],
)
def test_what_does_not_fit_is_named_and_nothing_is_written(
    tmp_path, shape, outputs, options, cause
):
    foreign(tmp_path / "in.onnx", shape, outputs)
    with pytest.raises(UserError, match=cause):
        adopted(tmp_path, **options)
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("content", [b"", b"\x89HDF\r\n\x1a\n a Keras file"])
def test_a_file_that_is_not_onnx_is_refused(tmp_path, content):
    (tmp_path / "in.onnx").write_bytes(content)
    with pytest.raises(UserError, match="not a usable ONNX"):
        adopted(tmp_path)


def test_an_adopted_keras_model_gives_events_in_a_replay(tmp_path, run):
    scene = Scene(widar_links(rate_hz=200), seed=1)
    scene.add_person().place((0.9, 0.9), 225).stand(1).gesture("push-pull")
    write_logs(scene, tmp_path / "take", 3.6)
    foreign(tmp_path / "in.onnx", [None, 200, 6, 121, 1], [2], "Softmax")
    arguments = ["-o", tmp_path / "out.onnx", "--labels", "on,off", "--sample", tmp_path / "take"]
    report = run("stirwave-train", "adopt", tmp_path / "in.onnx", *arguments, "--json").stdout
    replay = run("stirwave", "replay", tmp_path / "take", "--model", arguments[1], "--json").stdout
    (label,) = [e["label"] for e in map(json.loads, replay.splitlines()) if e["type"] == "gesture"]
    assert json.loads(report)["sample"].startswith(label)


def test_an_adopted_location_model_runs_on_a_sample(tmp_path, capsys):
    write_logs(Scene(grid_links(rate_hz=12.5)), tmp_path / "take", 16)
    foreign(tmp_path / "in.onnx", [None, 90, 90, 9], [20], "Sigmoid")
    adopted(tmp_path, sample=tmp_path / "take")
    assert "images, the last with the cells" in capsys.readouterr().out


def test_a_sample_of_one_image_runs_against_a_baseline(tmp_path, capsys):
    scene = Scene(grid_links(rate_hz=12.5))
    write_logs(scene, tmp_path / "empty", 4)
    scene.add_person().place(scene.cell_centre(8))
    write_logs(scene, tmp_path / "take", 7.4)
    foreign(tmp_path / "in.onnx", [None, 90, 90, 9], [20], "Sigmoid")
    with pytest.raises(UserError, match="needs --baseline"):
        adopted(tmp_path, sample=tmp_path / "take")
    adopted(tmp_path, sample=tmp_path / "take", baseline=tmp_path / "empty")
    assert "1 images" in capsys.readouterr().out
