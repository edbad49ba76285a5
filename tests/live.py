"""A real daemon for tests, in a thread or as a process, on free ports."""

import contextlib
import json
import secrets
import socket
import subprocess
import sys
import threading
from pathlib import Path

from stirwave.client import Client, UnreachableError
from stirwave.ingest.daemon import Daemon
from stirwave.site.file import load_site
from tests.waiting import PATIENCE_S, end, wait_for

STIRWAVE = Path(sys.executable).with_name("stirwave")
COLLECTOR = STIRWAVE.with_name("stirwave-collector")


def free_ports(count=3):
    """The first of `count` free ports in a row, as `stirwave init --port` needs."""
    while True:
        first = 10_000 + secrets.randbelow(20_000)  # below the ports that the kernel hands out
        with contextlib.suppress(OSError), contextlib.ExitStack() as held:
            for port in range(first, first + count):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def write_site(folder, text='[[links]]\nname = "a"'):
    """`text` with tables that listen on free ports of loopback."""
    port = free_ports()
    path = Path(folder) / "site.toml"
    path.write_text(
        f'{text}\n[listen]\naddress = "tcp://127.0.0.1:{port}"\n'
        f"[outputs.web]\nport = {port + 1}\n[outputs.publisher]\nport = {port + 2}\n"
    )
    return path


@contextlib.contextmanager
def daemon_thread(site_path):
    """A running `Daemon`. Its events gather in its `events`."""
    events = []
    daemon = Daemon(load_site(site_path), events.extend)
    daemon.events = events
    thread = threading.Thread(target=daemon.run, daemon=True)
    thread.start()
    try:
        yield daemon
        assert thread.is_alive(), "the daemon died"
    finally:
        daemon.stop()
        thread.join(PATIENCE_S)
    assert not thread.is_alive(), "the daemon did not stop"


class Served:
    """`stirwave serve --json`, ready once entered. `start` may be a namespace's."""

    def __init__(self, site_path, start=None, **options):
        self.client = Client.for_site(site_path)
        self.events, self.log = [], []
        command = [STIRWAVE, "serve", site_path, "--json"]
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = start(*command, **options) if start else subprocess.Popen(command, **options)
        self._readers = [
            threading.Thread(
                target=self.events.extend, args=[map(json.loads, self.process.stdout)]
            ),
            threading.Thread(target=self.log.extend, args=[self.process.stderr]),
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        try:
            wait_for(lambda: self.has_logged("live page") or self.process.poll() is not None)
            assert self.process.poll() is None, self.log
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def has_logged(self, text):
        return any(text in line for line in self.log)

    def status_when(self, condition):
        def matching():
            with contextlib.suppress(UnreachableError):
                return condition(status := self.client.status()) and status

        return wait_for(matching)

    def stop(self):
        with self.process:
            end(self.process)
            for reader in self._readers:
                reader.join()
        return self.process.returncode
