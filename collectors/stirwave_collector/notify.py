"""Tells systemd that a service is ready and that its loop makes progress, as sd_notify(3) does."""

from __future__ import annotations

import contextlib
import os
import socket
import time


class Notifier:
    """Does nothing outside systemd, and never blocks."""

    def __init__(self) -> None:
        # Taken out of the environment, so that child processes do not speak for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._interval_s = int(os.environ.pop("WATCHDOG_USEC", "0")) / 1e6 / 4
        self._fed_s = -self._interval_s

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        """Follow it with `ready`, whether or not the reload worked."""
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        self._send("STATUS=" + " ".join(text.split()))

    def progress(self) -> None:
        """Call it on each turn of the main loop. It feeds the watchdog four times a period."""
        if self._interval_s and (now_s := time.monotonic()) - self._fed_s >= self._interval_s:
            self._fed_s = now_s
            self._send("WATCHDOG=1")

    def _send(self, text: str) -> None:
        if not self._address:
            return
        # A busy systemd may refuse one datagram, which must not stop the service.
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
            out.sendto(text.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
