"""A typed client for a running daemon. It blocks, and needs no event loop."""

import http.client
import json
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import quote, urlsplit

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.ingest.status import Status
from stirwave.outputs.credentials import read_token
from stirwave.outputs.state import STOPPED, Board, Heartbeat, State
from stirwave.site.outputs import WebSettings

TIMEOUT_S = 30.0
SILENCE_S = 5.0  # the daemon sends a heartbeat each second
RETRY_S = 0.5

Message = State | Heartbeat | Event
_MESSAGE: TypeAdapter[Message] = TypeAdapter(
    Annotated[Message, Field(discriminator="type")], config=ConfigDict(defer_build=True)
)


class UnreachableError(UserError):
    """The daemon is down, busy or out of reach. Trying again may help."""


class Client:
    def __init__(
        self, url: str | None = None, token: str | None = None, *, site_name: str | None = None
    ) -> None:
        """`url` is the page's address. With `site_name`, another site's daemon refuses."""
        self.url = url or f"http://{WebSettings().address()}"
        try:
            self._parts = urlsplit(self.url)
            _ = self._parts.port  # checked only when read
        except ValueError as error:
            raise UserError(f"{self.url} is not an address: {error}") from None
        if self._parts.scheme not in ("http", "https") or not self._parts.hostname:
            raise UserError(f"{self.url} is not an address like http://HOST:PORT")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        if site_name:
            self._headers["Stirwave-Site"] = quote(site_name)

    @classmethod
    def for_site(cls, path: str | Path | None = None) -> Self:
        """For the daemon that serves this site file here; by default, the one on the usual port."""
        if path is None:
            return cls()
        from stirwave.site.file import load_site  # slow to import, and only needed here

        site = load_site(Path(path))
        web = site.outputs.web
        if not (web.enabled and web.port):
            raise UserError(f"{path} gives the daemon no fixed port under [outputs.web]")
        token = read_token(web.token_file) if web.token_file else None
        return cls(f"http://{web.address()}", token, site_name=site.name)

    def state(self) -> State:
        with self._request("GET", "/api/state") as response:
            return State.model_validate_json(response.read())

    def status(self) -> Status:
        with self._request("GET", "/api/status") as response:
            return Status.model_validate_json(response.read())

    def calibrate(self) -> None:
        """Starts a new baseline. The `baseline` events tell how it goes."""
        with self._request("POST", "/api/calibrate"):
            return

    def capture(self, seconds: float) -> bytes:
        """Every link's records for the next `seconds`, for `ingest.capture.unpack`."""
        body = json.dumps({"seconds": seconds})
        with self._request("POST", "/api/capture", body, seconds + TIMEOUT_S) as response:
            return response.read()

    def events(self, *, reconnect: bool = True) -> Iterator[Event]:
        """The events that still hold, then each new one.

        When the daemon is lost, presence and zones turn `unknown`, and the state comes again once
        it is back. Raises UnreachableError if none answers at first, or without `reconnect`.
        """
        for _, events in self.follow(reconnect=reconnect):
            yield from events

    def follow(self, *, reconnect: bool = True) -> Iterator[tuple[Board, list[Event]]]:
        """As `events`, with the whole state, and at least once a second while connected."""
        board: Board | None = None
        is_connected = False
        while True:
            try:
                for message in self._messages():
                    is_connected = True
                    board, events = _take_in(board, message)
                    yield board, events
            except UnreachableError:
                if board is None or not reconnect:
                    raise
            if is_connected and board:
                is_connected = False
                has_said_so = board.presence.reason == STOPPED
                doubts = [] if has_said_so else board.doubts("lost the connection to the daemon")
                for event in doubts:
                    board.apply(event)
                board.stalled = True
                yield board, doubts
            time.sleep(RETRY_S)

    def _messages(self) -> Iterator[Message]:
        with self._request("GET", "/api/live", timeout_s=SILENCE_S) as response:
            for line in response:
                if line.endswith(b"\n"):  # a daemon that is killed may leave half a line
                    yield _MESSAGE.validate_json(line)
        raise UnreachableError(f"the daemon at {self.url} has stopped")

    @contextmanager
    def _request(
        self, method: str, path: str, body: str | None = None, timeout_s: float = TIMEOUT_S
    ) -> Iterator[http.client.HTTPResponse]:
        # Not urllib, which would hand the token to a proxy or to a redirect's target.
        is_secure = self._parts.scheme == "https"
        connect = http.client.HTTPSConnection if is_secure else http.client.HTTPConnection
        try:
            with closing(connect(self._parts.netloc, timeout=timeout_s)) as connection:
                connection.request(method, self._parts.path.rstrip("/") + path, body, self._headers)
                response = connection.getresponse()
                if response.status >= 300:
                    text = " ".join(response.read(300).decode(errors="replace").split())
                    kind = UnreachableError if response.status >= 500 else UserError
                    raise kind(f"{self.url} answers {response.status}: {text}")
                yield response
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or " ".join(str(error).split())
            raise UnreachableError(f"no daemon answers at {self.url}: {cause}") from None
        except ValidationError:
            raise UserError(f"{self.url} is not a daemon of this version of stirwave") from None


def _take_in(board: Board | None, message: Message) -> tuple[Board, list[Event]]:
    if isinstance(message, State):
        board = Board.from_state(message)
        return board, board.standing()
    assert board is not None, "the state comes first"
    if isinstance(message, Heartbeat):
        board.t, board.stalled, board.status = message.t, message.stalled, message.status
        return board, []
    board.apply(message)
    return board, [message]
