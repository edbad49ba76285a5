"""Opens Widar3.0's raw logs, `.mat` spectra or velocity profiles for the gesture trainer."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from stirwave.cli.console import progress
from stirwave.errors import UserError
from stirwave.features.doppler import FRAME_RATE_HZ, WINDOW_RATE_HZ
from stirwave.layout import Layout, Link
from stirwave.site.file import load_site
from stirwave.storage import splits, widar_facts
from stirwave.storage.datasets import LABELS_FILE, Row
from stirwave.storage.widar import Tree, scan_tree
from stirwave_models.gesture.source import Source, SpectrumTake, View, wanted_gestures
from stirwave_models.widar import matlab, projection
from stirwave_models.widar.poses import Poses, Stance
from stirwave_models.widar.profiles import ProfileStore

WIDAR_WINDOW = 251
SERIES_WINDOW = 125

log = logging.getLogger(__name__)


def open_source(
    dataset: Path | None,
    widar_bvp: Path | None,
    site: Path | None = None,
    gestures: Sequence[str] | None = None,
    stance: Stance | None = None,
    hold_out: str | None = None,
) -> Source:
    """`gestures` chooses among the labels. For profiles it is the usual six, unless `all`."""
    layout = load_site(site).layout if site else None
    if widar_bvp and not dataset:
        return open_profiles(widar_bvp, layout, gestures, stance or Stance(), hold_out)
    if widar_bvp or not dataset:
        raise UserError("give either a DATASET or --widar-bvp DIR")
    logs = scan_tree(dataset, ".dat")
    if logs.receivers:
        if other := next(dataset.rglob("*.mat"), None):
            log.info("Using the raw logs; for .mat files such as %s, name their folder", other)
        links = (layout or logs.layout()).links
        rows = _choose(dataset, logs, gestures)
        return Source(rows, links, "recorded", f"logs in {dataset.name}", unreadable=logs.skipped)
    spectra = scan_tree(dataset, ".mat")
    if not spectra.rows and not spectra.skipped:
        raise UserError(f"{dataset} has no {LABELS_FILE}, Widar3.0 logs or .mat files")
    return _open_spectra(dataset, spectra, layout, gestures)


def open_profiles(
    folder: Path,
    layout: Layout | None,
    gestures: Sequence[str] | None,
    stance: Stance,
    hold_out: str | None,
) -> Source:
    is_for_site = layout is not None or stance != Stance()
    layout = layout or Layout(links=widar_facts.LINKS)
    links = tuple(link for link in layout.links if link.is_placed) or layout.links
    if unplaced := [link.name for link in layout.links if link not in links]:
        log.warning("warning: leaving out %s, with no tx_m and rx_m", ", ".join(unplaced))
    projector = projection.Projector(links)
    tree = scan_tree(folder, ".mat")
    usual = set(widar_facts.USUAL_GESTURES) & {row.gesture for row in tree.rows}
    rows = _choose(folder, tree, gestures or sorted(usual))
    trained_on = [row.columns for row in splits.hold_out(rows, hold_out).train]
    poses, store, takes = Poses(layout, projector, stance, trained_on), ProfileStore(), []

    def power(
        index: int, row: Row, rng: np.random.Generator | None, in_bands: bool = False
    ) -> np.ndarray:
        if rng is None:
            pose = poses.for_test(row.columns, int(_fingerprint(row), 16))
        else:
            pose = poses.for_training(row.columns, rng)
        return projector.project(store.entries(index), pose, in_bands)

    with progress("Reading profiles", len(rows)) as advance:
        for row in rows:
            try:
                view = partial(power, store.add(row.path), row)
                bands = partial(view, in_bands=True)
                takes.append(_spectrum_take(row, projection.FRAME_RATE_HZ, view, bands))
            except UserError as error:
                tree.skipped.append(str(error))
            advance(1)
    _require_some(folder, takes, tree)
    rate_hz = min(link.rate_hz or WINDOW_RATE_HZ for link in links)
    description = "Widar3.0's velocity profiles (Zheng and others), projected onto the links"
    return Source(
        takes, links, "projected", description, rate_hz, WIDAR_WINDOW, tree.skipped, is_for_site
    )


def _open_spectra(
    folder: Path, tree: Tree, layout: Layout | None, gestures: Sequence[str] | None
) -> Source:
    found = []
    for row in _choose(folder, tree, gestures):
        try:
            name, shape = matlab.describe(row.path)
            if name == matlab.PROFILE:
                raise UserError(f"{row.path} is a velocity profile, for --widar-bvp")
            found.append((row, name, matlab.count_links(row.path, name, shape)))
        except UserError as error:
            tree.skipped.append(str(error))
    _require_some(folder, found, tree)
    count = Counter(links for _, _, links in found).most_common(1)[0][0]
    links: tuple[Link, ...] = layout.links if layout else tree.links(count)
    if len(links) != count:
        raise UserError(f"the files in {folder} have {count} links, and the site has {len(links)}")
    window = WIDAR_WINDOW if any(name == matlab.SPECTRUM for _, name, _ in found) else SERIES_WINDOW

    def power(path: Path, name: str, _: np.random.Generator | None) -> np.ndarray:
        return matlab.read_power(path, name, window)

    takes = []
    for row, name, own_count in found:
        if own_count == count:
            takes.append(_spectrum_take(row, FRAME_RATE_HZ, partial(power, row.path, name)))
        else:
            tree.skipped.append(f"{row.path} has {own_count} links, and most have {count}")
    description = f".mat files in {folder.name}"
    return Source(takes, links, "imported", description, WINDOW_RATE_HZ, window, tree.skipped)


def _choose(folder: Path, tree: Tree, gestures: Sequence[str] | None) -> list[Row]:
    _require_some(folder, tree.rows, tree)
    wanted = wanted_gestures(folder, tree.rows, gestures)
    present = {row.gesture or "" for row in tree.rows}
    rows = [row for row in tree.rows if row.gesture in wanted]
    if others := sorted(present - wanted):
        left = len(tree.rows) - len(rows)
        log.info("Leaving out %d takes of %s; see --gestures", left, ", ".join(others))
    return rows


def _require_some(folder: Path, takes: Sequence[object], tree: Tree) -> None:
    if not takes and not tree.skipped:
        raise UserError(f"{folder} holds no .mat files")
    if not takes:
        raise UserError(f"none of the {len(tree.skipped)} files can be used: {tree.skipped[0]}")


def _spectrum_take(
    row: Row, frame_rate_hz: float, power: View, bands: View | None = None
) -> SpectrumTake:
    return SpectrumTake(
        row.columns["gesture"], row.columns, _fingerprint(row), frame_rate_hz, power, bands
    )


def _fingerprint(row: Row) -> str:
    return hashlib.sha256(os.fsencode(row.columns["date"] + row.path.name)).hexdigest()[:12]
