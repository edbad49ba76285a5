"""Says why no CSI arrives: checks the host, listens to the card, and calls the daemon."""

from __future__ import annotations

import contextlib
import secrets
import select
import time
from collections import Counter
from dataclasses import dataclass

from stirwave_collector import checks, wire
from stirwave_collector.checks import FAILED, OK, SKIPPED, WARNING, Finding
from stirwave_collector.config import HostConfig
from stirwave_collector.connection import Connection, ConnectionEnded
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import CAP_NET_ADMIN, Host
from stirwave_collector.netlink import Reader
from stirwave_collector.uplink import OPENING_ROUND_TRIPS, SILENCE_US, host_time_us

LISTEN_S = 2.0
# A host's offset is known to half the round trip, and links should agree within 2 ms.
SLOW_ROUND_TRIP_US = 4000
_STAMP, _SHAPE = slice(3, 7), slice(11, 13)


@dataclass(frozen=True)
class Report:
    csi_can_flow: bool
    findings: list[Finding]


def examine(host: Host, config: HostConfig, call_daemon: bool, accept_user_space: bool) -> Report:
    interface, radio = checks.check_interface(host, config)
    findings = [*checks.check_driver_stack(host, config), checks.check_privileges(host), interface]
    if config.mode == "inject":
        findings.append(checks.check_injection_rate(host))
    else:
        findings += _listen(host, config, radio, accept_user_space)
        daemon, round_trip = _call(config) if call_daemon else (_NO_DAEMON, None)
        findings += [_check_clock(host, round_trip), daemon]
    return Report(all(finding.verdict != FAILED for finding in findings), findings)


def describe(report: Report) -> str:
    lines = []
    for finding in report.findings:
        lines.append(f"{finding.verdict:8} {finding.check:15} {finding.detail}")
        if finding.remedy:
            lines.append(f"{'':24} -> {finding.remedy}")
    verdict = "CSI can flow." if report.csi_can_flow else "CSI cannot flow. Start from the top."
    return "\n".join([*lines, "", verdict])


_NO_DAEMON = Finding("daemon", SKIPPED, "none is named", "give the host's folder, or --daemon")


def _listen(
    host: Host, config: HostConfig, radio: wire.Radio, accept_user_space: bool
) -> list[Finding]:
    """Netlink is multicast, so a collector that is running loses nothing to this."""
    connector_id = host.connector_id(config.connector_id)
    if not host.has_capability(CAP_NET_ADMIN):
        return [Finding("HT traffic", SKIPPED, "needs privileges")]
    if not (config.connector_id or host.registered_connector_id()):
        return [Finding("HT traffic", SKIPPED, "needs the driver")]
    counters = wire.Counters()
    heard: list[tuple[bytes, str]] = []

    def keep(record: bytes, _host_us: int, sender: str, _counter: int | None) -> None:
        heard.append((record, sender))

    try:
        with contextlib.closing(Reader(connector_id, counters, keep, accept_user_space)) as reader:
            deadline_s = time.monotonic() + LISTEN_S
            while (left_s := deadline_s - time.monotonic()) > 0:
                select.select([reader], [], [], left_s)
                reader.read()
    except CollectorError as error:
        return [Finding("HT traffic", FAILED, str(error), "check the connector id")]
    return [checks.check_traffic(len(heard), counters.frames, LISTEN_S, radio), *_describe(heard)]


def _describe(heard: list[tuple[bytes, str]]) -> list[Finding]:
    if len(heard) < 2:
        return []
    senders = Counter(sender or "unknown" for _, sender in heard)
    findings = [Finding("senders", OK, _tally(senders))]
    shapes = Counter("{1}x{0}".format(*record[_SHAPE]) for record, _ in heard)
    if len(shapes) == 1:
        findings.append(Finding("antennas", OK, _tally(shapes)))
    else:
        remedy = "fix the sender at one stream; check the antenna cables and rx_chains_msk"
        findings.append(Finding("antennas", WARNING, f"shapes vary: {_tally(shapes)}", remedy))
    if len({record[_STAMP] for record, _ in heard}) == 1:
        remedy = "host times stand in for it, less precisely; use the CSI Tool's latest firmware"
        findings.append(Finding("card clock", WARNING, "it stands still", remedy))
    return findings


def _tally(counts: Counter[str]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in counts.most_common(wire.MAX_SENDERS))


def _call(config: HostConfig) -> tuple[Finding, wire.RoundTrip | None]:
    try:
        with contextlib.closing(Connection(config)) as connection:
            run = secrets.randbits(56)
            trips = [_round_trip(connection, config, run) for _ in range(OPENING_ROUND_TRIPS)]
    except ConnectionEnded as ended:
        return Finding("daemon", FAILED, ended.cause, ended.remedy), None
    best = min(trips, key=lambda trip: trip.delay_us)
    detail = f"{config.daemon} accepts {config.name}, {best.delay_us / 1000:.1f} ms there and back"
    if best.delay_us > SLOW_ROUND_TRIP_US:
        return Finding("daemon", WARNING, detail, "use a cable, or links will align badly"), best
    return Finding("daemon", OK, detail), best


def _round_trip(connection: Connection, config: HostConfig, run: int) -> wire.RoundTrip:
    sent_us, unix_us = host_time_us(), max(0, time.time_ns() // 1000)
    connection.send(
        wire.Heartbeat(config.name, run, sent_us, unix_us, wire.Counters(), {}, {}, probe=True)
    )
    while (ack := connection.receive()) is None:
        if (left_us := sent_us + SILENCE_US - host_time_us()) <= 0:
            raise connection.silence()
        select.select(connection.descriptors, [], [], left_us / 1e6)
    return wire.RoundTrip(sent_us, ack.received_us, ack.sent_us, host_time_us())


def _check_clock(host: Host, round_trip: wire.RoundTrip | None) -> Finding:
    source = host.read("sys/devices/system/clocksource/clocksource0/current_clocksource")
    if source in ("jiffies", "refined-jiffies"):
        remedy = "remove `clocksource=` and `highres=off` from the kernel's command line"
        return Finding("clock", WARNING, "it ticks in whole milliseconds at best", remedy)
    if round_trip is None:
        return Finding("clock", OK, f"source {source or 'unknown'}")
    ahead_s = time.time() - (host_time_us() + round_trip.offset_us) / 1e6
    detail = f"{abs(ahead_s):.3f} s {'ahead of' if ahead_s > 0 else 'behind'} the daemon's"
    if abs(ahead_s) > 1:
        remedy = "sensing is not affected; `timedatectl set-ntp true` makes the logs agree"
        return Finding("clock", WARNING, detail, remedy)
    return Finding("clock", OK, detail)
