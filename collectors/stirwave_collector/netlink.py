"""The netlink socket that the driver multicasts CSI to."""

from __future__ import annotations

import errno
import socket

from pyroute2.netlink import NETLINK_ADD_MEMBERSHIP, NETLINK_DROP_MEMBERSHIP, SOL_NETLINK
from pyroute2.netlink.connector import ConnectorSocket

from stirwave_collector import wire
from stirwave_collector.datagrams import Sink, Sorter
from stirwave_collector.errors import CollectorError
from stirwave_collector.uplink import host_time_us

# The kernel doubles this, which holds about 20 s at 1000 packets/s. The default holds a quarter.
BUFFER_BYTES = 8 << 20
_SO_RCVBUFFORCE = 33
_DATAGRAM_BYTES = 1 << 16
_KERNEL_PORT = 0


class Reader:
    """pyroute2 opens the socket and joins the group, and a plain duplicate reads it.

    pyroute2's own `get()` takes each CSI datagram for the end of a dump, hides who sent it, and
    never recovers from ENOBUFS.
    """

    def __init__(
        self, connector_id: int, counters: wire.Counters, sink: Sink, accept_user_space: bool
    ) -> None:
        self._counters = counters
        self._accept_user_space = accept_user_space
        self._sorter = Sorter(connector_id, counters, sink)
        self._buffer = memoryview(bytearray(_DATAGRAM_BYTES))
        try:
            self._connector = ConnectorSocket()
            self._connector.bind()
        except OSError as error:
            raise CollectorError(f"cannot open a netlink connector socket: {error}") from None
        self._socket = socket.socket(fileno=socket.dup(self._connector.fileno()))
        self._socket.setblocking(False)
        try:
            self._socket.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, BUFFER_BYTES)
            self._join(connector_id)
        except OSError as error:
            self.close()
            raise _cannot_join(connector_id, error) from None

    def fileno(self) -> int:
        return self._socket.fileno()

    def follow(self, connector_id: int, radio: wire.Radio) -> None:
        """Takes the host's state. A driver that was loaded late may use an unexpected group."""
        self._sorter.radio = radio
        if connector_id != self._sorter.connector_id:
            try:
                self._join(connector_id)
            except OSError as error:
                raise _cannot_join(connector_id, error) from None
            old_id, self._sorter.connector_id = self._sorter.connector_id, connector_id
            self._connector.setsockopt(SOL_NETLINK, NETLINK_DROP_MEMBERSHIP, old_id)

    def read(self) -> bool:
        """Takes one datagram, if there is one.

        At the card's pace there seldom is a second, and polling costs less than finding none.
        """
        try:
            size, (port, _groups) = self._socket.recvfrom_into(self._buffer)
        except BlockingIOError:
            return False
        except OSError as error:
            if error.errno != errno.ENOBUFS:
                raise
            self._sorter.overflow()  # what was queued before it is intact
            return True
        # The source address is the kernel's word. The header's own port field is the sender's.
        if port == _KERNEL_PORT or self._accept_user_space:
            self._sorter.accept(self._buffer[:size].tobytes(), host_time_us())
        else:
            self._counters.foreign += 1
        return True

    def close(self) -> None:
        self._socket.close()
        self._connector.close()

    def _join(self, connector_id: int) -> None:
        # This takes the group's number, where bind() would take a mask.
        self._connector.setsockopt(SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, connector_id)


def _cannot_join(connector_id: int, error: OSError) -> CollectorError:
    if isinstance(error, PermissionError):
        return CollectorError("reading CSI needs CAP_NET_ADMIN: use sudo, or the systemd unit")
    return CollectorError(f"cannot join netlink group {connector_id}: {error.strerror}")
