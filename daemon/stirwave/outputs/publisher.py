"""Events over ZeroMQ, as two frames: a topic such as `presence/live`, and the event's JSON.

A subscriber first gets the events that still hold, under `presence/state` and so on. A plain
publisher could only repeat those to everybody, so this is an XPUB socket in manual mode: we enter
each subscription ourselves, and subscribe the newcomer to the `/state` topics just while we send.

ZeroMQ hides a lost connection, so a subscriber that asks for `heartbeat` gets one each second.
"""

import asyncio
from typing import get_args

import zmq
import zmq.asyncio
from zmq.utils import z85
from zmq.utils.monitor import parse_monitor_message

from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.outputs.sink import Sink
from stirwave.outputs.state import Board, Heartbeat
from stirwave.site.outputs import MAX_CLIENTS, PublisherSettings

MAX_BACKLOG_MESSAGES = 4096  # for each subscriber; above the state of the largest site
LINGER_MS = 200
HANDSHAKE_MS = 5000  # a connection that is refused, or says nothing, is closed after this
KEEPALIVE_S = 60  # frees the place of a subscriber whose host has vanished

_HEARTBEAT = "heartbeat/live"
_TYPES: list[str] = [kind.model_fields["type"].default for kind in get_args(Event)]


class Publisher(Sink):
    def __init__(self, settings: PublisherSettings, secret_key: bytes | None, board: Board) -> None:
        self._settings = settings
        self._secret_key = secret_key
        self._board = board
        self._peers: set[int] = set()  # descriptors of open connections
        self._tasks: list[asyncio.Task[None]] = []
        self._context = zmq.asyncio.Context()
        # Connections take the value that held at bind. With the default, one that ends during
        # the stop with events unsent is waited for without end.
        self._context.setsockopt(zmq.LINGER, LINGER_MS)
        self._socket = self._context.socket(zmq.XPUB)
        # Kept until the stop, because libzmq blocks when it reports to a closed monitor.
        self._monitor = self._socket.get_monitor_socket(zmq.EVENT_ACCEPTED | zmq.EVENT_DISCONNECTED)

    async def open(self) -> None:
        socket, settings = self._socket, self._settings
        socket.set(zmq.XPUB_MANUAL, 1)
        socket.set(zmq.SNDHWM, MAX_BACKLOG_MESSAGES)
        socket.set(zmq.MAXMSGSIZE, 4096)  # subscribers send only handshakes and topics
        socket.set(zmq.HANDSHAKE_IVL, HANDSHAKE_MS)
        socket.set(zmq.TCP_KEEPALIVE, 1)
        socket.set(zmq.TCP_KEEPALIVE_IDLE, KEEPALIVE_S)
        socket.set(zmq.IPV6, ":" in settings.host)
        socket.set(zmq.ZAP_DOMAIN, b"events")  # so that we are asked even without CURVE
        if self._secret_key:
            socket.set(zmq.CURVE_SERVER, 1)
            socket.set(zmq.CURVE_SECRETKEY, self._secret_key)
        gate = self._context.socket(zmq.REP)
        gate.bind("inproc://zeromq.zap.01")
        try:
            socket.bind(f"tcp://{settings.bind_address()}")
        except zmq.ZMQError as error:
            raise UserError(
                f"cannot publish on {settings.host}, port {settings.port}: "
                f"{zmq.strerror(error.errno or 0)}; set another under [outputs.publisher]"
            ) from None
        port = int(socket.get_string(zmq.LAST_ENDPOINT).rpartition(":")[2])
        self.address = f"tcp://{settings.address(port)}"
        jobs = (self._count_peers(), self._admit(gate), self._welcome())
        self._tasks = [asyncio.create_task(job) for job in jobs]

    def send(self, events: list[Event]) -> None:
        for event in events if self._peers else ():
            self._send(event, "live")

    def beat(self) -> None:
        if self._peers:
            self._send(self._board.heartbeat(), "live")

    def count_clients(self) -> int:
        return len(self._peers)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._socket.disable_monitor()
        self._context.destroy()

    def _send(self, event: Event | Heartbeat, suffix: str) -> None:
        """Never waits: a publishing socket drops what a full subscriber cannot take."""
        frames = [f"{event.type}/{suffix}".encode(), event.model_dump_json().encode()]
        self._socket.send_multipart(frames, zmq.DONTWAIT)

    async def _count_peers(self) -> None:
        while True:
            change = parse_monitor_message(await self._monitor.recv_multipart())
            if change["event"] == zmq.EVENT_ACCEPTED:
                self._peers.add(int(change["value"]))
            else:
                self._peers.discard(int(change["value"]))

    async def _admit(self, gate: zmq.asyncio.Socket) -> None:
        """Answers libzmq's authentication requests (ZAP, RFC 27)."""
        allowed = {key.encode() for key in self._settings.subscriber_keys}
        while True:
            version, request, _, _, _, mechanism, *keys = await gate.recv_multipart()
            if len(self._peers) > MAX_CLIENTS:
                verdict = [b"400", b"over the limit of %d clients" % MAX_CLIENTS]
            elif allowed and not (mechanism == b"CURVE" and z85.encode(keys[0]) in allowed):
                verdict = [b"400", b"unknown key"]
            else:
                verdict = [b"200", b"OK"]
            await gate.send_multipart([version, request, *verdict, b"", b""])

    async def _welcome(self) -> None:
        """Options apply to the peer whose subscription was read last.

        libzmq forgets that peer when it notices another one leave, which it can do in any call
        but setting an option. An awaited read makes such calls, so this reads through a shadow.
        """
        shadow: zmq.Socket[bytes] = zmq.Socket.shadow(self._socket.underlying)
        while True:
            await self._socket.poll()
            message = shadow.recv(zmq.DONTWAIT)
            # An unsubscription needs no work, because the subscriber filters too.
            if message[:1] == b"\x01":
                self._subscribe(message[1:].decode(errors="replace"))
            await asyncio.sleep(0)  # a ready socket never yields by itself

    def _subscribe(self, prefix: str) -> None:
        live, state = (
            [topic for kind in _TYPES if (topic := f"{kind}/{suffix}").startswith(prefix)]
            for suffix in ("live", "state")
        )
        if prefix and _HEARTBEAT.startswith(prefix):  # "everything" means every event
            live.append(_HEARTBEAT)
        for topic in live + state:
            self._socket.set_string(zmq.SUBSCRIBE, topic)
        for event in self._board.standing():
            if f"{event.type}/state" in state:
                self._send(event, "state")
        for topic in state:
            self._socket.set_string(zmq.UNSUBSCRIBE, topic)
