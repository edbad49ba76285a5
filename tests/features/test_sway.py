import numpy as np
import pytest

from stirwave.csi.block import Block
from stirwave.features.shadows import size
from stirwave.features.sway import SwayStream, aligned, delayed
from stirwave.simulator import Radio, Scene, blocks, single_link


def sway_of(radio=None, people=0):
    scene, stream = Scene(single_link(25), radio=radio), SwayStream([0], 90)
    if people:
        scene.add_person().place((2, 0.6)).sway(8, 0.03)
    for block in blocks(scene, 7.3):
        if isinstance(block, Block):
            stream.step(block)
    return stream.latest()


def test_alignment_takes_out_a_packets_phase_and_delay():
    channel = np.random.default_rng(0).normal(size=(90, 2)) @ [1, 1j]
    packets = delayed(np.stack([channel * 1j, -channel]), np.array([40.0, -130.0]))
    restored, delays_ns = aligned(packets, channel)
    np.testing.assert_allclose(delays_ns, [40, -130], atol=0.01)
    np.testing.assert_allclose(restored, [channel, channel], atol=1e-3)


def test_sway_stands_out_from_the_cards_random_phases():
    empty, occupied = sway_of(), sway_of(people=1)
    assert empty.steady.all() and size(empty.channel) > 0.99
    assert size(size(occupied.modes)) > 3 * size(size(empty.modes))


@pytest.mark.parametrize(
    "radio",
    [Radio(quarter_turns=True), Radio(antennas=(0, 2)), Radio(width_mhz=40), Radio(loss=0.99)],
)
def test_links_that_cannot_give_bearings_are_not_steady(radio):
    assert not sway_of(radio).steady.any()
