import numpy as np
import pytest

from stirwave.features.doppler import DopplerSettings, DopplerStream
from stirwave.inference.sen import Sen, SenStream
from stirwave.storage.models import load_model
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import open_take
from stirwave_models.sen.spectra import leakage, noise


@pytest.fixture(scope="module")
def published():
    return Sen(load_model("bundled:sen-published-125"))


@pytest.fixture(scope="module")
def ours():
    return Sen(load_model("bundled:sen-125"))


def test_each_frame_is_scaled_by_its_links_trailing_maximum(published):
    rng = np.random.default_rng(0)
    frames = noise((2, 450, 121), rng) * rng.lognormal(0, 1, (2, 450, 1)).astype(np.float32)
    stream = SenStream(published, 2)
    pieces = [stream.step(piece) for piece in np.split(frames, [0, 7, 23, 300], axis=1)]
    scale = np.stack([abs(frames[:, max(0, n - 199) : n + 1]).max((1, 2)) for n in range(450)], 1)
    scaled = (frames / scale[..., None]).reshape(-1, 121)
    expected = published.run(scaled).reshape(frames.shape)
    np.testing.assert_allclose(np.concatenate(pieces, 1) / scale[..., None], expected, atol=1e-4)


@pytest.mark.parametrize("size", [1e-6, 1.0, 1e6])
def test_a_tone_comes_back_in_its_own_units(ours, size):
    enhanced = ours.enhance(size * leakage(125)[None, [80]])[0, 0]
    assert enhanced[80] == pytest.approx(size, rel=0.1)
    assert enhanced[80] > 0.8 * enhanced.sum()


def test_a_tone_between_bins_stays_where_it_is(ours):
    enhanced = ours.enhance(leakage(125, np.array([-20.5]))[None])[0, 0]
    assert enhanced[39:41].sum() > 0.8 * enhanced.sum()


def test_silence_stays_silent(ours):
    assert not ours.enhance(np.zeros((1, 3, 121), np.complex64)).any()


def test_measured_spectra_get_narrower_and_keep_their_place(ours, shared_data):
    stream = DopplerStream(DopplerSettings(), [0])
    *blocks, _ = take_blocks(open_take(shared_data / "widar3-raw"))
    frames = np.concatenate([stream.step(block)[1] for block in blocks], 1)
    raw, enhanced = abs(frames[0]) ** 2, ours.enhance(frames)[0] ** 2

    def centre_hz(power):
        return power @ np.arange(-60, 61) / power.sum(1)

    assert np.corrcoef(centre_hz(raw), centre_hz(enhanced))[0, 1] > 0.8
    assert np.median(enhanced.sum(1) / enhanced.max(1)) < np.median(raw.sum(1) / raw.max(1)) / 3
    assert enhanced.max() < 4 * raw.max()
