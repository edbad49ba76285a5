"""Runs every output on one thread, behind a bounded queue, so that none can slow the pipeline."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from typing import Any

from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.ingest.requests import Request
from stirwave.ingest.status import Status
from stirwave.outputs.credentials import Credentials, read_credentials
from stirwave.outputs.feeds import Feeds
from stirwave.outputs.sink import Sink
from stirwave.outputs.state import STOPPED, Board, SiteInfo, subject
from stirwave.sensing.spectra import LatestSpectra
from stirwave.site.outputs import OutputSettings

BEAT_S = 1.0
STALL_S = 10.0  # without a status for this long, the daemon's last word no longer counts
RECOVERY_S = 2.5  # after a stall, the pipeline needs this long to notice what has changed
STOP_S = 10.0
MAX_QUEUED_EVENTS = 4096
MAX_QUEUED_SPECTRA = 8
_CLAIMS = ("presence", "zone")

log = logging.getLogger(__name__)


class Outputs:
    """All methods are for the pipeline's thread. Only `start` and `stop` wait.

    Without `on_command` this serves a replay, which has no status and takes no commands.
    """

    def __init__(
        self,
        settings: OutputSettings,
        site: SiteInfo,
        on_command: Callable[[Request], Future[Any]] | None = None,
    ) -> None:
        self._config = (settings, read_credentials(settings))
        self._on_command = on_command
        self._board = Board(site, replay=on_command is None)
        self._feeds = Feeds(self._board)
        self._sinks: dict[str, Sink] = {}
        self._thread = threading.Thread(target=self._run, name="outputs", daemon=True)
        self._reopening = asyncio.Lock()
        self._withheld: dict[tuple[str, str], Event] = {}  # claims that wait out a stall
        self._stalled_s = 0.0
        self.dropped_events = 0

        # The inbox. Only the newest status and spectra matter.
        self._lock = threading.Lock()
        self._events: list[Event] = []
        self._status: Status | None = None
        self._spectra: list[LatestSpectra] = []
        self._last_spectra: LatestSpectra | None = None
        self._is_woken = False

    @property
    def url(self) -> str | None:
        return self._sinks["web"].address if "web" in self._sinks else None

    @property
    def publisher_address(self) -> str | None:
        return self._sinks["publisher"].address if "publisher" in self._sinks else None

    @property
    def wants_spectra(self) -> bool:
        return self._feeds.wants_spectra

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() - self._beat_s > STALL_S

    def start(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread.start()
        try:
            self._submit(self._open(*self._config)).result()
        except BaseException:
            self.stop()
            raise
        self._heard_s = self._beat_s = time.monotonic()
        self._loop.call_soon_threadsafe(self._beat)

    def publish(self, events: Sequence[Event]) -> None:
        if not events:
            return
        with self._lock:
            self._events += events
            if len(self._events) > MAX_QUEUED_EVENTS:
                # The newest of each subject stays, so the state is right in spite of the loss.
                newest = {subject(event): event for event in self._events}
                self.dropped_events += len(self._events) - len(newest)
                self._events = sorted(newest.values(), key=lambda event: event.t)
        self._wake()

    def publish_status(self, status: Status) -> None:
        self._status = status
        self._heard_s = time.monotonic()

    def publish_spectra(self, latest: LatestSpectra | None) -> None:
        if latest is None or latest is self._last_spectra or not self.wants_spectra:
            return
        self._last_spectra = latest
        with self._lock:
            self._spectra = [*self._spectra, latest][-MAX_QUEUED_SPECTRA:]
        self._wake()

    def reload(self, settings: OutputSettings, site: SiteInfo) -> Future[None]:
        """Raises UserError, and changes nothing, if a file that `settings` names is unusable.

        The future fails if the new outputs cannot be opened. The old ones then go on.
        """
        return self._submit(self._reload((settings, read_credentials(settings)), site))

    def stop(self) -> None:
        """Gives up on an output that is stuck, so that the daemon can still save and exit."""
        if not self._thread.is_alive():
            return
        finishing = self._submit(self._finish())
        finishing.add_done_callback(lambda _: self._loop.call_soon_threadsafe(self._loop.stop))
        self._thread.join(STOP_S)
        if finishing.done():
            finishing.result()
        else:
            log.warning("the outputs did not close within %g s, and are left behind", STOP_S)

    def _submit(self, work: Coroutine[Any, Any, None]) -> Future[None]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def _wake(self) -> None:
        if not self._is_woken and self._thread.is_alive():
            self._is_woken = True
            self._loop.call_soon_threadsafe(self._drain)

    # The rest runs on the outputs' thread.

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.get_loop().run_forever()

    async def _open(self, settings: OutputSettings, credentials: Credentials) -> None:
        # Each library is imported only by a site that uses it.
        if settings.web.enabled:
            from stirwave.outputs.api import Api
            from stirwave.outputs.web import WebServer

            api = Api(self._board, self._feeds, self._on_command, self._catch_up, self._counts)
            await self._add("web", WebServer(settings.web, credentials.token, api, self._feeds))
        if settings.publisher.enabled:
            from stirwave.outputs.publisher import Publisher

            key = credentials.publisher_key
            await self._add("publisher", Publisher(settings.publisher, key, self._board))
        if settings.mqtt:
            from stirwave.outputs.mqtt import MqttBridge

            password = credentials.mqtt_password
            bridge = MqttBridge(settings.mqtt, password, self._board, self._on_command)
            await self._add("mqtt", bridge)
        self._config = (settings, credentials)

    async def _add(self, name: str, sink: Sink) -> None:
        try:
            await sink.open()
        except BaseException:
            await sink.close()
            raise
        self._sinks[name] = sink

    async def _close(self) -> None:
        sinks, self._sinks = self._sinks, {}
        await asyncio.gather(*(sink.close() for sink in sinks.values()))

    async def _finish(self) -> None:
        async with self._reopening:
            self._drain()
            if not self._board.replay:
                self._send(self._board.doubts(STOPPED))
            await self._close()

    async def _reload(self, config: tuple[OutputSettings, Credentials], site: SiteInfo) -> None:
        async with self._reopening:
            if site != self._board.site:
                self._board.change_site(site)
                for sink in self._sinks.values():
                    sink.announce_site()
            if config == self._config:
                return
            await self._close()
            try:
                await self._open(*config)
            except UserError:
                await self._close()
                await self._open(*self._config)
                raise

    def _drain(self) -> None:
        self._is_woken = False
        with self._lock:
            events, self._events = self._events, []
            spectra, self._spectra = self._spectra, []
        if events:
            self._catch_up()
            self._send(self._withhold(events) if self._board.stalled else events)
        for block in spectra:
            if len(block.t):
                self._feeds.send_spectra(block)

    def _send(self, events: list[Event]) -> None:
        for event in events:
            self._board.apply(event)
        for sink in self._sinks.values():
            sink.send(events)

    def _beat(self) -> None:
        self._loop.call_later(BEAT_S, self._beat)
        self._beat_s = time.monotonic()
        self._catch_up()
        for sink in self._sinks.values():
            sink.beat()

    def _catch_up(self) -> None:
        """Takes the newest status. A daemon whose loop has stopped must not read as vacant."""
        board, status = self._board, self._status
        if status is None:
            return
        board.status = status
        now_s = time.monotonic()
        if now_s - self._heard_s > STALL_S:
            self._stalled_s = now_s
            if not board.stalled:
                board.stalled = True
                self._withhold(board.standing())
                self._send(board.doubts("the daemon has stalled"))
        elif board.stalled and now_s - self._stalled_s >= RECOVERY_S:
            board.stalled = False
            claims, self._withheld = self._withheld.values(), {}
            self._send([event.model_copy(update={"t": board.t}) for event in claims])
        board.t = max(board.t, status.t)

    def _withhold(self, events: list[Event]) -> list[Event]:
        """Keeps the newest claims about who is here, and returns the other events."""
        self._withheld |= {subject(event): event for event in events if event.type in _CLAIMS}
        return [event for event in events if event.type not in _CLAIMS]

    def _counts(self) -> tuple[dict[str, int], int]:
        clients = {name: sink.count_clients() for name, sink in self._sinks.items()}
        return clients, self.dropped_events
