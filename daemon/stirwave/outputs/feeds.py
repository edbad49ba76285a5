"""A bounded queue for each web client. One that falls behind is cut off, and holds up nobody."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable

from stirwave.events import Event
from stirwave.outputs.spectrum_frames import pack_spectra
from stirwave.outputs.state import Board
from stirwave.sensing.spectra import LatestSpectra

MAX_BACKLOG_BYTES = 2 << 20
MAX_SPECTRA_BACKLOG_BYTES = 64 << 10  # past this, a slow page skips spectra and keeps its events


class Feed:
    """Text messages are JSON, or empty to show that the connection lives. Bytes are spectra."""

    def __init__(self, is_full: bool, cut_off: Callable[[], None]) -> None:
        self.is_full = is_full  # the state and heartbeats too, not only events
        self.spectra_link = ""
        self.backlog_bytes = 0
        self._cut_off = cut_off
        self._messages: deque[str | bytes] = deque()
        self._has_news = asyncio.Event()
        self._is_open = True

    def put(self, message: str | bytes) -> None:
        if not self._is_open:
            return
        # The client reconnects to the current state, which is better than events with a hole.
        if self.backlog_bytes > MAX_BACKLOG_BYTES:
            self._messages.clear()
            self.close()
            self._cut_off()
            return
        self._messages.append(message)
        self.backlog_bytes += len(message)
        self._has_news.set()

    def close(self) -> None:
        self._is_open = False
        self._has_news.set()

    async def __aiter__(self) -> AsyncIterator[str | bytes]:
        while self._messages or self._is_open:
            if self._messages:
                message = self._messages.popleft()
                self.backlog_bytes -= len(message)
                yield message
            else:
                self._has_news.clear()
                await self._has_news.wait()


class Feeds:
    def __init__(self, board: Board) -> None:
        self.wants_spectra = False  # a plain flag, because the pipeline's thread reads it
        self._board = board
        self._feeds: set[Feed] = set()

    def __len__(self) -> int:
        return len(self._feeds)

    def add(self, feed: Feed) -> None:
        self._feeds.add(feed)
        for message in [self._board.state()] if feed.is_full else self._board.standing():
            feed.put(message.model_dump_json())

    def remove(self, feed: Feed) -> None:
        self._feeds.discard(feed)
        self.choose_spectra(feed, "")

    def choose_spectra(self, feed: Feed, link: str) -> None:
        feed.spectra_link = link
        self.wants_spectra = any(each.spectra_link for each in self._feeds)

    def send_events(self, events: list[Event]) -> None:
        for event in events if self._feeds else ():
            text = event.model_dump_json()
            for feed in self._feeds:
                feed.put(text)

    def send_spectra(self, block: LatestSpectra) -> None:
        self._board.t = max(self._board.t, float(block.t[-1]))
        names = self._board.site.layout.link_names
        packed: dict[str, bytes] = {}
        for feed in self._feeds:
            name = feed.spectra_link
            if name and feed.backlog_bytes < MAX_SPECTRA_BACKLOG_BYTES:
                if name not in packed:
                    packed[name] = pack_spectra(block, names.index(name) if name in names else None)
                feed.put(packed[name])

    def send_heartbeat(self) -> None:
        is_wanted = any(feed.is_full for feed in self._feeds)
        text = self._board.heartbeat().model_dump_json() if is_wanted else ""
        for feed in self._feeds:
            feed.put(text if feed.is_full else "")

    def send_state(self) -> None:
        text = self._board.state().model_dump_json()
        for feed in self._feeds:
            if feed.is_full:
                feed.put(text)

    def close(self) -> None:
        for feed in self._feeds:
            feed.close()
