import shutil
from itertools import product

import numpy as np
import pytest
import torch
from scipy.io import savemat

from stirwave.layout import Layout
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import site_text, write_logs
from stirwave.storage import widar_facts
from stirwave_models.gesture import dense, dense_fitting, looks
from stirwave_models.gesture.clips import Clip
from stirwave_models.gesture.dense_network import DenseNet
from stirwave_models.gesture.live import LiveDenseNet
from stirwave_models.gesture.network import CONTEXT_FRAMES
from stirwave_models.gesture.train import Recipe, train_gesture
from stirwave_models.muon import Muon, orthogonalised
from stirwave_models.options import Run
from stirwave_models.widar.poses import Stance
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


def write_profiles(folder, count):
    """Gesture 1 moves forwards and back, and gesture 2 both ways at once."""
    (folder / "20181109").mkdir()
    for gesture in (1, 2):
        profile = np.zeros((20, 20, 12))
        profile[12, 12, :6] = profile[6, 6, 6:] = 1
        if gesture == 2:
            profile += profile[..., ::-1]
        for number in range(1, count + 1):
            name = f"user1-{gesture}-5-3-{number}-1-1e-07-100-20-100000-L0.mat"
            savemat(folder / "20181109" / name, {"velocity_spectrum_ro": profile})


def test_profiles_train_a_model_that_can_be_adapted(tmp_path, monkeypatch):
    monkeypatch.setattr(dense_fitting, "_GESTURES_PER_BATCH", 12)
    monkeypatch.setattr("stirwave_models.gesture.train._SCENES_FOR_PROFILES", 1)
    write_profiles(tmp_path, 9)
    source, held = open_source(None, tmp_path), "repetition=1,2"
    trained = train_gesture(source, Recipe(hold_out=held), Run(epochs=2))
    assert trained.test.confusion == [[2, 0], [0, 2]]
    adapted = train_gesture(source, Recipe(hold_out=held, base=trained.model), Run(minutes=0.002))
    assert adapted.test.confusion == [[2, 0], [0, 2]]

    links = tuple(link.model_copy(update={"rate_hz": 200}) for link in widar_facts.LINKS)
    for repetition, (number, label) in product((1, 2), enumerate(("push-pull", "sweep"), 1)):
        scene = Scene(Layout(links=links), 10 * number + repetition)
        scene.add_person().place((0.9, 0.9), 225).stand(0.3).gesture(label)
        for path in write_logs(scene, tmp_path / "logs" / "20181109" / "user1", 2):
            path.rename(path.with_name(f"user1-{number}-1-1-{repetition}-{path.name}"))
    logs = open_source(tmp_path / "logs", None)
    measured = train_gesture(logs, Recipe(base=trained.model), Run(epochs=1))
    assert measured.model.input_shapes == trained.model.input_shapes
    assert "adapting a model of projected data" in measured.model.info.data.description


@pytest.mark.parametrize(
    ("has_site", "stance", "share"),
    [(False, Stance(), 0.3), (True, Stance(), 0.9), (False, Stance(facing_deg=90), 0.9)],
)
def test_a_model_for_a_site_trains_mostly_on_draws_that_look_measured(
    tmp_path, monkeypatch, has_site, stance, share
):
    def stop(clips, others, measured_share):
        raise StopIteration(measured_share)

    monkeypatch.setattr(dense_fitting, "DenseComposer", stop)
    monkeypatch.setattr("stirwave_models.gesture.train._SCENES_FOR_PROFILES", 0)
    write_profiles(tmp_path, 9)
    site = tmp_path / "site.toml"
    site.write_text(site_text(Layout(links=widar_facts.LINKS)))
    source = open_source(None, tmp_path, site if has_site else None, stance=stance)
    with pytest.raises(StopIteration) as stopped:
        train_gesture(source, Recipe(), Run(epochs=1))
    assert stopped.value.value == share


def test_a_published_network_trained_on_profiles_takes_live_frames(tmp_path):
    write_profiles(tmp_path, 9)
    recipe = Recipe("cnn", hold_out="repetition=1,2")
    trained = train_gesture(open_source(None, tmp_path), recipe, Run(epochs=12))
    assert trained.model.input_shapes[0] == [1, 120, 6, 121]
    assert trained.test.confusion == [[2, 0], [0, 2]]


def test_dense_streams_say_where_each_gesture_is():
    def clip(label, band):
        frames = np.zeros((12, 2, 32), np.float32)
        frames[..., band] = 1
        return Clip(label, lambda _: frames, 10, is_measured=False)

    walker = Clip("none", lambda _: np.full((300, 2, 32), 1e-3, np.float32), 25)
    arm = Clip("wave", lambda _: np.ones((80, 2, 32), np.float32), 25, (1.0, 2.2))
    composer = dense.DenseComposer([clip("away", 8), clip("towards", 23)], [walker, arm], 0.3)
    stream = composer.compose(np.random.default_rng(0), [0, 1, 1, 0] * 40, 128)
    frames, t = stream.frames[:, CONTEXT_FRAMES:], stream.times()
    label, ended, _ = stream.targets(["away", "towards"])
    assert frames.shape[1] % 128 == 0
    assert [truth.label for truth in stream.truths] == ["away", "towards", "towards", "away"] * 40
    for truth in stream.truths:
        power = frames[:, round(truth.start * 25) : round(truth.end * 25)].sum((0, 1))
        assert (power[20:27].sum() > power[5:12].sum()) == (truth.label == "towards")
        named = (t > truth.end - 0.2) & (t < truth.end + 0.8)
        assert (label[named] == (truth.label == "towards")).all()
        assert (ended[(t > truth.end) & (t < truth.end + 0.6)] == 1).all()
    assert stream.unnamed
    for truth in stream.unnamed:
        due = (t > truth.end) & (t < truth.end + 0.6)
        assert (ended[due] == 1).all()
        assert (label[due] == -1).all()


def test_speckle_is_that_of_one_echo_in_the_live_window():
    speckle = looks.speckle(np.random.default_rng(0), 4000, 2).numpy()

    def likeness(other):
        return np.corrcoef(speckle.ravel(), other.ravel())[0, 1]

    assert (speckle.mean(), speckle.std()) == pytest.approx((0, 1), abs=0.05)
    assert likeness(np.roll(speckle, 1, 0)) > 0.4
    assert likeness(np.roll(speckle, 5, 0)) < 0.05
    assert likeness(speckle[:, ::-1]) < 0.05


def test_the_dense_network_runs_in_blocks_as_it_trains():
    torch.manual_seed(0)
    network, frames = DenseNet(3, 4, 32, members=2), torch.rand(1, 3, 160, 32) ** 4
    frames[:, 1] = 0
    network(frames)  # so that the norms have something to fold
    whole, live = network.eval()(frames), LiveDenseNet(network.folded())
    memory, answers = torch.rand(live.memory_shape), []  # which must not reach past the context
    for block in frames.split(4, 2):
        answer, memory = live(block, memory)
        answers.append(answer)
    torch.testing.assert_close(torch.cat(answers, 1)[:, CONTEXT_FRAMES // 2 :], whole)
    members = live.network.train()(frames)
    assert (members[0] - members[1]).abs().max() > 0.05
    torch.testing.assert_close(members.mean(0), whole[0, 1::2], atol=0.005, rtol=0)


def test_a_wall_lends_each_link_a_faint_echo_of_some_link_or_of_its_mirror():
    rng, frames = np.random.default_rng(0), np.zeros((1, 2, 32), np.float32)
    frames[0, [0, 1], [3, 20]] = 1
    echoes = np.concatenate([looks.add_wall_echoes(rng, frames) - frames for _ in range(200)])
    assert np.flatnonzero(echoes[:, 0].any(0)).tolist() == [3, 11, 20, 28]
    assert 0.02 < np.median(echoes.sum(2)) < 0.1


def test_a_wall_lends_nothing_to_a_missing_link():
    rng, frames = np.random.default_rng(0), np.ones((4, 3, 32), np.float32)
    frames[:, 1] = 0
    assert not any(looks.add_wall_echoes(rng, frames)[:, 1].any() for _ in range(20))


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
