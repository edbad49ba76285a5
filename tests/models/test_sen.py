import json

import numpy as np
import pytest
import torch

from stirwave.inference.sen import Sen, as_parts
from stirwave.storage.models import load_model
from stirwave_models.sen import command, spectra, train
from stirwave_models.sen.published import PublishedSen
from stirwave_models.sen.scores import resolved, score
from stirwave_models.sen.sparse import whitening


def test_leakage_is_the_published_transform_of_a_tone():
    n = np.arange(125)
    window = np.exp(-0.5 * ((n - 62) / (124 / np.sqrt(8 * np.log(200)))) ** 2)
    spectrum = np.fft.fft(window * np.exp(2j * np.pi * 17 * n / 1000), 1000)[np.arange(-60, 61)]
    np.testing.assert_allclose(spectra.leakage(125)[77], spectrum / abs(spectrum).max(), atol=1e-6)


def test_the_published_network_is_five_complex_layers():
    network = PublishedSen().eval()
    frames = values = spectra.noise((3, 121), np.random.default_rng(0))
    for layer in network.layers:
        torch.nn.init.normal_(layer.bias, std=0.1)
        real, imaginary, bias = (p.detach().numpy() for p in layer.parameters())
        values = values @ (real + 1j * imaginary) + bias[:121] + 1j * bias[121:]
        values = np.tanh(values.real) + 1j * np.tanh(values.imag)
    assert len(network.layers) == 5
    assert network(torch.tensor(as_parts(frames))).detach() == pytest.approx(abs(values), abs=1e-4)


def test_whitening_inverts_the_cholesky_factor():
    roots = torch.randn(4, 9, 20, generator=torch.Generator().manual_seed(0))
    covariance = roots @ roots.mT
    product = whitening(covariance) @ torch.linalg.cholesky(covariance)
    assert torch.allclose(product, torch.eye(9), atol=1e-5)


def test_a_pair_needs_both_peaks_in_place_and_a_dip():
    cases = np.zeros((4, 121))
    cases[0, [21, 28]] = 1
    cases[1, [22, 28]] = 1
    cases[2, 20] = 1
    cases[3, 20:29], cases[3, [20, 28]] = 0.6, 1
    assert resolved(cases, np.full(4, 20)).tolist() == [True, False, False, False]


@pytest.mark.parametrize("window", [125, 251])
def test_our_bundled_networks_are_sharp(window):
    sen = Sen(load_model(f"bundled:sen-{window}"))
    scores = score(sen.run, window, seed=77, count=1500)
    assert sen.window == window
    assert scores["times_below_zeros"] >= 8
    assert scores["pairs_resolved"] >= 0.95


def test_the_bundled_published_network_beats_silence():
    sen = Sen(load_model("bundled:sen-published-125"))
    assert score(sen.run, 125, seed=77)["times_below_zeros"] > 1.1


@pytest.mark.parametrize(("arch", "least"), [("sparse", 1.3), ("published", 0.02)])
def test_another_window_can_be_trained(arch, least, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(train.STEPS_PER_EPOCH, arch, 40)
    command.sen(tmp_path / "m.onnx", command.Arch(arch), window=64, epochs=1, as_json=True)
    assert json.loads(capsys.readouterr().out)["scores"]["times_below_zeros"] > least
    assert Sen(load_model(tmp_path / "m.onnx")).window == 64
