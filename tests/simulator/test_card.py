import csiread
import numpy as np
import pytest

from stirwave.csi.decode import rss_mw, unpack
from stirwave.csi.records import stack_records
from stirwave.csi.shape import Shape, shape_keys
from stirwave.simulator import Radio, Scene, link_packets, single_link, write_take
from tests.simulator.measure import capture, mean_db


@pytest.mark.parametrize("streams", [1, 2, 3])
def test_an_independent_decoder_reads_the_logs(tmp_path, streams):
    scene = Scene(single_link(100), radio=Radio(streams=streams))
    (log,) = write_take(scene, tmp_path, 1)
    theirs = csiread.Intel(str(log), nrxnum=3, ntxnum=streams, if_report=False)
    theirs.read()
    ours = unpack(stack_records(next(link_packets(scene, 0, 1)).records()))
    np.testing.assert_array_equal(theirs.csi, ours.transpose(0, 3, 2, 1))


def test_phase_is_random_from_packet_to_packet_but_not_between_antennas():
    csi = capture(Scene(single_link()), 1)[2][:, 0]

    def steadiness(values):
        return abs(np.exp(1j * np.angle(values)).mean())

    assert steadiness(csi[:, 0, 10]) < 0.1
    assert steadiness(csi[:, 0, 0] / csi[:, 0, 29]) < 0.6
    assert steadiness(csi[:, 0, 10] / csi[:, 1, 10]) > 0.98


def test_quarter_turns_hit_three_packets_in_four():
    csi = capture(Scene(single_link(), radio=Radio(quarter_turns=True)), 1)[2][:, 0]
    between = (csi[:, 0] * csi[:, 1].conj()).sum(1)
    turns = np.angle(between[1:] / between[:-1]) / (np.pi / 2)
    assert np.abs(turns - np.rint(turns)).max() < 0.1
    assert np.mean(np.rint(turns) != 0) == pytest.approx(0.75, abs=0.05)


def test_gain_control_hides_a_power_step_from_the_values_but_not_from_the_rss():
    scene = Scene(single_link())
    scene.change(0.5, power_dbm=21)
    t_s, header, _ = capture(scene, 1)
    before, after = (
        np.abs(unpack(stack_records(piece.records()))).mean() for piece in link_packets(scene, 0, 1)
    )
    rss_db = 10 * np.log10(rss_mw(header))
    assert after == pytest.approx(before, rel=0.06)
    assert rss_db[t_s > 0.51].mean() - rss_db[t_s < 0.5].mean() == pytest.approx(6, abs=0.2)


def test_rows_come_strongest_first_so_a_walker_permutes_them():
    scene = Scene(single_link(100))
    scene.add_person().place((3.5, -1)).walk_to((3.5, 1))
    header = capture(scene, 3)[1]
    order = header["antenna_order"][:, None] >> np.array([0, 2, 4]) & 3
    assert (np.diff(np.take_along_axis(header["rssi_db"].astype(int), order, 1)) <= 0).all()
    assert len(set(header["antenna_order"])) > 1


def test_only_loss_in_the_host_shows_in_the_counter():
    on_air, in_host = (
        capture(Scene(single_link(), radio=Radio(**{kind: 0.5})), 1)[1]["counter"]
        for kind in ("loss", "host_loss")
    )
    assert 450 < len(on_air) < 550
    assert 450 < len(in_host) < 550
    assert set(np.diff(on_air)) == {1}
    assert np.diff(in_host).sum() > 980


def test_the_card_clock_drifts_and_wraps():
    t_s, header, _ = capture(Scene(single_link(0.5), seed=2), 4400)
    steps_us = np.diff(header["timestamp_us"].astype(np.int64))
    assert (steps_us < 0).sum() in (1, 2)
    assert 1e-6 < abs((steps_us % 2**32).sum() / 1e6 / (t_s[-1] - t_s[0]) - 1) < 21e-6


def test_changes_of_shape_width_and_channel_each_change_what_is_heard():
    scene = Scene(single_link(200))
    scene.change(1, streams=2)
    scene.change(2, width_mhz=40)
    scene.change(3, channel=11)
    scene.change(4, antennas=(0, 2))
    t_s, header, csi = capture(scene, 5)
    spans = [(t_s > second + 0.1) & (t_s < second + 1) for second in range(5)]
    assert [str(Shape.from_key(shape_keys(header[span])[0])) for span in spans] == [
        "1x3 ABC 20 MHz",
        "2x3 ABC 20 MHz",
        "2x3 ABC 40 MHz",
        "2x3 ABC 40 MHz",
        "2x2 AC 40 MHz",
    ]
    assert np.diff([mean_db(csi[span]) for span in spans[:4]], axis=0).std((1, 2)).min() > 0.4


def test_a_router_restart_is_a_silence_and_a_new_clock():
    scene = Scene(single_link(10))
    scene.restart_router(5, seconds=20)
    t_s, header, _ = capture(scene, 30)
    gap = np.diff(t_s).argmax()
    assert t_s[gap + 1] - t_s[gap] == pytest.approx(20, abs=0.3)
    assert header["timestamp_us"][gap + 1] == 30_000_000
