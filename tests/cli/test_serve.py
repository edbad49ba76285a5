import contextlib
import fcntl
import json
import os
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from stirwave.client import Client, UnreachableError
from stirwave.site.file import load_site
from tests.live import STIRWAVE, Served, wait_for, write_site
from tests.waiting import ended


def test_serve_tells_systemd_and_obeys_signals(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)

        def hear(word):
            wait_for(lambda: systemd.recv(999).decode().startswith(word))

        variables = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "1000000"}
        with Served(write_site(tmp_path), env=os.environ | variables) as daemon:
            for word in ("READY=1", "WATCHDOG=1", "STATUS=0 of 1 links", "WATCHDOG=1"):
                hear(word)
            daemon.process.send_signal(signal.SIGHUP)
            hear("RELOADING=1")
            hear("READY=1")
            wait_for(lambda: daemon.has_logged("reloaded"))
            wait_for(lambda: any(event["type"] == "link" for event in daemon.events))
            daemon.process.terminate()
            hear("STOPPING=1")
            assert daemon.process.wait() == 0
    assert {event["state"] for event in daemon.events if event["type"] == "presence"} == {"unknown"}


@pytest.mark.parametrize("which", ["listen", "web"])
def test_a_port_in_use_is_one_line(tmp_path, run, which):
    site = load_site(write_site(tmp_path))
    port = site.outputs.web.port if which == "web" else int(site.listen.address.split(":")[-1])
    with socket.create_server(("127.0.0.1", port)):
        (line,) = run("stirwave", "serve", site.path, status=2).stderr.splitlines()
    assert str(port) in line and "in use" in line


def test_a_terminal_that_is_never_read_does_not_hold_the_daemon(tmp_path):
    def is_silent():
        with contextlib.suppress(UnreachableError):
            return client.state().links

    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    client = Client.for_site(site := write_site(tmp_path))
    with ended(subprocess.Popen([STIRWAVE, "serve", site], stdout=writer, stderr=writer)) as daemon:
        try:
            wait_for(is_silent)
        finally:
            os.close(reader)  # a reader that goes away ends the daemon, as in any pipe
            os.close(writer)
        assert daemon.wait(60) == 0


def test_the_demo_senses_its_room_through_nine_collectors_and_ctrl_c_leaves_nothing(tmp_path):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command, variables = [STIRWAVE, "demo", "--json", "--port=0"], {"TMPDIR": str(tmp_path)}
    demo = subprocess.Popen(command, env=os.environ | variables, process_group=0, **pipes)
    with ended(demo):
        try:
            wanted = {"presence", "location", "gesture"}
            for event in map(json.loads, demo.stdout):
                if event.get("state") == "occupied" or event.get("cells") or "label" in event:
                    wanted.discard(event["type"])
                if not wanted:
                    break
            assert not wanted, demo.stderr.read()
            children = psutil.Process(demo.pid).children(recursive=True)
            assert ["stirwave_collector" in child.cmdline() for child in children] == [True] * 9
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        _, log = demo.communicate()
    assert demo.returncode == 0 and "simulated" in log and "Traceback" not in log
    assert not any(child.is_running() for child in children)
    assert not list(tmp_path.glob("stirwave*"))


def test_two_demos_that_start_together_stop_after_their_seconds(run):
    command = ["stirwave", "demo", "--seconds=0.1", "--port=0"]
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(run, *command) for _ in range(2)]
    for log in (each.result().stderr for each in results):
        assert "the live page is at http://127.0.0.1" in log and "stopped" in log
