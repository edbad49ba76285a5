import json

import numpy as np
import pytest
from matplotlib.image import imread
from scipy.io import loadmat

import stirwave
from stirwave.simulator import Scene, grid_links
from stirwave.simulator.takes import write_logs
from tests.logs import make_records, write_log

LAYOUT = grid_links(rate_hz=200, columns=2, rows=1)


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    write_logs(Scene(LAYOUT, seed=1), folder / "empty", 7.4)
    scene = Scene(LAYOUT, seed=2)
    scene.add_person().place(scene.cell_centre(1)).stand(2).gesture("push-pull")
    write_logs(scene, folder / "person", 7.4)
    return folder


def test_csi_is_every_record_in_file_order(run, tmp_path):
    log = write_log(tmp_path / "log", make_records(4) + make_records(3, start_us=40_000, streams=2))
    run("stirwave", "export", log, "--what", "csi", "-o", tmp_path / "out.npz")
    run("stirwave", "export", log, "--what", "csi", "-o", tmp_path / "out.mat")
    arrays = np.load(tmp_path / "out.npz")
    assert arrays["csi"].shape == (7, 30, 3, 2)
    np.testing.assert_allclose(arrays["t"], np.arange(7) / 100)
    np.testing.assert_array_equal(arrays["csi"], stirwave.read_log(log).csi)
    np.testing.assert_array_equal(loadmat(tmp_path / "out.mat")["csi"], arrays["csi"])


@pytest.mark.parametrize("what", ["dfs", "sen"])
def test_spectra_cover_the_take_and_show_the_gesture(run, takes, tmp_path, what):
    run("stirwave", "export", takes / "person", "--what", what, "-o", tmp_path / "out.npz")
    t, spectra = (np.load(tmp_path / "out.npz")[name] for name in ("t", what))
    assert spectra.shape == (3, len(t), 121)
    np.testing.assert_allclose(t[[0, -1]], [0, 7.4], atol=0.03)
    assert 2 < t[(spectra**2).sum((0, 2)).argmax()] < 4.5


def test_an_image_shows_the_cut_links(run, takes, tmp_path):
    export = ["stirwave", "export", takes / "person", "--what", "mltf", "-o"]
    assert "--baseline" in run(*export, tmp_path / "out.npz", status=2).stderr
    run(*export, tmp_path / "out.npz", "--baseline", takes / "empty")
    images = np.load(tmp_path / "out.npz")["mltf"]
    assert images.shape == (1, 90, 90, 3)
    assert images.mean((0, 1, 2)).argmax() == 1


def test_a_picture_is_drawn(run, takes, tmp_path):
    run("stirwave", "export", takes / "person", "--what", "dfs", "-o", tmp_path / "out.png")
    assert imread(tmp_path / "out.png").std() > 0.1


def test_an_input_is_never_overwritten(run, tmp_path):
    log = write_log(tmp_path / "log.mat", make_records(4))
    result = run("stirwave", "export", log, "--what", "csi", "-o", log, status=2)
    assert "is an input" in result.stderr
    (tmp_path / "mine.mat").write_text("data")
    result = run("stirwave", "export", log, "--what", "csi", "-o", tmp_path / "mine.mat", status=2)
    assert "--force" in result.stderr
    assert log.read_bytes() == b"".join(make_records(4))


def test_inspect_describes_logs_models_and_datasets(run, takes):
    (takes / "labels.csv").write_text("take,cells\nempty,\nperson,1\ngone,2\n")
    paths = [takes / "person/link1.dat", "bundled:location-demo", takes]
    log, model, dataset = map(
        json.loads, run("stirwave", "inspect", *paths, "--json").stdout.splitlines()
    )
    assert log["rate_hz"] == pytest.approx(200, rel=0.05)
    assert (model["task"], model["data"]["origin"]) == ("location", "simulated")
    assert (dataset["takes"], len(dataset["unreadable"])) == (3, 1)
    assert "1x3 ABC 20 MHz" in run("stirwave", "inspect", *paths).stdout


def test_real_doppler_follows_the_geometry_of_a_walk(shared_data):
    spectra = stirwave.dfs(shared_data / "circle-walk")
    walking = (spectra.t > 1.5) & (spectra.t < 13.3)
    t = spectra.t[walking]
    place = 2.5 + 2.5j - 1.5 * np.exp(2j * np.pi * (t - 1.5) / 11.8)
    for magnitudes, receiver in zip(spectra.values, [4, 4j, 0], strict=True):
        expected_hz = -np.gradient(abs(place) + abs(place - receiver), t) / (3e8 / 5.24e9)
        weights = magnitudes[walking].astype(float) ** 4
        measured_hz = weights @ np.arange(-60, 61) / weights.sum(1)
        assert np.corrcoef(measured_hz, expected_hz)[0, 1] >= 0.92
        assert np.polyfit(expected_hz, measured_hz, 1)[0] == pytest.approx(1, abs=0.25)
