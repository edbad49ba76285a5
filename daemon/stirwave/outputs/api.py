"""The HTTP API: state, health, metrics, commands, and event streams as WebSocket or JSON lines."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import unquote

from aiohttp import WSMsgType, web
from pydantic import Field, ValidationError

from stirwave.errors import UserError
from stirwave.events import LinkEvent
from stirwave.ingest.requests import CalibrateRequest, CaptureRequest, Request
from stirwave.outputs.feeds import Feed, Feeds
from stirwave.outputs.state import Board
from stirwave.schema import Schema, describe_problem
from stirwave.site.outputs import MAX_CLIENTS

ANSWER_TIMEOUT_S = 20.0
PING_S = 20.0


class _CaptureBody(Schema):
    seconds: float = Field(gt=0)


class Api:
    def __init__(
        self,
        board: Board,
        feeds: Feeds,
        on_command: Callable[[Request], Future[Any]] | None,
        catch_up: Callable[[], None],
        counts: Callable[[], tuple[dict[str, int], int]],
    ) -> None:
        self._board = board
        self._feeds = feeds
        self._on_command = on_command
        self._catch_up = catch_up
        self._counts = counts

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/state", self._state),
            web.get("/api/status", self._status),
            web.get("/api/events", self._stream, allow_head=False),
            web.get("/api/live", self._stream, allow_head=False),
            web.post("/api/calibrate", self._calibrate),
            web.post("/api/capture", self._capture),
            web.get("/healthz", self._health),
            web.get("/metrics", self._metrics),
        ]

    def _board_for(self, request: web.Request) -> Board:
        """Two site files may name one port; a command for one room must not reach the other."""
        name = self._board.site.name
        expected = unquote(request.headers.get("Stirwave-Site", "")) or name
        if expected != name:
            raise web.HTTPConflict(text=f"this daemon serves {name!r}, not {expected!r}")
        self._catch_up()
        return self._board

    async def _state(self, request: web.Request) -> web.Response:
        return web.json_response(text=self._board_for(request).state().model_dump_json())

    async def _status(self, request: web.Request) -> web.Response:
        board = self._board_for(request)
        if board.replay:
            raise web.HTTPConflict(text="a replay has no status")
        if board.status is None or board.stalled:
            cause = "has stalled" if board.stalled else "is starting"
            raise web.HTTPServiceUnavailable(text=f"the daemon {cause}")
        return web.json_response(text=board.status.model_dump_json())

    async def _health(self, request: web.Request) -> web.Response:
        board = self._board_for(request)
        links = len(board.site.layout.links)
        links_ok = sum(link.state == "ok" for link in board.all(LinkEvent))
        verdict = "stalled" if board.stalled else "ok" if links_ok == links else "degraded"
        body = {"status": verdict, "links": links, "links_ok": links_ok}
        return web.json_response(body, status=503 if board.stalled else 200)

    async def _metrics(self, request: web.Request) -> web.Response:
        from stirwave.outputs.metrics import CONTENT_TYPE, render_metrics  # most sites never ask

        body = render_metrics(self._board_for(request), *self._counts())
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    async def _calibrate(self, request: web.Request) -> web.Response:
        await self._ask(request, CalibrateRequest(), ANSWER_TIMEOUT_S)
        return web.Response(status=202)

    async def _capture(self, request: web.Request) -> web.Response:
        try:
            seconds = _CaptureBody.model_validate_json(await request.read()).seconds
        except ValidationError as error:
            raise web.HTTPBadRequest(text=describe_problem(error)) from None
        records = await self._ask(request, CaptureRequest(seconds), seconds + ANSWER_TIMEOUT_S)
        return web.Response(body=records, content_type="application/msgpack")

    async def _ask(self, request: web.Request, command: Request, timeout_s: float) -> Any:
        if self._board_for(request).stalled:
            raise web.HTTPServiceUnavailable(text="the daemon has stalled")
        if self._on_command is None:
            raise web.HTTPConflict(text="a replay takes no commands")
        try:
            # Shielded: the daemon would fail on answering a future that was cancelled.
            answer = asyncio.shield(asyncio.wrap_future(self._on_command(command)))
            return await asyncio.wait_for(answer, timeout_s)
        except UserError as error:
            raise web.HTTPConflict(text=str(error)) from None
        except TimeoutError:
            raise web.HTTPServiceUnavailable(text="the daemon did not answer") from None

    async def _stream(self, request: web.Request) -> web.StreamResponse:
        self._board_for(request)
        if len(self._feeds) >= MAX_CLIENTS:
            raise web.HTTPServiceUnavailable(text=f"over the limit of {MAX_CLIENTS} clients")
        if request.transport is None:
            raise ConnectionResetError
        feed = Feed(is_full=request.path == "/api/live", cut_off=request.transport.abort)
        # Compression would cost CPU for each client.
        socket = web.WebSocketResponse(compress=False, heartbeat=PING_S, max_msg_size=1024)
        self._feeds.add(feed)
        try:
            if socket.can_prepare(request):
                return await self._stream_to_socket(request, socket, feed)
            return await _stream_lines(request, feed)
        finally:
            self._feeds.remove(feed)

    async def _stream_to_socket(
        self, request: web.Request, socket: web.WebSocketResponse, feed: Feed
    ) -> web.StreamResponse:
        async def listen() -> None:
            """The page sends the name of the link whose spectra it wants, or nothing for none."""
            async for message in socket:
                if message.type is WSMsgType.TEXT and feed.is_full:
                    self._feeds.choose_spectra(feed, message.data)

        await socket.prepare(request)
        listener = asyncio.create_task(listen())
        listener.add_done_callback(lambda _: feed.close())
        try:
            with contextlib.suppress(ConnectionError):
                async for message in feed:
                    if isinstance(message, bytes):
                        await socket.send_bytes(message)
                    elif message:
                        await socket.send_str(message)
                await socket.close()
        finally:
            listener.cancel()
        return socket


async def _stream_lines(request: web.Request, feed: Feed) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
    with contextlib.suppress(ConnectionError):
        await response.prepare(request)
        async for message in feed:
            await response.write(f"{message!s}\n".encode())
    return response
