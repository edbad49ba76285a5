"""What is in a log, found in one pass and bounded memory."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stirwave.csi.clock import US_PER_S, LinkClock
from stirwave.csi.decode import rss_mw
from stirwave.csi.records import headers, stack_records
from stirwave.csi.shape import Shape, shape_keys
from stirwave.storage.logs import has_host_times, read_batches
from stirwave_collector.framing import Framer

GAP_S = 0.5


@dataclass(frozen=True)
class LogSummary:
    path: Path
    records: int
    shapes: dict[str, int]
    other_records: dict[str, int]  # by code
    host_times: bool
    start: float | None  # stream time; this and the next are None where the clock is dead
    duration_s: float | None
    rate_hz: float | None
    gaps: int  # pauses of over GAP_S
    longest_gap_s: float
    clock_steps: int
    lost_in_host: int | None  # None where the driver's counter is dead
    rss_dbm: float | None
    damaged_bytes: int
    damaged_places: int
    first_damage_offset: int | None
    cut_off_bytes: int


def summarise_log(path: Path) -> LogSummary:
    framer, clock, with_times = Framer(), LinkClock(), has_host_times(path)
    shapes: Counter[str] = Counter()
    previous = np.zeros((0, 3), np.int64)
    start_us = None
    gaps = longest_us = clock_steps = lost = 0
    clock_runs = counter_runs = False
    power_mw = 0.0
    for records, host_us in read_batches(path, with_times, framer):
        header = headers(stack_records(records))
        t_us, breaks_us = clock.times(header["timestamp_us"], host_us)
        start_us = int(t_us[0]) if start_us is None else start_us
        clock_steps += len(breaks_us)
        power_mw += rss_mw(header).sum()
        for key, count in zip(*np.unique(shape_keys(header), return_counts=True), strict=True):
            shapes[str(Shape.from_key(key))] += int(count)

        columns = np.stack([t_us, header["timestamp_us"], header["counter"]], 1)
        intervals_us, stamp_steps, count_steps = np.diff(np.vstack([previous, columns]), axis=0).T
        previous = columns[-1:]
        gaps += int(np.count_nonzero(intervals_us > GAP_S * US_PER_S))
        longest_us = max(longest_us, intervals_us.max(initial=0))
        clock_runs |= bool(stamp_steps.any())
        counter_runs |= bool(count_steps.any())
        # A step back is a driver reload, or the next of two joined logs.
        lost += (count_steps.astype(np.int16).clip(1) - 1).sum()

    total = shapes.total()
    is_timed = start_us is not None and (with_times or clock_runs)
    duration_s = ((clock.latest_us or 0) - (start_us or 0)) / US_PER_S
    return LogSummary(
        path=path,
        records=total,
        shapes=dict(shapes.most_common()),
        other_records={f"0x{code:02X}": count for code, count in framer.other_records.items()},
        host_times=with_times,
        start=(start_us or 0) / US_PER_S if is_timed else None,
        duration_s=duration_s if is_timed else None,
        rate_hz=round((total - 1) / duration_s, 2) if is_timed and duration_s else None,
        gaps=gaps,
        longest_gap_s=float(longest_us / US_PER_S) if is_timed else 0.0,
        clock_steps=clock_steps,
        lost_in_host=int(lost) if counter_runs else None,
        rss_dbm=round(float(10 * np.log10(power_mw / total)), 1) if power_mw else None,
        damaged_bytes=framer.damaged_bytes,
        damaged_places=framer.damaged_places,
        first_damage_offset=framer.first_damage_offset,
        cut_off_bytes=framer.cut_off_bytes,
    )
