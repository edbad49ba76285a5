"""Puts the status together: each link's figures, and a verdict with a remedy."""

import math
from collections import deque
from dataclasses import dataclass

from stirwave.csi.clock import US_PER_S
from stirwave.csi.shape import Shape
from stirwave.ingest.host import Host
from stirwave.ingest.intake import Intake
from stirwave.ingest.status import CollectorStatus, LinkStatus, RecordCounts
from stirwave.layout import Link
from stirwave.sensing.health import LOSSY, ZERO_RECORDS
from stirwave.sensing.pipeline import Pipeline

_WINDOW_REPORTS = 6
_DOCTOR = "run `stirwave-collector doctor` on {host}"
_LOSS_REMEDIES = (
    "lost on the air: check the sender's rate and rate_hz, the antennas, and other traffic",
    "lost in the host: {host} is too busy to read its card",
    "lost or late in transit: check the network between {host} and the daemon",
)


@dataclass(frozen=True)
class _Tally:
    counts: RecordCounts
    unheard: int


class Reporter:
    """Call `links` once a second: shares of loss are taken over the last few calls."""

    def __init__(self, pipeline: Pipeline, intake: Intake) -> None:
        self._pipeline = pipeline
        self._intake = intake
        start = _Tally(RecordCounts(), 0)
        self._tallies = [deque([start], _WINDOW_REPORTS) for _ in pipeline.layout.links]

    def links(self, now_us: int) -> tuple[LinkStatus, ...]:
        links = enumerate(self._pipeline.layout.links)
        return tuple(self._link(index, link, now_us) for index, link in links)

    def collectors(self, now_us: int) -> tuple[CollectorStatus, ...]:
        return tuple(_collector(host, now_us) for host in self._intake.hosts.values())

    def _link(self, index: int, link: Link, now_us: int) -> LinkStatus:
        health, ledger = self._pipeline.health, self._intake.ledgers[index]
        host = self._intake.hosts[link.collector_name.lower()]
        counts = ledger.counts(self._pipeline.counts[index], host.held(index), host.lost_in_host)
        self._tallies[index].append(_Tally(counts, ledger.unheard))
        state, reason = health.states[index] or ("silent", "no records yet")
        if state == "silent":
            reason, remedy = self._explain_silence(index, link, host, reason, now_us)
            return LinkStatus(
                name=link.name,
                collector=host.name,
                state=state,
                reason=reason,
                remedy=remedy.format(host=host.name),
                loss=1,
                counts=counts,
            )

        losses = self._losses(index, len(host.links))
        remedy = "correct the site file, or set the card up again on {host}" if reason else ""
        if reason == LOSSY:
            remedy = _LOSS_REMEDIES[losses.index(max(losses))]
        by_counter = index in self._intake.alignment.errors_us
        offset = host.run.offset if host.run else None
        error_us = self._intake.alignment.errors_us.get(index, offset.error_us if offset else None)
        is_heard = health.rss_mw[index] > 0
        return LinkStatus(
            name=link.name,
            collector=host.name,
            state=state,
            reason=reason,
            remedy=remedy.format(host=host.name),
            rate_hz=round(float(health.rate_hz[index]), 1),
            loss=round(min(1, sum(losses)), 4),
            loss_on_air=round(losses[0], 4),
            loss_in_host=round(losses[1], 4),
            loss_in_transit=round(losses[2], 4),
            signal_dbm=round(10 * math.log10(health.rss_mw[index]), 1) if is_heard else None,
            shape=str(Shape.from_key(health.shape[index])) if is_heard else None,
            clock_error_ms=None if error_us is None else error_us / 1000,
            clock_source="counter" if by_counter else "round trip" if offset else None,
            counts=counts,
        )

    def _losses(self, index: int, links_of_host: int) -> tuple[float, float, float]:
        """Shares of what was sent: lost on the air, in the host, and after that."""
        old, new = self._tallies[index][0], self._tallies[index][-1]
        sensed = new.counts.sensed - old.counts.sensed
        later = new.counts.late + new.counts.dropped - old.counts.late - old.counts.dropped
        # The driver has one counter for all its senders.
        in_host = max(0, new.counts.lost_in_host - old.counts.lost_in_host) / links_of_host
        heard = max(1, sensed + later + in_host)
        if self._intake.ledgers[index].is_counted:
            on_air = max(0, new.unheard - old.unheard - in_host)
            air_share = on_air / (heard + on_air)
        else:
            kept = 1 - float(self._pipeline.health.loss[index])
            air_share = max(0.0, 1 - kept * heard / max(1, sensed))
        return air_share, (1 - air_share) * in_host / heard, (1 - air_share) * later / heard

    def _explain_silence(
        self, index: int, link: Link, host: Host, reason: str, now_us: int
    ) -> tuple[str, str]:
        if host.run is None:
            return "its collector has not connected", "start it on {host}, or " + _DOCTOR
        if host.run.heartbeat.final:
            return "its collector has stopped", "start it on {host}"
        if not host.is_connected(now_us):
            return "its collector is not heard", "check that {host} runs, and its network"
        if reason == ZERO_RECORDS:
            return reason, "check the antennas of {host}, and reload its driver"
        old, new = self._tallies[index][-2].counts, self._tallies[index][-1].counts
        if new.late > old.late:
            return "its records arrive late", _LOSS_REMEDIES[-1]
        others = [name or "unnamed" for name, s in host.run.streams.items() if s.link is None]
        if others and link.sender and not new.read:
            heard = f"its collector hears {', '.join(others[:4])}, but not {link.sender}"
            return heard, "correct `sender` in the site file, or start that sender"
        return host.mismatch(link) or host.run.heartbeat.problem or reason, _DOCTOR


def _collector(host: Host, now_us: int) -> CollectorStatus:
    if (run := host.run) is None:
        return CollectorStatus(name=host.name, connected=False)
    radio = run.heartbeat.radio
    return CollectorStatus(
        name=host.name,
        connected=host.is_connected(now_us),
        clock_offset_s=round(run.wall_offset_us / US_PER_S, 4),
        round_trip_ms=None if run.round_trip_us is None else run.round_trip_us / 1000,
        channel=radio.channel or None,
        width_mhz=radio.width_mhz or None,
        access_point=radio.access_point or None,
        senders=tuple(filter(None, run.streams)),
        ignored=host.ignored,
    )
