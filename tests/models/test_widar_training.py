import shutil

import numpy as np
import pytest
import torch
from scipy.io import savemat

from stirwave.layout import Layout
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import write_logs
from stirwave.storage import widar_facts
from stirwave_models.gesture import dense
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.train import Recipe, train_gesture
from stirwave_models.muon import Muon, orthogonalised
from stirwave_models.options import Run
from stirwave_models.widar.looks import as_if_measured
from stirwave_models.widar.sources import open_source

HZ = np.arange(-60, 61)
# The same names under two dates, where number 1 is a push on the first and a slide on the second.
DATES = {"20181109": "push-pull", "20181121": "slide"}


def write_spectra(folder, count):
    for date, peak_hz in zip(DATES, (12, -12), strict=True):
        (folder / date).mkdir(parents=True)
        ascending = np.exp(-(((HZ - peak_hz) / 5) ** 2))[:, None] * np.ones((6, 1, 800), "f4")
        paths = [folder / date / f"user1-1-1-1-{number + 1}.mat" for number in range(count)]
        for path, values in zip(paths, [ascending, np.fft.ifftshift(ascending, 1)], strict=False):
            savemat(path, {"doppler_spectrum": values}, do_compression=True)
        for number, path in enumerate(paths[2:]):
            shutil.copy(paths[number % 2], path)
        (folder / date / "user1-1-1-2-1.mat").touch()


def test_spectra_in_both_bin_orders_train_with_the_right_labels(tmp_path):
    write_spectra(tmp_path, 8)
    recipe = Recipe("cnn-gru", hold_out="repetition=1,2")
    trained = train_gesture(open_source(tmp_path, None), recipe, Run(epochs=6))
    assert trained.model.info.labels == tuple(DATES.values())
    assert trained.test.confusion == [[2, 0], [0, 2]]
    assert len(trained.summary.unreadable) == 2


def test_a_raw_tree_with_missing_and_empty_receivers_trains(tmp_path):
    links = tuple(link.model_copy(update={"rate_hz": 100}) for link in widar_facts.LINKS[:3])
    for seed, (date, label) in enumerate(DATES.items()):
        for repetition in (1, 2, 3):
            scene = Scene(Layout(links=links), 10 * seed + repetition)
            scene.add_person().place((0.5, 0.5), 225).stand(0.3).gesture(label)
            for path in write_logs(scene, tmp_path / date / "user1", 1.8):
                path.rename(path.with_name(f"user1-1-1-1-{repetition}-{path.name}"))
        (tmp_path / date / "user1" / "user1-1-1-1-1-r1.dat").unlink()
        (tmp_path / date / "user1" / "user1-1-1-1-2-r3.dat").write_bytes(b"")
    recipe = Recipe("cnn-gru", hold_out="repetition=2")
    trained = train_gesture(open_source(tmp_path, None), recipe, Run(epochs=1))
    assert trained.summary.counts["train"] == {"push-pull": 2, "slide": 2}
    assert [link.name for link in trained.model.info.links] == ["r1", "r2", "r3"]
    assert len(trained.summary.unreadable) == 2
    assert trained.test.clips == 2


def test_dense_streams_say_where_each_gesture_is():
    def clip(label, band):
        frames = np.zeros((12, 2, 32), np.float32)
        frames[..., band] = 1
        return Clip(label, lambda _: frames, 10, is_measured=False)

    composer = dense.DenseComposer([clip("away", 8), clip("towards", 23)], [], 0.1, 0.5)
    stream = composer.compose(np.random.default_rng(0), [0, 1, 1, 0] * 10, 128)
    frames = stream.frames[:, CONTEXT_FRAMES:]
    assert frames.shape[1] % 128 == 0
    assert [truth.label for truth in stream.truths] == ["away", "towards", "towards", "away"] * 10
    for truth in stream.truths:
        power = frames[:, round(truth.start * 25) : round(truth.end * 25)].sum((0, 1))
        assert (power[20:27].sum() > power[5:12].sum()) == (truth.label == "towards")


def test_measured_looks_keep_a_spectrums_place():
    power = np.exp(-(((HZ - 15) / 12) ** 2), dtype=np.float32) * np.ones((6, 20, 1), np.float32)
    rng = np.random.default_rng(0)
    draws = np.array([as_if_measured(power, rng).mean((0, 1)) for _ in range(30)])
    widths_hz = draws.sum(1) / draws.max(1)
    assert draws @ HZ / draws.sum(1) == pytest.approx(np.full(30, 15), abs=1)
    assert widths_hz.min() < 0.7 * widths_hz.max()


def test_muon_evens_out_a_gradient_and_learns():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(torch.randn(40, 16) * torch.logspace(0, 1, 16)))
    assert 0.6 < values.min() < values.max() < 1.3
    layer, x = torch.nn.Conv1d(16, 16, 3, padding=1), torch.randn(1, 16, 200)
    optimiser = Muon(layer.parameters(), 0.03, weight_decay=0)
    for _ in range(120):
        optimiser.zero_grad()
        loss = (layer(x) - x.roll(1, 1) - 0.5).square().mean()
        loss.backward()
        optimiser.step()
    assert loss < 0.02
