import itertools

import csiread
import numpy as np
import pytest
from scipy.io import loadmat

from stirwave import read_log
from stirwave.csi.decode import unpack
from stirwave.csi.encode import encode
from stirwave.csi.records import headers, stack_records
from stirwave.csi.shape import Shape, shape_keys
from tests.logs import make_records, random_csi, write_log

SHAPES = list(itertools.product((1, 2, 3), repeat=2))


def assert_equals_csiread(path):
    reference = csiread.Intel(str(path), nrxnum=3, ntxnum=3, if_report=False)
    reference.read()
    raw, scaled = read_log(path, scaled=False), read_log(path)
    streams, count = raw.csi.shape[3], len(raw.t)
    # csiread may count a last record that is cut off.
    assert reference.count - count in (0, 1)
    np.testing.assert_array_equal(raw.csi, reference.csi[:count, ..., :streams])
    np.testing.assert_array_equal(raw.header["timestamp_us"], reference.timestamp_low[:count])
    wanted = reference.get_scaled_csi()[:count, ..., :streams]
    assert (abs(scaled.csi - wanted) <= 1e-6 * abs(wanted)).all()


@pytest.mark.parametrize(("streams", "antennas"), SHAPES)
def test_raw_rows_go_to_their_antennas(streams, antennas):
    orders = np.array(list(itertools.permutations(range(3))))
    csi = random_csi(len(orders), streams, antennas)
    rows = stack_records([row.tobytes() for row in encode(csi, 0, 0, antenna_order=orders)])
    expected = np.zeros((len(orders), streams, 3, 30), complex)
    for packet, order in enumerate(orders):
        expected[packet][:, order[:antennas]] = csi[packet]
    np.testing.assert_array_equal(unpack(rows), expected)
    shapes = [Shape.from_key(key) for key in shape_keys(headers(rows))]
    assert shapes == [Shape(streams, tuple(sorted(o[:antennas])), 20, True) for o in orders]


def test_a_log_of_every_shape_equals_an_independent_decoder(tmp_path):
    groups = [
        make_records(
            400,
            start_us=2**31,
            streams=streams,
            antennas=antennas,
            antenna_order=(2, 0, 1),
            rssi_db=(30, 0 if antennas < 3 else 25, 41),
            noise_dbm=-127 if streams == 2 else -85,
        )
        for streams, antennas in SHAPES
    ]
    mixed = [record for turn in zip(*groups, strict=True) for record in turn]
    assert_equals_csiread(write_log(tmp_path / "mixed.dat", groups[0] * 8 + mixed))


@pytest.mark.parametrize("order", [(1, 1, 1), (0, 3, 1)])
def test_an_invalid_permutation_keeps_raw_order_and_is_flagged(order):
    rows = stack_records(make_records(2, antenna_order=order))
    np.testing.assert_array_equal(unpack(rows), random_csi(2))
    assert not Shape.from_key(shape_keys(headers(rows))[0]).ordered


def test_zero_power_and_zero_rssi_scale_to_zero(tmp_path):
    silent = encode(np.zeros((1, 1, 3, 30)), 1, 1).tobytes()
    log = read_log(write_log(tmp_path / "log", [silent, *make_records(1, rssi_db=(0, 0, 0))]))
    assert log.csi.shape == (2, 30, 3, 1)
    assert not log.csi.any()


def test_real_logs_equal_csiread(shared_data):
    paths = sorted(shared_data.glob("*/**/*.dat"))
    many = [path for path in paths if {"gestures", "raytraced-lab"} & set(path.parts)]
    chosen = sorted(set(paths) - set(many)) + many[::50]
    assert len(chosen) > 80
    for path in chosen:
        assert_equals_csiread(path)


@pytest.mark.parametrize(
    ("log", "reference"),
    [
        ("csikit/example.dat", "csikit/example.mat"),
        ("csitool-supplementary/log.all_csi.6.7.6", "csikit/log.all_csi.6.7.6.mat"),
    ],
)
def test_real_logs_equal_matlab(shared_data, log, reference):
    path = shared_data / "format" / log
    variables = loadmat(shared_data / "format" / reference)
    raw, scaled = read_log(path, scaled=False).csi, read_log(path).csi
    assert len(raw) == len(variables["csi"])
    for packet, (entry,) in enumerate(variables["csi"]):
        wanted = entry["csi"].item()
        streams = len(wanted)
        np.testing.assert_array_equal(raw[packet].T[:streams], wanted)
        np.testing.assert_allclose(
            scaled[packet].T[:streams], variables["csi_scaled"][packet, 0], rtol=1e-6
        )
        assert not raw[packet].T[streams:].any()
