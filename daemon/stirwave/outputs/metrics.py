"""The board as Prometheus metrics. What is unknown has no sample, so it never reads as zero."""

from collections.abc import Iterable, Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from stirwave.events import (
    BaselineEvent,
    LinkEvent,
    LocationEvent,
    ModelEvent,
    Occupancy,
    ZoneEvent,
)
from stirwave.outputs.state import Board

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

type Row = tuple[*tuple[str, ...], float | None]  # label values, then the sample


def render_metrics(board: Board, clients: dict[str, int], dropped_events: int) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_SiteCollector(board, clients, dropped_events))
    return generate_latest(registry)


class _SiteCollector(Collector):
    def __init__(self, board: Board, clients: dict[str, int], dropped_events: int) -> None:
        self._board = board
        self._clients = clients
        self._dropped_events = dropped_events

    def collect(self) -> Iterator[Metric]:
        yield from self._room()
        yield from self._links()
        yield self._family("stalled", "1 if the daemon's loop has stopped", self._board.stalled)
        yield self._family("clients", "Open connections", self._clients.items(), "output")
        yield self._family(
            "dropped_events_total", "Events that the outputs fell behind on", self._dropped_events
        )

    def _room(self) -> Iterator[Metric]:
        board, family = self._board, self._family
        presence, location = board.presence, board.one(LocationEvent)
        is_known = presence.state != "unknown"
        states = [(state, state == presence.state) for state in get_args(Occupancy)]
        zones = [(z.zone, z.count) for z in board.all(ZoneEvent) if z.state != "unknown"]
        baseline = [(event.state, event.progress) for event in board.all(BaselineEvent)]
        models = [(m.model, m.task, m.state == "running") for m in board.all(ModelEvent)]
        yield family("presence", "1 for the room's state", states, "state")
        yield family("motion", "1 while somebody moves", presence.motion if is_known else None)
        yield family("people", "People located", location.count if location else None)
        yield family("zone_people", "People in a zone", zones, "zone")
        yield family("gestures_total", "Gestures seen", board.gesture_counts().items(), "label")
        yield family("baseline_progress_ratio", "The baseline's progress", baseline, "state")
        yield family("model_running", "0 while a model is suspended", models, "model", "task")

    def _links(self) -> Iterator[Metric]:
        board, family = self._board, self._family
        events = {event.link: event.state for event in board.all(LinkEvent)}
        states = [
            (link, state, state == events.get(link, "silent"))
            for link in board.site.layout.link_names
            for state in ("ok", "degraded", "silent")
        ]
        yield family("link_state", "1 for a link's state", states, "link", "state")

        links = board.status.links if board.status else ()
        rates = [(link.name, link.rate_hz) for link in links]
        signals = [(link.name, link.signal_dbm) for link in links]
        errors = [(link.name, link.clock_error_ms and link.clock_error_ms / 1e3) for link in links]
        losses = [
            (link.name, place, getattr(link, f"loss_{place}"))
            for link in links
            for place in ("on_air", "in_host", "in_transit")
        ]
        fates = [
            (link.name, fate, count)
            for link in links
            for fate, count in link.counts
            if fate not in ("read", "waiting")  # one is the sum, and the other falls
        ]
        yield family("link_rate_hertz", "Packets a second", rates, "link")
        yield family("link_signal_dbm", "Received signal strength", signals, "link")
        yield family("link_clock_error_seconds", "Alignment error", errors, "link")
        yield family("link_loss_ratio", "Recent loss", losses, "link", "place")
        yield family("records_total", "Records by what became of them", fates, "link", "fate")

    def _family(
        self, name: str, meaning: str, rows: Iterable[Row] | float | None, *labels: str
    ) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"stirwave_{name}", meaning, labels=["site", *labels])
        for *values, sample in rows if isinstance(rows, Iterable) else [(rows,)]:
            if sample is not None:
                family.add_metric([self._board.site.name, *values], float(sample))
        return family
