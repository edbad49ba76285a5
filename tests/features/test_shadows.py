import numpy as np
import pytest

from stirwave.features.shadows import amplitude_features, change, coverage
from stirwave.layout import Grid, Link
from stirwave.simulator import grid_links


def test_each_cell_of_the_published_room_cuts_its_row_and_its_column():
    layout = grid_links()
    chances = coverage(layout.links, layout.grid)
    for cell in range(20):
        assert np.flatnonzero(chances[cell] > 0.9).tolist() == [cell % 5, 5 + cell // 5]
    assert np.sort(chances)[:, -3].max() < 0.01
    assert coverage(layout.links, layout.grid, walking=True).max() == pytest.approx(0.56, abs=0.03)


def test_a_link_covers_what_lies_between_its_ends_wherever_the_grid_starts():
    grid = Grid(columns=3, rows=3, origin_m=(10, -5))
    links = [Link(name="diagonal", tx_m=(10, -5), rx_m=(12, -3, 1.2)), Link(name="unplaced")]
    assert np.argwhere(coverage(links, grid) > 0.5).tolist() == [[0, 0], [4, 0]]


def test_a_new_pattern_at_the_same_power_is_a_change_and_the_gain_does_not_matter():
    ambient = np.linspace(0.2, 1, 90)[None]
    assert change(ambient[:, ::-1], ambient) > 0.3
    assert change(ambient, ambient) < 1e-6
    np.testing.assert_allclose(
        amplitude_features(ambient[:, ::-1], ambient),
        amplitude_features(1e-3 * ambient[:, ::-1], 1e-3 * ambient),
        atol=1e-4,
    )
