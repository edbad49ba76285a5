"""What `inspect` says of a log, a model and a dataset, as fields and as text."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stirwave.errors import UserError
from stirwave.storage.log_summary import GAP_S, summarise_log
from stirwave.storage.text import natural_order

type Description = tuple[dict[str, Any], dict[str, str]]

_MOST_VALUES_SHOWN = 24


def describe_log(path: Path) -> Description:
    log = summarise_log(path)
    text = {"records": f"{log.records} with CSI"}
    if log.other_records:
        text["records"] += f"; others: {_counts(log.other_records)}"
    text["shapes"] = _counts(log.shapes)
    if log.records < 2:
        text["time"] = "too few records to tell"
    elif log.duration_s is None:
        text["time"] = "unknown: the card's clock does not run, so a replay needs --rate"
    else:
        source = "host times" if log.host_times else "the card's clock"
        text["time"] = f"{log.duration_s:.2f} s at {log.rate_hz or 0:g} packets/s, by {source}"
        text["gaps"] = f"{log.gaps} over {GAP_S} s; the longest is {log.longest_gap_s:.3f} s"
    if log.clock_steps:
        text["clock steps"] = str(log.clock_steps)
    lost = log.lost_in_host
    text["lost in host"] = "unknown: the counter does not run" if lost is None else str(lost)
    text["signal"] = "none" if log.rss_dbm is None else f"{log.rss_dbm} dBm"
    damage = []
    if log.damaged_bytes:
        damage.append(
            f"{log.damaged_bytes} bytes skipped in {log.damaged_places} places,"
            f" from offset {log.first_damage_offset}"
        )
    if log.cut_off_bytes:
        damage.append(f"the last record is cut off after {log.cut_off_bytes} bytes")
    text["damage"] = "; ".join(damage) or "none"
    return {"kind": "log", **asdict(log)}, text


def describe_model(path: Path) -> Description:
    from stirwave.storage.models import load_model

    model = load_model(path)
    info = model.info
    text = {
        "model": f"{info.task}, {info.arch}, {len(model.content) / 1e6:.2f} MB",
        "labels": ", ".join(info.labels),
        "links": ", ".join(link.name for link in info.links),
        "grid": str(info.grid or ""),
        "rate": f"{info.rate_hz:g} packets/s" if info.rate_hz else "",
        "features": ", ".join(f"{name}={value}" for name, value in info.features.items()),
        "trained on": f"{info.data.origin} data: {info.data.description}".rstrip(": "),
        "held out": info.data.hold_out or "",
        "scores": ", ".join(f"{name} {value:.3g}" for name, value in info.scores.items()),
    }
    fields = info.model_dump(mode="json", exclude={"data": {"seen_takes"}})
    return {"kind": "model", "path": path, **fields}, text


def describe_dataset(path: Path) -> Description:
    from stirwave.storage.datasets import open_dataset

    dataset = open_dataset(path)
    links: Counter[str] = Counter()
    unreadable = []
    for row in dataset:
        try:
            links.update(row.open().logs.keys())
        except UserError as error:
            unreadable.append(str(error))
    columns = {
        name: Counter(row.columns[name] for row in dataset)
        for name in dataset.rows[0].columns
        if name not in ("take", "baseline", "cells")
    }
    if any(row.cells is not None for row in dataset):
        located = [row.cells for row in dataset if row.cells is not None]
        columns["cells"] = Counter(str(cell) for cells in located for cell in cells)
        columns["people"] = Counter(str(len(cells)) for cells in located)
    tallies = {
        name: {value: counts[value] for value in sorted(counts, key=natural_order)}
        for name, counts in columns.items()
    }
    layout = dataset.layout
    is_single_link = links.total() == len(dataset) - len(unreadable)
    text = {
        "dataset": f"{len(dataset)} takes of " + ("one link" if is_single_link else _counts(links)),
        "grid": str(layout.grid if layout and layout.grid else ""),
        **{name: _counts(counts) for name, counts in tallies.items()},
        "unreadable": "; ".join(unreadable),
    }
    fields = {"takes": len(dataset), "columns": tallies, "layout": layout, "unreadable": unreadable}
    return {"kind": "dataset", "path": path, **fields}, text


def _counts(counts: dict[str, int]) -> str:
    if len(counts) > _MOST_VALUES_SHOWN:
        return f"{len(counts)} different values"
    return ", ".join(f"{value or '(empty)'} ({count})" for value, count in counts.items())
