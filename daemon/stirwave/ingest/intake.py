"""The daemon's side of the wire protocol: collectors' messages in, the pipeline's batches out."""

from collections.abc import Callable, Sequence

import numpy as np

from stirwave.csi.align import Aligner, Batch
from stirwave.csi.block import BLOCK_US
from stirwave.ingest.clock import DaemonClock
from stirwave.ingest.counters import MAX_CORRECTION_US, CounterAlignment
from stirwave.ingest.host import Host, hosts_of
from stirwave.ingest.ledger import Ledger
from stirwave.ingest.listener import Envelope, Listener
from stirwave.ingest.problems import Problems
from stirwave.ingest.run import Run, missed_between
from stirwave.layout import MAX_RATE_HZ, Link
from stirwave_collector import wire
from stirwave_collector.framing import Framer

# A record's stream time is a little before it was read, so ask for one from a little later.
_SEND_MARGIN_US = 1500
# Of several senders on one host, a quiet one must not keep the others sending record by record.
_SHARED_PATIENCE_US = 20_000


class _Refused(Exception):
    """Its text goes to the collector and to the log."""


class Intake:
    def __init__(
        self,
        links: Sequence[Link],
        listener: Listener,
        aligner: Aligner,
        push: Callable[..., None],
        clock: DaemonClock,
        problems: Problems,
    ) -> None:
        """`push` gives any number of batches to the pipeline, whose `aligner` is only read here."""
        self.hosts = hosts_of(links)
        self.ledgers = [Ledger() for _ in links]
        self.alignment = CounterAlignment(len(links))
        self._listener = listener
        self._aligner = aligner
        self._push = push
        self._clock = clock
        self._problems = problems
        self._batches: list[Batch] = []
        self._counted: dict[int, tuple[str, int]] = {}  # by link: its newest injected packet
        self._owed: list[tuple[Host, Run]] = []  # acknowledgements

    def drain(self) -> None:
        """ZeroMQ serves its peers in turn, and this stops in time, so a flood starves nobody."""
        for _ in range(32 + 8 * len(self.hosts)):
            if (envelope := self._listener.receive()) is None:
                break
            self._take(envelope)
        if self._batches:
            self._push(*self._batches)
        for link, (sender, counter) in self._counted.items():
            self.alignment.note(link, sender, counter, self._aligner.latest_us(link) or 0)
        self._batches, self._counted = [], {}

    def acknowledge(self) -> None:
        """Answers the batches that were drained. Each wakes a thread, so sense them first."""
        owed, self._owed = self._owed, []
        for route, ack in [(run.route, self._ack(host, run)) for host, run in owed]:
            self._listener.send(route, ack)

    def each_second(self, now_us: int) -> None:
        self.alignment.update(now_us)
        for host in self.hosts.values():
            for stream in host.run.streams.values() if host.run else ():
                stream.activity /= 2

    def follow_step(self, step_us: int) -> None:
        """The daemon's clock has stepped forward."""
        for host in self.hosts.values():
            if host.run:
                host.run.follow_step(step_us)

    def _take(self, envelope: Envelope) -> None:
        host = None
        try:
            message = wire.unpack(envelope.data)
            if not isinstance(message, (wire.Batch, wire.Heartbeat)):
                raise _Refused("a collector sends only batches and heartbeats")
            host = self._identify(message.collector, envelope.key)
            if isinstance(message, wire.Batch):
                self._take_batch(host, message, envelope)
            else:
                self._take_heartbeat(host, message, envelope)
        except (wire.WireError, _Refused) as error:
            topic = f"refused {host.name}" if host else "stranger"
            self._problems.report(f"{topic} {type(error)}", f"refused a collector: {error}")
            self._listener.send(envelope.route, wire.Refusal(str(error)))

    def _identify(self, name: str, key: str | None) -> Host:
        if key is not None and key != self._listener.settings.key_of(name):
            raise _Refused(f"this key may not send the links of {name!r}; use that host's folder")
        if name.lower() not in self.hosts:
            known = ", ".join(host.name for host in self.hosts.values())
            raise _Refused(f"the site has no collector {name!r}; it has {known}")
        return self.hosts[name.lower()]

    def _take_heartbeat(self, host: Host, heartbeat: wire.Heartbeat, envelope: Envelope) -> None:
        now_us = self._clock.now_us()
        if heartbeat.probe:  # `doctor` asks only whether this host would be let in
            ack = wire.Ack(heartbeat.run, 0, 0, heartbeat.sent_us, now_us, now_us)
            self._listener.send(envelope.route, ack)
            return
        if host.run is None or host.run.id != heartbeat.run:
            self._end_run(host, now_us)
            host.run = Run(heartbeat, envelope.route, now_us)
        run = host.run
        run.route, run.heard_us = envelope.route, now_us
        run.hear(heartbeat, now_us)
        send_by_us = self._send_by_us(host, run, now_us)
        times_us = (heartbeat.sent_us, now_us, self._clock.now_us())
        self._listener.send(run.route, wire.Ack(run.id, run.sequence, send_by_us, *times_us))

    def _end_run(self, host: Host, now_us: int) -> None:
        if (run := host.run) is None:
            return
        # A killed collector's connection is gone, so its successor need not wait for the silence.
        if host.is_connected(now_us) and self._listener.send(run.route, self._ack(host, run)):
            raise _Refused(f"{host.name!r} is connected already; two hosts have one name or folder")
        for link in host.links.values():
            self.ledgers[link].dropped_in_transit += host.held(link)
        host.earlier_lost = host.lost_in_host
        if run.last:
            host.earlier_run = run

    def _take_batch(self, host: Host, batch: wire.Batch, envelope: Envelope) -> None:
        run = host.run
        if run is None or run.id != batch.run or run.offset is None:
            raise _Refused(f"{host.name!r} sent a batch before its clock was measured")
        if batch.sender not in run.streams and len(run.streams) > wire.MAX_SENDERS:
            raise _Refused(f"{host.name!r} is over the limit of {wire.MAX_SENDERS} senders")
        run.route, run.heard_us = envelope.route, self._clock.now_us()
        if batch.sequence > run.sequence:
            self._sort(host, run, batch, run.offset.offset_us)
        self._owed.append((host, run))

    def _sort(self, host: Host, run: Run, batch: wire.Batch, offset_us: int) -> None:
        stream, dropped = run.admit(batch)
        unheard = stream.count_unheard(batch, dropped)
        host.assign(batch.sender, stream)
        if (link := stream.link) is None:
            host.ignored += len(batch)
            return
        ledger = self.ledgers[link]
        ledger.dropped_in_transit += dropped
        ledger.unheard += unheard
        ledger.is_counted = bool(batch.counters)

        host_us = np.frombuffer(batch.host_us, "<i8") + (
            offset_us + self.alignment.corrections_us[link]
        )
        # Times from the future would hold records in the queue for as long as the sender liked.
        np.minimum(host_us, run.heard_us + MAX_CORRECTION_US, out=host_us)
        np.maximum(host_us, 0, out=host_us)
        records = self._checked_records(host, batch, ledger, host_us.item(-1))
        count, refused = len(records), len(batch) - len(records)
        ledger.refused += refused
        if not count:
            return
        self._batches.append(Batch(link, records, host_us[:count] if refused else host_us))

        run.mark(batch, records, host_us.item(0), host_us.item(-1))
        if host.earlier_run:
            host.earlier_lost += missed_between(host.earlier_run, run)
            host.earlier_run = None
        self._counted.pop(link, None)
        if batch.counters and stream.injected is not None and not refused:
            self._counted[link] = batch.sender, stream.injected

    def _checked_records(
        self, host: Host, batch: wire.Batch, ledger: Ledger, last_us: int
    ) -> Sequence[bytes]:
        count = len(batch)
        allowed = ledger.allowance(count, last_us)
        if allowed < count:
            self._problems.report(
                f"rate {host.name}",
                f"{host.name} is over the limit of {MAX_RATE_HZ} packets/s; the excess is dropped",
            )
        records = Framer().split(batch.records, is_last=True) if allowed else []
        if allowed and len(records) != count:
            self._problems.report(f"damage {host.name}", f"dropped a damaged batch of {host.name}")
            return []
        return records[:allowed] if allowed < count else records

    def _ack(self, host: Host, run: Run) -> wire.Ack:
        return wire.Ack(run.id, run.sequence, self._send_by_us(host, run, run.heard_us))

    def _send_by_us(self, host: Host, run: Run, now_us: int) -> int:
        """On the host's clock, the first end of a block that one of its links has not passed."""
        if run.offset is None:
            return 0
        links = list(host.links.values())
        passed_us = min(self._aligner.latest_us(link) or 0 for link in links)
        if len(links) > 1:
            passed_us = max(passed_us, now_us - _SHARED_PATIENCE_US)
        end_us = self._aligner.block_end_us or self._aligner.first_queued_us() or now_us
        end_us += BLOCK_US * max(0, (passed_us - end_us) // BLOCK_US + 1)
        offset_us = run.offset.offset_us + self.alignment.corrections_us[links[0]]
        return max(1, end_us + _SEND_MARGIN_US - offset_us)
