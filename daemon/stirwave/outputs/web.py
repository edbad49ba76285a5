"""The HTTP server behind the page and the API: its port, its headers and its limits."""

import asyncio
import logging
import os
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.outputs.api import Api
from stirwave.outputs.feeds import Feeds
from stirwave.outputs.guard import PAGE_FOLDER, Guard
from stirwave.outputs.sink import Sink
from stirwave.site.outputs import MAX_CLIENTS, WebSettings

MAX_CONNECTIONS = 2 * MAX_CLIENTS  # so that /healthz still answers when every stream is taken
MAX_REQUEST_BYTES = 16 << 10
IDLE_S = 10.0

_CONTENT_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _is_our_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs each malformed request, quoting its headers and so perhaps the token."""
    error = record.exc_info[1] if record.exc_info else None
    return not isinstance(error, HttpProcessingError | ConnectionError)


log = logging.getLogger(__name__)
log.addFilter(_is_our_fault)


class WebServer(Sink):
    def __init__(self, settings: WebSettings, token: str | None, api: Api, feeds: Feeds) -> None:
        self._settings = settings
        self._feeds = feeds
        self._listener: asyncio.Server | None = None
        self._unproven: dict[web.RequestHandler, asyncio.TimerHandle] = {}
        guard = Guard(settings, token)
        app = web.Application(
            middlewares=[guard.check, self._keep_connection], client_max_size=MAX_REQUEST_BYTES
        )
        app.on_response_prepare.append(_add_headers)
        app.add_routes([*api.routes(), web.post("/login", guard.sign_in)])
        app.router.add_get("/", _file_handler(PAGE_FOLDER / "index.html"))
        for path in PAGE_FOLDER.iterdir():
            if path.suffix in _CONTENT_TYPES:
                app.router.add_get(f"/page/{path.name}", _file_handler(path))
        self._runner = web.AppRunner(
            app,
            access_log=None,
            auto_decompress=False,  # a small request could unpack to gigabytes
            logger=log,
            handler_cancellation=True,
            keepalive_timeout=IDLE_S,
            shutdown_timeout=0.5,
        )

    async def open(self) -> None:
        await self._runner.setup()
        host, port = self._settings.bind_host(), self._settings.port
        try:
            self._listener = await asyncio.get_running_loop().create_server(
                self._accept, host, port
            )
        except OSError as error:
            number = error.errno or 0  # below 0 for a name that does not resolve
            cause = os.strerror(number) if number > 0 else error.strerror
            raise UserError(
                f"cannot serve the page on {host}, port {port}: {cause}; "
                "set another under [outputs.web]"
            ) from None
        self.address = (
            f"http://{self._settings.address(self._listener.sockets[0].getsockname()[1])}"
        )

    def send(self, events: list[Event]) -> None:
        self._feeds.send_events(events)

    def beat(self) -> None:
        self._feeds.send_heartbeat()

    def announce_site(self) -> None:
        self._feeds.send_state()

    def count_clients(self) -> int:
        return len(self._feeds)

    async def close(self) -> None:
        if self._listener:
            self._listener.close()
        self._feeds.close()
        await self._runner.cleanup()

    def _accept(self) -> asyncio.Protocol:
        """aiohttp has no limit on connections, and would let them use up the descriptors."""
        server = self._runner.server
        assert server is not None
        if len(server.connections) >= MAX_CONNECTIONS:
            return _Refusal()
        connection = server()
        timer = asyncio.get_running_loop().call_later(IDLE_S, self._expire, connection)
        self._unproven[connection] = timer
        return connection

    def _expire(self, connection: web.RequestHandler) -> None:
        del self._unproven[connection]
        connection.force_close()

    @web.middleware
    async def _keep_connection(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """A connection may stay once the guard has let one of its requests through."""
        if timer := self._unproven.pop(request.protocol, None):
            timer.cancel()
        return await handler(request)


class _Refusal(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        transport.write(
            b"HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n"
            b"over the limit of %d connections" % MAX_CONNECTIONS
        )
        transport.close()


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _file_handler(path: Path) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        kind = _CONTENT_TYPES[path.suffix]
        return web.Response(body=path.read_bytes(), content_type=kind, charset="utf-8")

    return handle
