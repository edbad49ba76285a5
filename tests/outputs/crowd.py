"""Many open pages, and clients that never read."""

import asyncio
import threading
from contextlib import contextmanager

import aiohttp

from tests.outputs.rig import open_raw

_UPGRADE = (
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
)


def deaf_page(url):
    """A socket that asks for all that a page gets, and never reads."""
    raw = open_raw(url, "/api/live", _UPGRADE)
    raw.recv(1)
    raw.sendall(b"\x81\x85\0\0\0\0link1")  # a masked text frame
    return raw


@contextmanager
def open_pages(url, count):
    """Gives the number of spectra that each page has had so far."""
    spectra = [0] * count
    is_done = threading.Event()

    async def read(session, index):
        async with session.ws_connect(f"{url}/api/live") as socket:
            await socket.send_str("link1")
            async for message in socket:
                spectra[index] += message.type is aiohttp.WSMsgType.BINARY
                if is_done.is_set():
                    break

    async def read_all():
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(read(session, index) for index in range(count)))

    thread = threading.Thread(target=asyncio.run, args=[read_all()], daemon=True)
    thread.start()
    try:
        yield spectra
    finally:
        is_done.set()
        thread.join()
