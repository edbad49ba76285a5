import re
import subprocess
import sys
from pathlib import Path

import pytest

from stirwave.client import Client, UnreachableError
from stirwave.errors import UserError
from stirwave.ingest.requests import CalibrateRequest, CaptureRequest
from tests.live import free_ports
from tests.outputs.rig import Rig, gesture, lab, link, presence, status, zone

MANUAL = Path(__file__).parents[2] / "docs" / "events.md"


def test_state_status_and_commands():
    with Rig() as rig:
        client = Client(rig.url)
        with pytest.raises(UnreachableError, match="starting"):
            client.status()
        rig.publish([presence("occupied"), gesture()])
        rig.publish_status(status())
        assert (client.status(), client.state().gestures) == (status(), (gesture(),))
        client.calibrate()
        rig.answer = b"\x00records"
        assert client.capture(2.5) == b"\x00records"
        assert rig.requests == [CalibrateRequest(), CaptureRequest(2.5)]
        rig.answer = UserError("a capture is already running")
        with pytest.raises(UserError, match="already running"):
            client.capture(1)


def test_a_replay_takes_no_commands():
    with Rig(replay=True) as rig, pytest.raises(UserError, match="replay"):
        Client(rig.url).calibrate()


def test_events_turn_unknown_when_the_daemon_goes_and_resume_when_it_is_back():
    web = {"port": free_ports(1)}
    with Rig(web=web) as rig:
        rig.publish([presence("vacant"), zone("vacant")])
        events = Client(rig.url).events()
        assert [next(events), next(events)] == [presence("vacant"), zone("vacant")]
        rig.publish([gesture(t=2)])
    assert next(events) == gesture(t=2)
    assert [next(events).state, next(events).state] == ["unknown", "unknown"]
    with Rig(web=web) as rig:
        rig.publish([link(t=3), presence("occupied", t=4)])
        assert [next(events), next(events)] == [link(t=3), presence("occupied", t=4)]


def test_a_site_file_leads_to_its_own_daemon_and_no_other(tmp_path, token_file):
    port = free_ports(1)
    site = tmp_path / "café.toml"
    web = f'[outputs.web]\nport = {port}\ntoken_file = "{token_file.name}"'
    site.write_text(f'[[links]]\nname = "a"\n{web}')
    with pytest.raises(UnreachableError, match=f"no daemon answers at http://127.0.0.1:{port}"):
        Client.for_site(site).state()
    with Rig(lab("café"), web={"port": port, "token_file": token_file}):
        assert Client.for_site(site).state().site.name == "café"
    with Rig(lab("attic"), web={"port": port}) as other, pytest.raises(UserError, match="attic"):
        Client.for_site(site).calibrate()
    assert other.requests == []


@pytest.mark.parametrize("url", ["localhost:7431", "tcp://localhost:1", "http://a:b", "http://["])
def test_a_wrong_address_is_a_user_error(url):
    with pytest.raises(UserError, match="not an address"):
        Client(url)


@pytest.mark.parametrize("library", ["stirwave.client", "zmq"])
def test_the_subscribers_in_the_manual_run(library):
    blocks = re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    example = next(block for block in blocks if re.search(f"(from|import) {library}", block))
    assert len(example.splitlines()) <= 10
    with Rig() as rig:
        rig.publish([presence("occupied")])
        example = example.replace("http://127.0.0.1:7431", rig.url)
        example = example.replace("tcp://127.0.0.1:7432", rig.publisher_address)
        command = [sys.executable, "-u", "-c", example]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            try:
                assert "occupied" in child.stdout.readline()
                rig.publish([gesture()])
                assert "clap" in child.stdout.readline()
            finally:
                child.kill()
