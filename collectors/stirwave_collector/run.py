"""Streams CSI from the driver to the daemon, until it is told to stop."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from dataclasses import replace

from stirwave_collector import checks, wire
from stirwave_collector.config import HostConfig
from stirwave_collector.host import Host
from stirwave_collector.netlink import Reader
from stirwave_collector.notify import Notifier
from stirwave_collector.service import Stop
from stirwave_collector.uplink import Uplink, host_time_us

log = logging.getLogger(__name__)

REVIEW_US = 1_000_000
SURVEY_S = 5.0
PATIENCE_S = 2.0
_LOSSES = {
    "overflows": "the netlink socket overflowed: this host is too busy",
    "dropped": "the backlog is full, so its oldest records are dropped",
    "driver_restarts": "the driver was loaded anew",
    "foreign": "ignoring netlink datagrams that are not from the kernel's CSI service",
    "malformed": "skipping malformed records from the driver",
}


class Survey:
    """The state of the driver and the card, kept by a thread because `iw` can take seconds."""

    def __init__(self, host: Host, config: HostConfig) -> None:
        self.connector_id = host.connector_id(config.connector_id)
        self.radio = wire.Radio()
        self.fault = ""
        self._done = threading.Event()
        threading.Thread(target=self._keep, args=(host, config), daemon=True).start()

    def close(self) -> None:
        self._done.set()

    def _keep(self, host: Host, config: HostConfig) -> None:
        while not self._done.is_set():
            self.connector_id = host.connector_id(config.connector_id)
            interface, self.radio = checks.check_interface(host, config)
            findings = [*checks.check_driver_stack(host, config), interface]
            self.fault = next((str(f) for f in findings if f.verdict == checks.FAILED), "")
            self._done.wait(SURVEY_S)


def run(config: HostConfig, host: Host, stop: Stop, accept_user_space: bool) -> wire.Counters:
    notifier = Notifier()
    uplink = Uplink(config)
    counters = uplink.backlog.counters
    with contextlib.ExitStack() as stack:
        survey = stack.enter_context(contextlib.closing(Survey(host, config)))
        reader = Reader(survey.connector_id, counters, uplink.backlog.add, accept_user_space)
        stack.callback(reader.close)
        uplink.watch(reader.fileno(), reader.read)
        log.info("reading netlink group %d", survey.connector_id)
        if not config.connector_id and host.registered_connector_id() is None:
            log.warning("%s", checks.check_connector_id(host, config))
        notifier.ready()

        while not stop.asked:
            before, review_us = replace(counters), host_time_us() + REVIEW_US
            while not stop.asked and host_time_us() < review_us:
                uplink.wait(review_us)
            reader.follow(survey.connector_id, survey.radio)
            if not stop.asked:
                notifier.status(_review(uplink, survey, before))
            notifier.progress()

        notifier.stopping()
        deadline_s = time.monotonic() + PATIENCE_S
        while reader.read() and time.monotonic() < deadline_s:
            pass  # what the kernel has already queued is still ours to deliver
        uplink.finish(PATIENCE_S)
    return counters


def _review(uplink: Uplink, survey: Survey, before: wire.Counters) -> str:
    """Logs what changed since `before`, and returns the state in a line."""
    counters = uplink.backlog.counters
    for name, message in _LOSSES.items():
        if getattr(counters, name) > getattr(before, name):
            log.warning(message)
    read, frames = counters.read - before.read, counters.frames - before.frames
    traffic = checks.check_traffic(read, frames, REVIEW_US / 1e6, survey.radio)
    # While CSI flows, whatever else looks wrong with the host is not what the user needs to hear.
    problem = "" if read else survey.fault or str(traffic)
    if problem != uplink.host_problem:
        log.warning("%s", f"no CSI: {problem}" if problem else "CSI is flowing")
    uplink.radio, uplink.host_problem = survey.radio, problem
    return "; ".join(part for part in (problem or str(traffic), uplink.problem) if part)
