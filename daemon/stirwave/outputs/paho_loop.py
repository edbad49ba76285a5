"""Runs one connection of a paho client on the event loop.

paho's own loop waits in select(), which cannot take a descriptor above 1023, and a large site has
more than that open.
"""

import asyncio
import ssl
import threading
from concurrent.futures import Future
from typing import Any

from paho.mqtt.client import Client

_BEAT_S = 1.0
_FAREWELL_S = 1.0


async def run(client: Client) -> None:
    """Connects as `connect_async` has said, and returns when the connection has ended.

    If cancelled, it gives what is unsent a moment to leave, and disconnects cleanly.
    """
    await _connect(client)
    sock: Any = client.socket()
    if sock is None:
        return
    loop = asyncio.get_running_loop()
    ended: asyncio.Future[Exception | None] = loop.create_future()

    def end(error: Exception | None = None) -> None:
        loop.remove_reader(sock)
        loop.remove_writer(sock)
        client.on_socket_close = None
        client.on_socket_register_write = client.on_socket_unregister_write = None
        ended.set_result(error)

    def read() -> None:
        try:
            client.loop_read()
            while isinstance(sock, ssl.SSLSocket) and sock.pending():  # decrypted, but not read
                client.loop_read()
        except Exception as error:
            end(error)

    def stop_writing(*_: object) -> None:
        loop.remove_writer(sock)

    client.on_socket_register_write = lambda *_: loop.add_writer(sock, client.loop_write)
    client.on_socket_unregister_write = stop_writing
    client.on_socket_close = lambda *_: end()
    loop.add_reader(sock, read)
    try:
        while not ended.done():
            client.loop_misc()  # the keep-alive
            await asyncio.wait([ended], timeout=_BEAT_S)
        if error := ended.result():
            raise error
    except asyncio.CancelledError:
        client.disconnect()
        await asyncio.wait([ended], timeout=_FAREWELL_S)
        raise
    finally:
        if not ended.done():
            end()
        sock.close()


async def _connect(client: Client) -> None:
    """paho blocks here. An executor's thread would hold up the exit, so it gets one of its own."""
    attempt: Future[object] = Future()
    attempt.set_running_or_notify_cancel()

    def connect() -> None:
        try:
            attempt.set_result(client.reconnect())
        except Exception as error:
            # paho leaves the socket of a failed handshake open, and the traceback would keep it.
            attempt.set_exception(error.with_traceback(None))

    threading.Thread(target=connect, name="mqtt", daemon=True).start()
    try:
        await asyncio.wrap_future(attempt)
    except asyncio.CancelledError:
        attempt.add_done_callback(lambda _: client.disconnect())
        raise
