import numpy as np

from stirwave.csi.block import BLOCK_US, decode_block
from stirwave.csi.encode import encode
from stirwave.csi.records import stack_records
from stirwave.csi.shape import NO_SHAPE, Shape
from stirwave.features.rows import amplitude_rows, to_db


def rows_of(*packets):
    """Each packet is (time in ms, each stream's value, gain control in dB)."""
    records = [
        encode(np.multiply.outer([values], np.ones((3, 30))), 0, 0, agc_db=agc_db).tobytes()
        for _, values, agc_db in packets
    ]
    t_us = np.array([t_ms * 1000 for t_ms, *_ in packets])
    return amplitude_rows(decode_block(0, BLOCK_US, [[(t_us, stack_records(records))]]))


def test_a_row_follows_received_power_and_not_the_cards_scale():
    rows = rows_of((10, [20], 30), (90, [50], 36))
    np.testing.assert_allclose(np.diff(to_db(rows.amplitude[0]), axis=0), -6, atol=1e-3)
    assert rows.second_stream is None


def test_a_row_holds_only_its_commonest_shape():
    rows = rows_of((0, [10, 30], 30), (20, [90], 10), (40, [10, 30], 30))
    assert Shape.from_key(rows.shape[0, 0]).streams == 2
    assert rows.counts.tolist() == [[2, 0]]
    np.testing.assert_allclose(rows.second_stream[0, 0], 3 * rows.amplitude[0, 0], rtol=1e-5)


def test_a_row_without_a_packet_has_no_shape_and_no_level():
    rows = rows_of((100, [20], 30))
    assert rows.shape[0, 0] == NO_SHAPE
    assert np.isnan(to_db(rows.amplitude[0, 0])).all()
