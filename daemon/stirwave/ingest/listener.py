"""The daemon's ZeroMQ sockets: the one that collectors connect to, and the check of their keys."""

import errno
import socket
from collections.abc import Callable
from typing import NamedTuple, cast

import zmq
from zmq.utils import z85
from zmq.utils.monitor import recv_monitor_message

from stirwave.errors import UserError
from stirwave.ingest.problems import Problems
from stirwave.site.keys import read_secret_key
from stirwave.site.listen import Listen
from stirwave_collector import wire

_QUEUED_MESSAGES = 16  # for each collector; beyond it, TCP holds that collector back
_ZAP_ADDRESS = "inproc://zeromq.zap.01"
# Where the collector is the first to see a mismatch, all that shows here is that it hung up.
_FAILED_HANDSHAKE = zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
# Plain numbers, since arithmetic on pyzmq's enumerations costs as much as a send.
_AT_ONCE, _AT_ONCE_WITH_MORE = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)


class Envelope(NamedTuple):
    route: bytes
    key: str | None  # the public key that the sender has proved; None without CURVE
    data: bytes | memoryview


class Listener:
    def __init__(self, settings: Listen, problems: Problems) -> None:
        self.settings = settings  # a reload may change the collectors' keys
        self._problems = problems
        self._uses_curve = settings.uses_curve
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 0)
        try:
            self._zap = self._context.socket(zmq.REP)
            self._zap.bind(_ZAP_ADDRESS)
            self._router = self._open_router()
            self._monitor = self._router.get_monitor_socket(_FAILED_HANDSHAKE)
            self._bind()
        except BaseException:
            self._context.destroy()
            raise
        self.address = self._router.getsockopt_string(zmq.LAST_ENDPOINT)
        self._poller = zmq.Poller()
        self._poller.register(self._router, zmq.POLLIN)
        self._readers: dict[zmq.Socket | int, Callable[[], None]] = {}
        self.watch(self._zap, self._check_key)
        self.watch(self._monitor, self._report_handshake)

    def watch(self, source: zmq.Socket | int, read: Callable[[], None]) -> None:
        """When `source` can be read, `wait` calls `read` and ends."""
        self._poller.register(source, zmq.POLLIN)
        self._readers[source] = read

    def wait(self, timeout_us: int) -> None:
        """Returns once there may be a message. Meanwhile it admits and refuses connections."""
        for ready, _ in self._poller.poll(max(0, -(-timeout_us // 1000))):
            if ready is not self._router:
                self._readers[ready]()

    def receive(self) -> Envelope | None:
        try:
            route = self._router.recv(_AT_ONCE)
        except zmq.Again:
            return None
        frame = self._router.recv(copy=False)
        key = cast(str, frame.get("User-Id")) if self._uses_curve else None
        data: bytes | memoryview = frame.buffer
        while frame.more:  # a message has one frame, so this one is refused as empty
            frame, data = self._router.recv(copy=False), b""
        return Envelope(route, key, data)

    def send(self, route: bytes, message: wire.Message) -> bool:
        """Never blocks. False says that the connection has gone."""
        try:
            self._router.send(route, _AT_ONCE_WITH_MORE)
        except zmq.ZMQError as error:
            return error.errno != zmq.EHOSTUNREACH
        self._router.send(wire.pack(message), _AT_ONCE)
        return True

    def close(self) -> None:
        # The last acknowledgements must leave, or the next daemon would get those batches too.
        self._router.close(linger=500)
        self._context.destroy()

    def _open_router(self) -> zmq.Socket:
        router = self._context.socket(zmq.ROUTER)
        router.router_mandatory = True
        router.rcvhwm = _QUEUED_MESSAGES
        # libzmq drops the connection without a word, so leave room for a refusal that explains.
        router.maxmsgsize = 2 * wire.MAX_MESSAGE_BYTES
        router.backlog = 512
        router.tcp_keepalive, router.tcp_keepalive_idle, router.tcp_keepalive_intvl = 1, 30, 5
        router.ipv6 = "[" in self.settings.address
        if self._uses_curve:
            assert self.settings.secret_key_file is not None
            router.curve_secretkey = read_secret_key(self.settings.secret_key_file)
            router.curve_server = True
            router.zap_domain = b"stirwave"
        return router

    def _bind(self) -> None:
        address = self.settings.address
        try:
            if address.startswith("ipc://") and _is_served(address.removeprefix("ipc://")):
                raise zmq.ZMQError(errno.EADDRINUSE)
            # libzmq binds to numbers and interface names only.
            self._router.bind(address.replace("//localhost:", "//127.0.0.1:"))
        except zmq.ZMQError as error:
            cause = {
                errno.EADDRINUSE: "the port is in use; is a daemon running already?",
                errno.ENODEV: "that is not an address of this machine",
                errno.EADDRNOTAVAIL: "that is not an address of this machine",
            }.get(error.errno or 0, error.strerror)
            raise UserError(f"cannot listen on {address}: {cause}") from None

    def _check_key(self) -> None:
        """Answers one request of ZeroMQ's authentication protocol, RFC 27."""
        version, request, _, host, _, _, secret = self._zap.recv_multipart()
        key = z85.encode(secret)
        if key.decode() in self.settings.collector_keys.values():
            self._zap.send_multipart([version, request, b"200", b"OK", key, b""])
            return
        self._zap.send_multipart([version, request, b"400", b"unknown key", b"", b""])
        self._problems.report(
            "key",
            f"refused {host.decode() or 'a local process'}: "
            f"its key {key.decode()} is not under [listen.collector_keys]",
        )

    def _report_handshake(self) -> None:
        recv_monitor_message(self._monitor)
        likely = (
            "its daemon_key may be missing, or not this daemon's"
            if self._uses_curve
            else "it may use keys, where this site has none"
        )
        self._problems.report("handshake", f"a handshake failed; if that was a collector, {likely}")


def _is_served(path: str) -> bool:
    """libzmq would take over another daemon's socket file without a word."""
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(path) == 0
