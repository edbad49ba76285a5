import numpy as np
import pytest

from stirwave.features.mltf import MltfStream
from stirwave.features.rows import Rows, to_db

LINKS = 3
AMBIENT = np.linspace(0.5, 1.5, 90, dtype=np.float32)


def images(amplitude, links=range(LINKS), ambient=AMBIENT, alive=(True,) * LINKS):
    """`amplitude` is [links, rows, 90]."""
    stream, found = MltfStream(links), []
    for start in range(0, amplitude.shape[1], 2):
        part = amplitude[:, start : start + 2].astype(np.float32)
        heard = part.any(2)
        rows = Rows((start + 2) * 0.08, part, heard.astype(np.uint8), heard.astype(int))
        ambient_db = np.where(heard[..., None], to_db(ambient), np.nan)
        found.append(stream.step(rows, ambient_db, np.array(alive)))
    return list(filter(None, found))


def ramp(rows):
    """Row N of link L is N / 10 + L dB over the ambient."""
    decibels = np.arange(rows) / 10 + np.arange(LINKS)[:, None]
    return 10 ** (decibels[..., None] / 20) * AMBIENT


def test_the_first_image_comes_after_90_rows_and_then_one_each_second():
    times = np.array([image.t for image in images(ramp(1000))])
    assert times[0] == pytest.approx(7.2)
    assert np.abs(times - 7.2 - np.arange(len(times))).max() < 0.16
    assert len(times) == 73


def test_an_image_holds_the_last_rows_in_db_over_the_ambient_with_links_last():
    image = images(ramp(104), links=[2, 0])[1]
    expected = np.arange(14, 104)[:, None, None] / 10 + np.array([2, 0])
    assert image.mltf.shape == (90, 90, 2)
    np.testing.assert_allclose(image.mltf, np.broadcast_to(expected, (90, 90, 2)), atol=1e-4)
    np.testing.assert_allclose(image.amplitude(2, 1), ramp(104)[[2, 0], -2:].swapaxes(0, 1), 1e-4)


def test_a_row_without_a_packet_takes_the_nearest_one():
    amplitude = ramp(90)
    amplitude[0, [0, 1, 10, 11, 12, 13, 89]] = 0
    rows = images(amplitude)[0].mltf[:, 0, 0] * 10
    np.testing.assert_allclose(rows[[0, 1, 10, 11, 12, 13, 89]], [2, 2, 9, 9, 14, 14, 88], 1e-3)


def test_an_absent_antenna_does_not_dilute_a_shadow():
    ambient = AMBIENT * (np.arange(90) < 60)
    image = images(np.tile(ambient / 2, (LINKS, 90, 1)), ambient=ambient)[0]
    np.testing.assert_allclose(image.mltf, -6.02, atol=0.01)


@pytest.mark.parametrize("unheard", [slice(85), slice(45, None)])
def test_a_dead_or_barely_heard_link_is_zero_and_not_usable(unheard):
    amplitude = 2 * ramp(90)
    amplitude[1, unheard] = 0
    image = images(amplitude, alive=(True, True, False))[0]
    assert image.usable.tolist() == [True, False, False]
    assert image.mltf[..., 0].all() and not image.mltf[..., 1:].any()
