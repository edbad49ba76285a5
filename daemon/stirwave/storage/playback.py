"""Plays a take's logs, side by side, into the pipeline or just its aligner."""

import logging
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from stirwave.csi.align import Aligner, Batch, SegmentEnd
from stirwave.csi.block import Block
from stirwave.csi.clock import US_PER_S
from stirwave.csi.records import stack_records
from stirwave.errors import UserError
from stirwave.layout import Layout
from stirwave.storage.logs import has_dead_clock, has_host_times, read_batches
from stirwave.storage.takes import Take

if TYPE_CHECKING:
    from stirwave.events import Event
    from stirwave.sensing.pipeline import Pipeline

# Gestures on several links bear about this much between the links' clocks.
SPAN_TOLERANCE_S = 0.25
_SPAN_TOLERANCE_PACKETS = 5

type OnBytes = Callable[[int], None]

log = logging.getLogger(__name__)


def feed_take(
    take: Take, layout: Layout, aligner: Aligner, on_bytes: OnBytes | None = None
) -> Iterator[int]:
    """Adds batches to `aligner`, and yields each time up to which it has all the links' records.

    The link that is furthest behind is read next, so memory does not grow with the logs.
    """
    names = take.names_for(layout)
    timed = [name for name, path in take.logs.items() if has_host_times(path)]
    if timed and not take.has_host_times:
        log.warning("%s: only %s has host times, so they are not used", take.path, ", ".join(timed))
    if len(names) < min(len(take.logs), len(layout.links)):
        unused = ", ".join(name for name in take.logs if name not in names.values())
        log.warning("%s: no link is named like %s, which is left out", take.path, unused)
    readers = {
        index: _link_batches(take, names[link.name], index, link.rate_hz)
        for index, link in enumerate(layout.links)
        if link.name in names
    }
    latest_us: dict[int, int] = {}
    first_us: dict[int, int] = {}
    complete_us = None
    while readers:
        link = min(readers, key=lambda index: (index in latest_us, latest_us.get(index, 0)))
        if link in latest_us and latest_us[link] != complete_us:
            complete_us = latest_us[link]
            yield complete_us
        if batch := next(readers[link], None):
            aligner.add(batch)
            latest_us[link] = aligner.latest_us(link) or 0
            if batch.host_us is not None:
                first_us.setdefault(link, int(batch.host_us[0]) + batch.offset_us)
            if on_bytes:
                on_bytes(len(batch.records) * len(batch.records[0]))
        else:
            del readers[link]
    if first_us and (late_us := max(first_us.values()) - min(latest_us.values())) > 0:
        log.warning(
            "%s: by their host times, one log starts %.1f s after another ends. If the hosts'"
            " clocks differed, correct them with --offset LINK=SECONDS",
            *(take.path, late_us / US_PER_S),
        )
    elif not (first_us or take.offsets_s):
        _check_spans(take, layout, aligner, latest_us)


def take_blocks(
    take: Take, layout: Layout | None = None, on_bytes: OnBytes | None = None
) -> Iterator[Block | SegmentEnd]:
    """The blocks that the pipeline would sense, for computing features alone."""
    layout = layout or take.layout()
    aligner = Aligner(layout.links)
    for complete_us in feed_take(take, layout, aligner, on_bytes):
        yield from aligner.advance(complete_us)
    yield from aligner.finish()


def replay_take(take: Take, pipeline: Pipeline, on_bytes: OnBytes | None = None) -> Iterator[Event]:
    from stirwave.sensing.inputs import Tick

    for complete_us in feed_take(take, pipeline.layout, pipeline.aligner, on_bytes):
        yield from pipeline.apply(Tick(complete_us))
    yield from pipeline.finish()


def _link_batches(take: Take, name: str, link: int, rate_hz: float | None) -> Iterator[Batch]:
    path, with_times = take.logs[name], take.has_host_times
    if not path.stat().st_size:
        return
    offset_us = round(take.offsets_s.get(name, 0) * US_PER_S)
    for number, (records, host_us) in enumerate(read_batches(path, with_times)):
        if not (number or with_times or rate_hz) and has_dead_clock(stack_records(records)):
            raise UserError(f"the card's clock is dead in {path}; give its packet rate with --rate")
        yield Batch(link, records, host_us, offset_us)


def _check_spans(take: Take, layout: Layout, aligner: Aligner, spans_us: dict[int, int]) -> None:
    if len(spans_us) < 2:
        return
    shortest, *_, longest = sorted(spans_us, key=lambda link: spans_us[link])
    short_s, long_s = spans_us[shortest] / US_PER_S, spans_us[longest] / US_PER_S
    interval_s = short_s / aligner.counts[shortest].received
    if long_s - short_s > max(SPAN_TOLERANCE_S, _SPAN_TOLERANCE_PACKETS * interval_s):
        log.warning(
            "%s: %s spans %.2f s and %s %.2f s. Logs without host times are taken to start"
            " together; if these did not, gestures and location are wrong until you say how late"
            " each one started, with --offset LINK=SECONDS",
            *(take.path, layout.links[shortest].name, short_s, layout.links[longest].name, long_s),
        )
