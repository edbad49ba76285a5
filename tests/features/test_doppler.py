import numpy as np
import pytest
from scipy import signal

from stirwave.csi.block import Block
from stirwave.csi.encode import encode
from stirwave.features import echoes
from stirwave.features.bands import CENTRES_HZ, BandStream
from stirwave.features.bursts import find_burst
from stirwave.features.doppler import FREQUENCIES_HZ, DopplerSettings, DopplerStream
from stirwave.features.drift import SLOW_BANDS, SLOW_CENTRES_HZ, DriftStream
from stirwave.features.echoes import EchoStream
from stirwave.storage.playback import take_blocks
from stirwave.storage.takes import open_take
from tests.tones import to_blocks, tone_records


def doppler(blocks, window=251, links=None):
    stream = DopplerStream(DopplerSettings(window=window), links or range(len(blocks[0].counts)))
    t, frames = zip(*map(stream.step, blocks), strict=True)
    return np.concatenate(t), np.concatenate(frames, 1)


def bands(blocks):
    source, stream = EchoStream([0]), BandStream(1)
    return np.concatenate([stream.step(source.step(block))[1][0] for block in blocks])


def drift(blocks):
    source, stream = EchoStream([0]), DriftStream(1)
    return np.concatenate([stream.step(source.step(block))[0] for block in blocks])


@pytest.mark.parametrize("doppler_hz", [-17, 12])
@pytest.mark.parametrize(
    "card",
    [
        {},
        {"rate_hz": 100, "streams": 2, "turns": True},
        {"rate_hz": 50, "antennas": 2},
        {"rate_hz": 3000, "streams": 3, "turns": True},
    ],
    ids=str,
)
def test_a_moving_path_shows_at_its_frequency_with_no_mirror_image(doppler_hz, card):
    _, frames = doppler(to_blocks(tone_records(doppler_hz, 1.6, **card)))
    spectrum = np.abs(frames[0, 60:130]).mean(0)
    assert FREQUENCIES_HZ[spectrum.argmax()] == doppler_hz
    assert spectrum[60 - doppler_hz] < 0.15 * spectrum.max()


@pytest.mark.parametrize("window", [125, 251])
def test_a_frame_is_the_published_transform(window):
    t, frames = doppler(to_blocks(tone_records(20)), window)
    taper = signal.windows.gaussian(window, (window - 1) / np.sqrt(8 * np.log(200)))
    tone = np.exp(2j * np.pi * 20 * np.arange(window) / 1000)
    expected = np.fft.fft(taper * tone, 1000)[FREQUENCIES_HZ]
    frame = frames[0, 150]
    # A path a tenth as strong as the static channel has a second harmonic of about 5%.
    np.testing.assert_allclose(frame / frame[80], expected / expected[80], atol=0.07)
    np.testing.assert_allclose(np.diff(t[1:]), 0.01, atol=1e-6)


def test_the_filter_is_a_butterworth_high_pass():
    series = np.random.default_rng(0).standard_normal(3200).cumsum()
    state, filtered = np.zeros(3, np.complex64), []
    for steps in np.diff(series, prepend=0).astype(np.complex64).reshape(-1, 32):
        result = echoes._high_pass_matrix() @ np.r_[steps, state]
        state = result[32:]
        filtered += result[:32].tolist()
    expected = signal.sosfilt(signal.butter(3, 2, "high", fs=200, output="sos"), series)
    np.testing.assert_allclose(filtered, expected, atol=1e-3)


def test_frames_are_stamped_with_the_time_of_the_motion():
    still, moving = tone_records(None, 1.0), tone_records(30, 1.0, start_s=1.0)
    t, frames = doppler(to_blocks(still + moving), 125)
    level = np.abs(frames[0, :, 90])
    assert t[(level > level[150] / 2).argmax()] == pytest.approx(1.0, abs=0.02)


def test_links_do_not_affect_each_other():
    first, second = tone_records(10), tone_records(-25, rate_hz=100, streams=2, turns=True, room=1)
    together = doppler(to_blocks(first, [], second), links=[2, 1, 0])[1]
    for frames, alone in ((together[2], first), (together[0], second)):
        np.testing.assert_allclose(abs(frames), abs(doppler(to_blocks(alone))[1][0]), atol=1e-4)
    assert np.abs(together[1]).max() < 1e-9


@pytest.mark.parametrize(
    "change", [{"room": 1}, {"streams": 2}, {"antennas": 2}, {"start_s": 1.5, "room": 2}], ids=str
)
def test_a_jump_a_gap_or_a_new_shape_is_not_motion(change):
    after = tone_records(None, 1.0, 200, **{"start_s": 1.0} | change)
    power = bands(to_blocks(tone_records(None, 1.0, 200) + after))
    assert power.max() < 0.01 * bands(to_blocks(tone_records(10, 1.0, 200))).max()


def test_stray_packets_of_another_shape_are_passed_over():
    records, strays = tone_records(15, turns=True), tone_records(-30, streams=2, room=1)
    records[3::7] = strays[3::7]
    spectrum = np.abs(doppler(to_blocks(records))[1][0, 60:150]).mean(0)
    assert FREQUENCIES_HZ[spectrum.argmax()] == 15
    assert spectrum[30] < 0.05 * spectrum.max()


def test_bands_find_the_path_and_are_zero_in_a_gap():
    power = bands(to_blocks(tone_records(-20, 1.0) + tone_records(-20, 1.0, start_s=2.0)))
    assert CENTRES_HZ[power[20].argmax()] == pytest.approx(-20, abs=2)
    assert not power[30:48].any()


def test_drift_gives_the_sign_of_slow_motion_and_nothing_of_a_still_room():
    moving = drift(to_blocks(tone_records(-2, rate_hz=100, streams=2, turns=True)))[20:45]
    assert SLOW_CENTRES_HZ[moving[:, :SLOW_BANDS].mean(0).argmax()] == -2
    still = drift(to_blocks(tone_records(None, rate_hz=100, streams=2, turns=True)))
    assert np.abs(still).max() < 0.05 * np.abs(moving).max()


def test_the_pattern_follows_the_echos_direction_and_not_its_phase_or_the_cards_offsets():
    t = np.arange(200) / 100

    def pattern(direction, echo_phase, offsets_seed):
        offsets = np.exp(2j * np.pi * np.random.default_rng(offsets_seed).random((2, 3, 1)))
        steering = np.exp(1j * direction * np.arange(6)).reshape(2, 3, 1)
        echo = np.exp(1j * (2 * np.pi * 3 * t + echo_phase))[:, None, None, None] * steering
        csi = (60 + 6 * echo) * offsets * np.ones(30)
        records = [row.tobytes() for row in encode(csi, np.rint(t * 1e6), np.arange(len(t)))]
        values = drift(to_blocks(records))[30, SLOW_BANDS:]
        return values / np.linalg.norm(values)

    assert pattern(1, 0, 0) @ pattern(1, 2, 1) > 0.98
    assert pattern(1, 0, 0) @ pattern(-1, 0, 0) < 0.2


def test_a_burst_spans_its_pause_and_ignores_a_click():
    level = np.ones(100)
    assert find_burst(level) is None
    level[25:40] = level[55:70] = 100
    level[90] = 1000
    assert find_burst(level) == pytest.approx((1.0, 2.76), abs=0.05)


def test_a_real_walk_follows_the_geometry(shared_data):
    steps = take_blocks(open_take(shared_data / "circle-walk"))
    t, frames = doppler([step for step in steps if isinstance(step, Block)])
    during = (t > 1.5) & (t < 13.3)
    place_m = 2.5 + 2.5j - 1.5 * np.exp(2j * np.pi * (t[during] - 1.5) / 11.8)
    for spectra, receiver_m in zip(frames[:, during], (4, 4j, 0), strict=True):
        expected_hz = -np.gradient(abs(place_m) + abs(place_m - receiver_m), 0.01) / 0.0572
        for weights in (np.abs(spectra) ** 2, np.abs(spectra) ** 4):
            measured_hz = weights @ FREQUENCIES_HZ / weights.sum(1)
            assert np.corrcoef(measured_hz, expected_hz)[0, 1] > 0.92
            assert 0.6 < np.polyfit(expected_hz, measured_hz, 1)[0] < 1.2
