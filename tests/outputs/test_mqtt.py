import json
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from stirwave.errors import UserError
from stirwave.ingest.requests import CalibrateRequest
from stirwave.layout import Layout, Link
from stirwave.outputs import home_assistant, hub, mqtt
from stirwave.outputs.state import describe_site
from tests.live import wait_for
from tests.outputs.broker import Broker, Listener, program
from tests.outputs.rig import (
    AWKWARD,
    Rig,
    bedroom,
    clients,
    gesture,
    lab,
    link,
    location,
    presence,
    settings,
    status,
    zone,
)
from tests.waiting import ended

BUSY = [link("a"), presence("occupied", motion=True), location(1, 5), zone("occupied")]


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as running:
        yield running


@pytest.fixture
def home(broker):
    with Listener(broker) as listener:
        yield listener


def test_discovery_state_and_a_gesture_that_is_not_retained(broker, home):
    with Rig(mqtt={"port": broker.port}) as rig:
        home.wait_for("Calibrate", "available")
        assert home.reads("Occupancy") == home.reads("Gesture") == "unavailable"
        rig.publish([*BUSY, gesture()])
        topic = home.entities()["Gesture"]["state_topic"]
        fired = json.loads(wait_for(lambda: home.payloads(topic))[0])
        assert (fired["event_type"], fired["confidence"]) == ("clap", 0.93)
        assert home.entities()["Gesture"]["event_types"] == ["clap", "sweep"]
        assert home.payloads("stirwave/lab_f00d/events/presence") == [BUSY[1].model_dump_json()]

        with Listener(broker) as late:
            readings = [late.reads(name) for name in ("Occupancy", "Motion", "People", "desk")]
            assert readings == ["ON", "ON", "2", "ON"]
            assert not [m for m in late.messages if b"confidence" in m.payload]
    home.wait_for("Occupancy", "unavailable")


def test_lost_input_and_a_stall_are_unavailable_and_never_vacant(broker, home, monkeypatch):
    with Rig(mqtt={"port": broker.port}) as rig:
        rig.publish(BUSY)
        home.wait_for("Occupancy", "ON")
        rig.publish([link("a", "silent"), presence("unknown")])
        for name in ("Occupancy", "Motion", "People", "desk", "Gesture"):
            home.wait_for(name, "unavailable")
        assert "OFF" not in home.payloads(home.entities()["Occupancy"]["state_topic"])

        rig.publish([presence("vacant")])
        rig.publish_status(status())
        home.wait_for("Occupancy", "OFF")
        monkeypatch.setattr(hub, "STALL_S", 0)
        home.wait_for("Occupancy", "unavailable")


def test_a_daemon_with_more_descriptors_than_select_takes_connects_and_leaves_a_will(broker, home):
    script = (
        "import os, resource\n"
        "from tests.outputs.rig import *\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))\n"
        "taken = [os.dup(0) for _ in range(1100)]\n"
        f"with Rig(mqtt={{'port': {broker.port}}}) as rig:\n"
        "    rig.publish([presence('vacant')])\n"
        "    input()"
    )
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", script]
    with ended(subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE)) as child:
        home.wait_for("Occupancy", "OFF")
        child.kill()
    home.wait_for("Occupancy", "unavailable")
    with Listener(broker) as late:
        assert late.reads("Occupancy") == "unavailable"


def test_a_restarted_broker_gets_the_state_and_no_gesture_from_the_outage(tmp_path, caplog):
    broker = Broker(tmp_path)
    with Rig(mqtt={"port": broker.port}) as rig:
        rig.publish(BUSY)
        with broker, Listener(broker) as home:
            home.wait_for("Occupancy", "ON")
        wait_for(lambda: "was closed" in caplog.text)
        rig.publish([gesture(), presence("vacant")])
        with broker, Listener(broker) as home:
            home.wait_for("Occupancy", "OFF")
            assert not [m for m in home.messages if b"confidence" in m.payload]


def test_a_restarted_home_assistant_is_told_everything_again(broker, home):
    with Rig(mqtt={"port": broker.port}) as rig:
        rig.publish(BUSY)
        home.wait_for("desk", "ON")
        entities = home.entities()
        home.messages.clear()
        home.client.publish("homeassistant/status", "online")
        home.wait_for("desk", "ON")
        assert home.entities() == entities


def test_two_sites_of_one_name_do_not_collide(broker, home, tmp_path):
    layout = Layout(links=[Link(name="a")])
    one, two = (describe_site("room", layout, path=tmp_path / f / "site.toml") for f in "12")
    with Rig(one, mqtt={"port": broker.port}) as a, Rig(two, mqtt={"port": broker.port}) as b:
        a.publish([presence("occupied")])
        b.publish([presence("vacant")])

        def occupancies():
            found = [c for c in home.configs().values() if c["name"] == "Occupancy"]
            return sorted(home.latest().get(config["state_topic"], "") for config in found)

        wait_for(lambda: occupancies() == ["OFF", "ON"])
        configs = home.configs().values()
        assert len({config["unique_id"] for config in configs}) == len(configs)
        assert len({config["device"]["identifiers"][0] for config in configs}) == 2
        home.client.publish(f"stirwave/room_{two.fingerprint}/calibrate", "PRESS")
        wait_for(lambda: b.requests)
        assert (a.requests, b.requests) == ([], [CalibrateRequest()])
        assert "offline" not in home.payloads(f"stirwave/room_{one.fingerprint}/status")


def test_a_retained_press_takes_no_baseline(broker, home):
    home.client.publish("stirwave/lab_f00d/calibrate", "PRESS", retain=True)
    home.settle()
    with Rig(mqtt={"port": broker.port}) as rig:
        home.wait_for("Calibrate", "available")
        home.client.publish(home.entities()["Calibrate"]["command_topic"], "PRESS")
        wait_for(lambda: rig.requests)
    assert len(rig.requests) == 1


@pytest.mark.parametrize("change", ["reload", "restart"])
def test_only_what_the_site_can_sense_stays_announced(broker, home, change):
    table = {"port": broker.port, "id": "room"}
    expected = {"Occupancy", "Motion", "Baseline", "Calibrate"}
    expected |= {"a state", "a rate", "a loss", "a signal"}
    with Rig(mqtt=table) as rig:
        rig.publish(BUSY)
        home.wait_for("desk", "ON")
        if change == "reload":
            rig.reload(settings(mqtt=table), bedroom())
            wait_for(lambda: home.reads("a signal", "bedroom") and not home.entities())
    with Rig(bedroom(), mqtt=table):
        wait_for(lambda: set(home.entities("bedroom")) == expected and not home.entities())
        wait_for(lambda: not [topic for topic in home.latest() if "zone_desk" in topic])


def test_diagnostics_wait_for_their_turn(broker, home, monkeypatch):
    monkeypatch.setattr(mqtt, "DIAGNOSTICS_S", 1e6)
    with Rig(mqtt={"port": broker.port}) as rig:
        home.wait_for("a state", "silent")
        for step in range(50):
            rig.publish_status(status(rate_hz=step))
            rig.publish([link("a", ["degraded", "ok"][step % 2])])
        rig.publish([presence("vacant")])
        home.wait_for("Occupancy", "OFF")
        monkeypatch.setattr(mqtt, "DIAGNOSTICS_S", 0)
        home.wait_for("a rate", "49.0")
        assert home.payloads(home.entities()["a state"]["state_topic"]) == ["silent", "ok"]


def test_names_stay_out_of_topics_and_apart():
    site = lab(AWKWARD, links=["a b", "a_b", "a/b", "客厅", "卧室"], zone=AWKWARD)
    topics = home_assistant.Topics(settings(mqtt={}).mqtt, site)
    messages = home_assistant.discovery_messages(site, topics)
    assert len(messages) == 7 + 4 * 5
    for topic, payload in messages.items():
        assert re.fullmatch(r"homeassistant/[a-z_]+/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert re.fullmatch(r"stirwave/[\w-]+/[\w-]+", json.loads(payload)["unique_id"], re.ASCII)
        assert json.loads(payload)["device"]["name"] == AWKWARD


def test_tls_with_a_password_from_a_file(tmp_path, caplog):
    cert, key, users, password = (tmp_path / name for name in ("cert", "key", "users", "password"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=broker"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([program("openssl"), *request.split(), *files], check=True, capture_output=True)
    subprocess.run(
        [program("mosquitto_passwd"), "-c", "-b", users, "me", "s3cret pass"], check=True
    )

    def sign_in(client):
        client.tls_set(cert)
        client.username_pw_set("me", "s3cret pass")

    lines = (f"certfile {cert}", f"keyfile {key}", f"password_file {users}")
    with Broker(tmp_path, *lines) as broker, Listener(broker, sign_in) as home:
        table = {"port": broker.port, "tls": True, "username": "me", "password_file": password}
        password.write_text("s3cret typo\n")
        with Rig(mqtt=table):
            wait_for(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)
        with Rig(mqtt={**table, "ca_file": cert}):
            wait_for(lambda: "Not authorized" in caplog.text)
        with pytest.raises(UserError, match="cannot use"):
            Rig(mqtt={**table, "ca_file": users}).start()
        password.write_text("s3cret pass\n")
        with Rig(mqtt={**table, "ca_file": cert}):
            home.wait_for("Calibrate", "available")
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "answer", [b"\x20\x02\x00\x01", b"\x20\x02\x00\x00\x90\x01\x00"], ids=["old", "malformed"]
)
def test_the_bridge_outlives_a_broker_that_it_cannot_understand(tmp_path, answer, caplog):
    broker = Broker(tmp_path)
    server = socket.create_server(("127.0.0.1", broker.port))
    with server, Rig(mqtt={"port": broker.port}) as rig, server.accept()[0] as connection:
        server.close()
        connection.recv(1024)
        connection.sendall(answer)
        wait_for(lambda: "trying again" in caplog.text)
        with broker:
            wait_for(lambda: clients(rig.url, "mqtt"))


def test_a_broker_that_never_answers_is_given_up_and_holds_up_no_stop(monkeypatch, caplog):
    monkeypatch.setattr("stirwave.outputs.broker.KEEPALIVE_S", 1)
    server = socket.create_server(("127.0.0.1", 0))
    with server, Rig(mqtt={"port": server.getsockname()[1]}):
        wait_for(lambda: "was closed" in caplog.text)
    assert "left behind" not in caplog.text
