"""One attempt to talk to the daemon: a DEALER socket that never reconnects by itself.

ZeroMQ's own reconnection would lose the messages in flight without saying which, and would not
retry at all after a refused key. So a socket lives for one connection, and says why that ended.
"""

from __future__ import annotations

import struct

import zmq

from stirwave_collector import wire
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError

_A_DAY_MS = 86_400_000
_COPY_KEYS = "copy this host's folder from the site again"
_KEYS_DIFFER = ("the daemon at {} broke off the handshake, as it does when keys differ", _COPY_KEYS)
_ENDINGS = {
    zmq.EVENT_CLOSED: ("nothing listens at {}", "start the daemon, and check its [listen] address"),
    zmq.EVENT_DISCONNECTED: ("the daemon at {} closed the connection", "see its log"),
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: ("the daemon at {} does not know this host's key", _COPY_KEYS),
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: _KEYS_DIFFER,
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: _KEYS_DIFFER,
}


class ConnectionEnded(Exception):
    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}: {remedy}")
        self.cause = cause
        self.remedy = remedy


class Connection:
    def __init__(self, config: HostConfig) -> None:
        self._address = config.daemon
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self._socket = context.socket(zmq.DEALER)
        self._socket.linger = 0
        # Not -1, with which libzmq discards the messages that arrived just before a disconnect.
        self._socket.reconnect_ivl = _A_DAY_MS
        self._socket.maxmsgsize = wire.MAX_MESSAGE_BYTES
        self._socket.rcvhwm = 64
        self._socket.ipv6 = "[" in config.daemon
        self._monitor = self._socket.get_monitor_socket(sum(_ENDINGS))
        try:
            if config.daemon_key:
                secret = config.secret_key.encode()
                self._socket.curve_serverkey = config.daemon_key.encode()
                self._socket.curve_secretkey = secret
                self._socket.curve_publickey = zmq.curve_public(secret)
            self._socket.connect(config.daemon)
        except zmq.ZMQError as error:
            self.close()
            raise CollectorError(f"cannot use {config.daemon} with these keys: {error}") from None
        # They signal only changes, so whoever wakes on one must receive until nothing is left.
        self.descriptors = (self._socket.fileno(), self._monitor.fileno())

    def send(self, message: wire.Message) -> None:
        try:
            self._socket.send(wire.pack(message), zmq.DONTWAIT)
        except zmq.Again:
            self._check_monitor()
            raise self._ending(zmq.EVENT_DISCONNECTED) from None

    def receive(self) -> wire.Ack | None:
        """The next acknowledgement, if one waits."""
        if not _has_message(self._socket):
            self._check_monitor()
            return None
        try:
            message = wire.unpack(self._socket.recv())
        except wire.WireError as error:
            raise ConnectionEnded(f"cannot understand {self._address}", str(error)) from None
        if isinstance(message, wire.Refusal):
            raise ConnectionEnded(f"the daemon at {self._address} refuses", message.reason)
        if not isinstance(message, wire.Ack):
            raise ConnectionEnded(f"{self._address} is not a stirwave daemon", "check the port")
        return message

    def silence(self) -> ConnectionEnded:
        remedy = "check the cable, the address and any firewall"
        return ConnectionEnded(f"no answer from {self._address}", remedy)

    def close(self) -> None:
        # In this order: libzmq blocks when it reports to a monitor that is already closed.
        self._socket.disable_monitor()
        self._monitor.close(linger=0)
        self._socket.close()

    def _check_monitor(self) -> None:
        if _has_message(self._monitor):
            (event,) = struct.unpack_from("=H", self._monitor.recv_multipart()[0])
            raise self._ending(event)

    def _ending(self, event: int) -> ConnectionEnded:
        cause, remedy = _ENDINGS[zmq.Event(event)]
        return ConnectionEnded(cause.format(self._address), remedy)


def _has_message(socket: zmq.Socket[bytes]) -> bool:
    return bool(int(socket.getsockopt(zmq.EVENTS)) & int(zmq.POLLIN))
