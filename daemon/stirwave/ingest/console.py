"""Runs a daemon in the foreground: its signals, and a terminal that cannot hold it up."""

import logging
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from stirwave.events import Event
from stirwave.ingest.background import Background
from stirwave.ingest.daemon import Daemon
from stirwave.outputs.lines import format_event
from stirwave.site.file import Site

_MAX_QUEUED_WRITES = 4096

log = logging.getLogger(__name__)


class _Stream:
    """Drops lines that its reader is too slow for. Python's streams would block, even at exit."""

    def __init__(self, descriptor: int) -> None:
        self.on_closed: Callable[[], None] = lambda: None
        self._descriptor = descriptor
        self._writer = Background(f"stream {descriptor}", _MAX_QUEUED_WRITES)
        self.close = self._writer.close

    def write(self, text: str) -> bool:
        return self._writer.submit(partial(self._write, text.encode(errors="replace")))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._descriptor, data) :]
        except BrokenPipeError:
            self.on_closed()
        except OSError:
            pass  # a full disk or a lost terminal, with nowhere to say so


@contextmanager
def _logging_to(stream: _Stream) -> Iterator[None]:
    root = logging.getLogger()
    handlers, root.handlers = root.handlers, [logging.StreamHandler(stream)]
    try:
        yield
    finally:
        root.handlers = handlers
        stream.close()


@contextmanager
def foreground_daemon(
    site: Site, *, as_json: bool, quiet: bool = False, simulated: bool = False
) -> Iterator[Daemon]:
    """A daemon that prints its events, and obeys SIGINT, SIGTERM and SIGHUP. Call its `run`."""
    # A reload that comes during start-up has nothing to do, and must not kill the process.
    signal.signal(signal.SIGHUP, lambda *_: None)
    stdout = _Stream(sys.stdout.fileno())

    def print_events(events: Sequence[Event]) -> None:
        lines = (event.model_dump_json() if as_json else format_event(event) for event in events)
        if not quiet and not stdout.write("".join(f"{line}\n" for line in lines)):
            daemon.problems.report("stdout", "events are not printed: standard output is not read")

    with _logging_to(_Stream(sys.stderr.fileno())):
        try:
            daemon = Daemon(site, print_events, simulated=simulated)
            stdout.on_closed = daemon.stop
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: daemon.stop())
            signal.signal(signal.SIGHUP, lambda *_: daemon.reload())
            keys = " with CURVE" if site.listen.uses_curve else ""
            log.info("%s: listening for collectors on %s%s", site.name, daemon.address, keys)
            if daemon.outputs.url:
                log.info("the live page is at %s", daemon.outputs.url)
            yield daemon
        finally:
            stdout.close()
