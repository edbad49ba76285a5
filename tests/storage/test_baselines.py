import json

import numpy as np
import pytest

from stirwave.errors import UserError
from stirwave.features.rows import to_db
from stirwave.layout import Layout, Link
from stirwave.sensing.baseline import Ambient, Baseline
from stirwave.simulator import Fan, Radio, Scene, single_link, write_take
from stirwave.storage.baselines import (
    baseline_from_bytes,
    baseline_to_bytes,
    load_baseline,
    save_baseline,
)
from stirwave.storage.given_baselines import baseline_from_take, open_baseline
from stirwave.storage.takes import open_take

BASELINE = Baseline(
    (Ambient("hall", 29, np.linspace(0, 0.01, 90, dtype="f4"), np.full(90, 7 - 128j, "c8")),),
    {("hall", 1): np.eye(2, 90, dtype="f4")},
)


def test_the_file_keeps_every_bit(tmp_path):
    save_baseline(tmp_path / "saved", BASELINE)
    loaded = load_baseline(tmp_path / "saved")
    np.testing.assert_equal(vars(loaded.ambients[0]), vars(BASELINE.ambients[0]))
    np.testing.assert_equal(loaded.machines, BASELINE.machines)
    assert loaded.ambients[0].csi.dtype == np.complex64


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"\xff\0" * 50,
        lambda data: b"[" * 100_000,
        lambda data: data[:-20],
        lambda data: data.replace(b'"shape":29', b'"shape":128'),
        lambda data: data.replace(b'"amplitude":[0.0', b'"amplitude":[NaN'),
        lambda data: data.replace(b'"amplitude":[0.0', b'"amplitude":[-1'),
        lambda data: data.replace(b'"amplitude":[0.0,', b'"amplitude":['),
        lambda data: data.replace(b"[[1.0", b"[[0.5"),
    ],
)
def test_damage_is_refused(damage):
    with pytest.raises(UserError, match="damaged"):
        baseline_from_bytes(damage(baseline_to_bytes(BASELINE)))


def test_a_newer_version_is_refused_as_such():
    with pytest.raises(UserError, match="newer"):
        baseline_from_bytes(json.dumps({"version": 2, "other": 1}).encode())


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match="absent"):
        load_baseline(tmp_path / "absent")


def from_scene(scene, folder, seconds):
    write_take(scene, folder, seconds)
    return baseline_from_take(open_take(folder), scene.layout)


def test_a_take_gives_one_ambient_for_each_shape(tmp_path):
    scene = Scene(single_link(12.5))
    scene.change(4, streams=2)
    ambients = from_scene(scene, tmp_path / "take", 7.4).ambients
    assert len({ambient.shape for ambient in ambients}) == 2
    assert all(ambient.amplitude.all() and ambient.csi.any() for ambient in ambients)


def test_somebody_still_leaving_is_left_out_of_a_take(tmp_path):
    scene = Scene(single_link(12.5))
    (empty,) = from_scene(scene, tmp_path / "empty", 20).ambients
    scene.add_person().place((2, 0)).stand(2).leave()
    baseline = from_scene(scene, tmp_path / "leaving", 20)
    assert np.std(to_db(baseline.ambients[0].amplitude) - to_db(empty.amplitude)) < 0.15
    assert not baseline.machines


def test_a_fan_in_a_take_is_kept_as_a_machine(tmp_path):
    scene = Scene(single_link(12.5), radio=Radio(streams=2))
    scene.add(Fan((2, 1), strength_m=0.4))
    assert from_scene(scene, tmp_path / "take", 20).machines


def test_a_saved_baseline_takes_the_names_of_the_links_or_is_refused(tmp_path):
    save_baseline(tmp_path / "saved", BASELINE)
    opened = open_baseline(tmp_path / "saved", Layout(links=[Link(name="monday")]))
    assert (opened.ambients[0].link, list(opened.machines)) == ("monday", [("monday", 1)])
    with pytest.raises(UserError, match="of hall, but the links are a, b"):
        open_baseline(tmp_path / "saved", Layout(links=[Link(name="a"), Link(name="b")]))
