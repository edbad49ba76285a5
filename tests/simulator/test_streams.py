import itertools
import tracemalloc

import numpy as np

from stirwave.csi.align import Batch
from stirwave.csi.block import Block
from stirwave.simulator import Scene, blocks, demo_scene, grid_links, inputs, single_link


def heard(scene, seconds, tick_s=0.16):
    records, now_us = [[] for _ in scene.layout.links], 0
    for item in inputs(scene, seconds, tick_s):
        if isinstance(item, Batch):
            assert now_us <= item.host_us[0] <= item.host_us[-1] < now_us + tick_s * 1e6
            records[item.link] += item.records
        else:
            now_us = item.now_us
    return records


def test_the_seed_fixes_the_records_whatever_the_ticks():
    layout = grid_links(rate_hz=20)
    records = heard(demo_scene(layout, seed=1), 12)
    assert records == heard(demo_scene(layout, seed=1), 12, tick_s=5)
    assert records != heard(demo_scene(layout, seed=2), 12)


def test_a_silence_touches_only_its_links():
    scene = Scene(grid_links(rate_hz=100))
    scene.silence(1, 3, links=[4])
    counts = sum(block.counts for block in blocks(scene, 4) if isinstance(block, Block))
    assert 190 < counts[4] <= 200
    assert np.delete(counts, 4).min() > 390


def test_an_endless_stream_holds_no_more_memory_as_it_goes():
    stream = inputs(demo_scene(single_link()), tick_s=1)
    assert len(list(itertools.islice(stream, 24))) == 24
    tracemalloc.start()
    try:
        for _ in itertools.islice(stream, 60):
            pass
        held_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held_bytes < 2e6  # the 30 s of records are 7.5 MB
