import itertools

import numpy as np
import pytest
from scipy.io import savemat

from stirwave.errors import UserError
from stirwave.features.bands import bins_to_bands
from stirwave.layout import Link
from stirwave.simulator.layouts import grid_links
from stirwave_models.widar import projection
from stirwave_models.widar.poses import Poses, Stance
from stirwave_models.widar.projection import Pose, Projector, to_entries
from stirwave_models.widar.sources import open_source

HZ = np.arange(-60, 61)


def save(path, **variables):
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, variables, do_compression=True)


def spectrum(peak_hz, links=6):
    return np.exp(-(((HZ - peak_hz) / 5) ** 2))[:, None] * np.ones((links, 1, 300))


def profile(i, j, frames=8):
    values = np.zeros((20, 20, frames))
    values[i, j] = 1
    return values


def peaks_hz(take):
    return HZ[take.power(None).sum(1).argmax(1)].tolist()


def test_both_bin_orders_and_complex_series_give_the_same_spectrum(tmp_path):
    folder = tmp_path / "20181109"
    save(folder / "user1-1-1-1-1.mat", doppler_spectrum=spectrum(12))
    save(folder / "user1-2-1-1-1.mat", doppler_spectrum=np.fft.ifftshift(spectrum(12), 1))
    tone = np.exp(2j * np.pi * 12 * np.arange(300) / 1000)
    save(folder / "user1-3-1-1-1.mat", csi_mat=np.tile(tone[:, None], 6))
    source = open_source(tmp_path, None)
    assert [take.gesture for take in source.takes] == ["push-pull", "sweep", "clap"]
    assert all(peaks_hz(take) == [12] * 6 for take in source.takes)
    assert all(take.power(None).shape == (6, 30, 121) for take in source.takes)
    assert source.window == 251


@pytest.mark.parametrize("reorder", [lambda x, _: x, np.fft.ifftshift])
def test_a_fast_gesture_takes_its_bin_order_from_the_files_beside_it(tmp_path, reorder):
    for number, peak_hz in enumerate([33, 5, -9], 1):
        save(tmp_path / f"u-{number}-1-1-1.mat", doppler_spectrum=reorder(spectrum(peak_hz), 1))
    assert [peaks_hz(take)[0] for take in open_source(tmp_path, None).takes] == [33, 5, -9]


def test_bad_files_are_named_and_a_dead_receiver_is_zero(tmp_path):
    dead = spectrum(3)
    dead[2] = np.nan
    save(tmp_path / "u-1-1-1-1.mat", doppler_spectrum=dead)
    save(tmp_path / "u-1-1-1-2.mat", doppler_spectrum=spectrum(3))
    save(tmp_path / "u-1-1-1-3.mat", doppler_spectrum=spectrum(3, links=2))
    save(tmp_path / "u-1-1-1-4.mat", doppler_spectrum=np.ones((6, 50, 300)))
    save(tmp_path / "u-1-1-1-5.mat", other=1)
    (tmp_path / "u-1-1-1-6.mat").write_bytes(b"")
    (tmp_path / "u-1-1-1-7.mat").write_bytes(b"not MATLAB" * 30)
    source = open_source(tmp_path, None)
    assert len(source.takes) == 2
    assert [sum(f"1-{n}.mat" in line for line in source.unreadable) for n in range(3, 8)] == [1] * 5
    assert source.takes[0].power(None).any((1, 2)).tolist() == [True] * 2 + [False] + [True] * 3


def test_a_hand_that_nears_a_link_gives_its_positive_doppler():
    link = Link(name="a", channel=165, tx_m=(0, 0), rx_m=(0, 0))
    entries = to_entries(profile(11, 11))  # holds minus the velocity of a forward push
    shift_hz = 2 * np.hypot(0.4, 0.4) / 0.05147
    for facing_deg, expected_hz in [(180, shift_hz), (0, -shift_hz), (90, 0)]:
        power = Projector([link]).project(entries, Pose(3, 0, facing_deg))
        assert HZ[power[0, 0].argmax()] == round(expected_hz)


def test_a_profile_is_tested_in_its_own_pose_and_trained_in_others(tmp_path):
    save(tmp_path / "20181109-VS/user1-1-3-2-1-L0.mat", velocity_spectrum_ro=profile(12, 8))
    save(tmp_path / "20181109-VS/user1-6-3-2-1-L0.mat", velocity_spectrum_ro=profile(12, 8))
    save(tmp_path / "20181109-VS/user1-2-3-2-1-L0.mat", velocity_spectrum_ro=np.zeros((20, 20, 9)))
    source = open_source(None, tmp_path)
    (take,) = source.takes
    assert (source.origin, len(source.unreadable)) == ("projected", 1)
    velocity = complex(0.6, -0.2) * np.exp(1j * np.radians(45))
    rays = [
        [complex(0.455, 1.365) - complex(*end) for end in (link.tx_m, link.rx_m)]
        for link in source.links
    ]
    directions = (rays / np.abs(rays)).sum(1)
    assert peaks_hz(take) == np.rint((directions.conj() * velocity).real / 0.05147).tolist()
    np.testing.assert_allclose(take.bands(None), bins_to_bands(take.power(None)), atol=1e-6)
    rng = np.random.default_rng(0)
    assert not np.array_equal(take.power(rng), take.power(rng))
    assert not source.is_for_site
    assert open_source(None, tmp_path, stance=Stance(facing_deg=90)).is_for_site
    assert len(open_source(None, tmp_path, gestures=["all"]).takes) == 2
    with pytest.raises(UserError, match="no 'wave'"):
        open_source(None, tmp_path, gestures=["wave"])
    with pytest.raises(UserError, match="--widar-bvp"):
        open_source(tmp_path, None)


@pytest.mark.parametrize(("hold_out", "is_turned"), [("location=2", False), ("orientation", True)])
def test_profiles_are_turned_where_training_lacks_a_facing(tmp_path, hold_out, is_turned):
    for location, orientation in itertools.product((1, 2), range(1, 6)):
        name = f"20181109-VS/user1-1-{location}-{orientation}-1-L0.mat"
        save(tmp_path / name, velocity_spectrum_ro=profile(12, 8))
    take, rng = open_source(None, tmp_path, hold_out=hold_out).takes[0], np.random.default_rng(0)
    drawn_hz = np.array([HZ[take.power(rng).sum(1).argmax(1)] for _ in range(100)])
    assert (np.abs(drawn_hz - peaks_hz(take)).mean() > 8) == is_turned


def test_poses_cover_the_site_unless_the_user_narrows_them():
    layout, rng = grid_links(), np.random.default_rng(0)

    def extremes(stance):
        poses = Poses(layout, Projector(layout.links), stance)
        drawn = np.array([list(vars(poses.anywhere(rng)).values()) for _ in range(800)])
        return np.array([drawn.min(0), drawn.max(0)]) / (1, 1, 20)

    np.testing.assert_allclose(extremes(Stance()), [[0, 0, -9], [5, 4, 9]], atol=0.2)
    narrow = [[1.5, 2.5, 2.25], [2.5, 3.5, 6.75]]
    np.testing.assert_allclose(extremes(Stance((2, 3), 90)), narrow, atol=0.05)


def test_a_link_without_a_channel_cannot_be_projected_onto():
    with pytest.raises(UserError, match="hall needs tx_m, rx_m and channel"):
        Projector([Link(name="hall", tx_m=(0, 0), rx_m=(1, 0))])


def test_real_pushes_start_forwards(shared_data):
    pack = np.load(shared_data / "widar3-bvp" / "bvp.npz")
    starts = np.cumsum(pack["length"], dtype=int) - pack["length"]
    pushes = [
        b"20181130" in path and b"-1-" in path.rsplit(b"user")[-1][:5] for path in pack["path"]
    ]
    early = pack["frames"][starts[pushes][:, None] + np.arange(2, 5)].sum((0, 1)).ravel()
    x_m_s, y_m_s = early @ projection.room_velocities_m_s(facing_deg=90)
    assert np.degrees(np.arctan2(y_m_s, x_m_s)) == pytest.approx(90, abs=20)
