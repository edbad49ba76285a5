"""Who may connect, on a site that `stirwave init` wrote."""

import re
import signal
import socket
import subprocess

import pytest
import zmq
from pydantic import ValidationError

from stirwave.errors import UserError
from stirwave.ingest.listener import Listener
from stirwave.ingest.problems import Problems
from stirwave.simulator import grid_links
from stirwave.site.keys import read_secret_key
from stirwave.site.listen import Listen
from stirwave.site.template import write_site
from stirwave_collector import config, wire
from tests.ingest.peer import Peer, make_records
from tests.live import COLLECTOR, daemon_thread, free_ports, wait_for


@pytest.fixture
def daemon(tmp_path):
    links = [link.model_copy(update={"width_mhz": 20}) for link in grid_links().links[:2]]
    layout = grid_links().model_copy(update={"links": links})
    write_site(tmp_path / "site.toml", layout, "127.0.0.1", free_ports())
    with daemon_thread(tmp_path / "site.toml") as running:
        yield running


def keys(folder, name):
    host = config.load(folder / "hosts" / name)
    return host.daemon_key, host.secret_key


def test_a_key_may_send_only_its_own_links(daemon, tmp_path, caplog):
    with Peer(daemon.address, "link1", keys=keys(tmp_path, "link1")) as peer:
        peer.greet()
        assert "may not send" in peer.ask(peer.heartbeat(collector="link2")).reason
        assert "may not send" in peer.ask(peer.batch(5, collector="link2")).reason
    assert "may not send the links of 'link2'" in caplog.text


def test_an_unknown_key_is_refused_with_a_message_on_both_ends(daemon, tmp_path, caplog):
    public, secret = zmq.curve_keypair()
    folder = tmp_path / "hosts" / "link1"
    (folder / config.KEY_FILE).write_bytes(secret)
    (tmp_path / "log").write_bytes(b"".join(make_records(10)))
    command = [COLLECTOR, "replay", tmp_path / "log", "--config", folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as collector:
        try:
            assert "does not know this host's key" in collector.stderr.readline()
        finally:
            collector.send_signal(signal.SIGKILL)
    wait_for(lambda: f"its key {public.decode()} is not under" in caplog.text)


def test_a_collector_without_keys_is_not_heard(daemon, caplog):
    with Peer(daemon.address, "link1") as peer:
        peer.socket.send(wire.pack(peer.heartbeat()))
        wait_for(lambda: "its daemon_key may be missing" in caplog.text)
        assert not peer.socket.poll(0)


def test_a_reload_revokes_the_key_of_an_open_connection(daemon, tmp_path):
    site = tmp_path / "site.toml"
    with Peer(daemon.address, "link1", keys=keys(tmp_path, "link1")) as peer:
        peer.greet()
        site.write_text(re.sub(r"(?m)^link1 = .*", "", site.read_text()))
        daemon.reload()
        wait_for(lambda: isinstance(peer.ask(peer.heartbeat()), wire.Refusal))


@pytest.mark.parametrize(
    "address", ["tcp://0.0.0.0:1", "tcp://*:1", "tcp://[::]:1", "tcp://eth0:1"]
)
def test_listening_off_loopback_needs_keys(address):
    with pytest.raises(ValidationError, match="needs secret_key_file"):
        Listen(address=address)
    assert not Listen(address=address, authenticate=False).uses_curve
    assert Listen().is_local


def test_a_port_or_a_socket_file_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="in use"):
        Listener(Listen(address=f"tcp://localhost:{taken.getsockname()[1]}"), Problems())
    settings = Listen(address=f"ipc://{tmp_path}/s")
    first = Listener(settings, Problems())
    with pytest.raises(UserError, match="in use"):
        Listener(settings, Problems())
    first.close()
    Listener(settings, Problems()).close()


@pytest.mark.parametrize("key", ["", "a" * 35, "#" * 40, "é" * 40, "a" * 39 + ","])
def test_what_is_not_a_key_is_named(tmp_path, key):
    (tmp_path / "key").write_text(key)
    with pytest.raises(UserError, match="not a CURVE key"):
        read_secret_key(tmp_path / "key")
    with pytest.raises(ValidationError, match="not a CURVE key"):
        Listen(secret_key_file="key", collector_keys={"a": key})
