import asyncio
import json
import struct
from contextlib import ExitStack

import aiohttp
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from stirwave.events import parse_event
from stirwave.outputs import web
from stirwave.sensing.spectra import LatestSpectra
from stirwave.site.outputs import MAX_CLIENTS
from tests.live import wait_for
from tests.outputs.rig import (
    AWKWARD,
    Rig,
    clients,
    fetch,
    gesture,
    lab,
    link,
    location,
    open_raw,
    presence,
    status,
    zone,
)


def on_socket(url, conversation):
    async def talk():
        async with aiohttp.ClientSession() as session, session.ws_connect(url) as socket:
            return await conversation(socket)

    return asyncio.run(talk())


def test_a_late_websocket_gets_the_state_but_no_old_gesture_and_then_each_event():
    standing = [link(t=1), presence("occupied", t=3), location(2, t=4)]

    async def conversation(socket):
        first = [parse_event(await socket.receive_str()) for _ in standing]
        rig.publish([gesture("sweep", t=6)])
        return first, parse_event(await socket.receive_str())

    with Rig() as rig:
        rig.publish([presence("vacant", t=0.5), *standing, gesture(t=5)])
        assert on_socket(f"{rig.url}/api/events", conversation) == (standing, gesture("sweep", t=6))


def test_spectra_go_only_to_a_page_that_asks_and_keep_their_values():
    raw = np.random.default_rng(0).random((2, 16, 121), np.float32)
    block = LatestSpectra(10 + np.arange(16) / 100, (0, 1), raw, raw * 2)

    async def conversation(socket):
        assert (await socket.receive_json())["type"] == "state"
        assert not rig.wants_spectra
        await socket.send_str("b")
        await asyncio.to_thread(wait_for, lambda: rig.wants_spectra)
        rig.publish_spectra(block)
        return await anext(m.data async for m in socket if m.type is aiohttp.WSMsgType.BINARY)

    with Rig() as rig:
        packed = on_socket(f"{rig.url}/api/live", conversation)
        wait_for(lambda: not rig.wants_spectra)
    first, last, *peaks, frames, bins, shown, count = struct.unpack_from("<ddffHHHH", packed)
    assert (first, last, shown, count) == (10, 10.15, 1, 2)
    levels = np.frombuffer(packed[36:], np.uint8).reshape(2, frames, bins)
    values = (levels / 255) ** 2 * np.reshape(peaks, (2, 1, 1))
    np.testing.assert_allclose(values, [raw[1], raw[1] * 2], atol=0.01)


def test_health_tells_a_silent_link_from_a_dead_daemon():
    with Rig() as rig:
        rig.publish([link("a"), link("b", "silent")])
        response = fetch(rig.url, "/healthz")
        assert response.status == 200
        assert json.loads(response.text) == {"status": "degraded", "links": 2, "links_ok": 1}
        rig.publish([link("b")])
        assert json.loads(fetch(rig.url, "/healthz").text)["status"] == "ok"


def scrape(url, name):
    families = text_string_to_metric_families(fetch(url, "/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {tuple(sorted(s.labels.values())): s.value for s in samples if s.name == name}


def test_metrics_keep_names_as_text_and_leave_out_what_is_unknown():
    with Rig(lab(links=[AWKWARD], zone=AWKWARD)) as rig:
        assert scrape(rig.url, "stirwave_motion") == scrape(rig.url, "stirwave_people") == {}
        assert scrape(rig.url, "stirwave_presence")["lab", "vacant"] == 0
        rig.publish([presence("occupied"), location(1, 5), zone("occupied", AWKWARD), gesture()])
        rig.publish_status(status(name=AWKWARD))
        assert scrape(rig.url, "stirwave_people") == {("lab",): 2}
        assert scrape(rig.url, "stirwave_zone_people") == {(AWKWARD, "lab"): 1}
        assert scrape(rig.url, "stirwave_link_rate_hertz") == {(AWKWARD, "lab"): 998}
        assert scrape(rig.url, "stirwave_records_total")[AWKWARD, "lab", "late"] == 2
        gestures = scrape(rig.url, "stirwave_gestures_total")
        assert gestures == {("clap", "lab"): 1, ("lab", "sweep"): 0}


@pytest.mark.parametrize("body", ["", "{", '{"seconds": NaN}', '{"seconds": -1}', "[" * 5000])
def test_a_bad_capture_never_reaches_the_daemon(body):
    with Rig() as rig:
        assert fetch(rig.url, "/api/capture", "POST", body).status == 400
    assert rig.requests == []


def test_clients_past_the_limit_are_told_so_and_a_place_is_freed_when_one_leaves():
    with Rig() as rig, ExitStack() as stack:
        taken = [stack.enter_context(open_raw(rig.url, "/api/events")) for _ in range(MAX_CLIENTS)]
        wait_for(lambda: clients(rig.url, "web") == MAX_CLIENTS)
        refusal = fetch(rig.url, "/api/events")
        assert (refusal.status, refusal.text) == (503, f"over the limit of {MAX_CLIENTS} clients")
        taken[0].close()
        wait_for(lambda: clients(rig.url, "web") < MAX_CLIENTS)
        assert stack.enter_context(open_raw(rig.url, "/api/events")).recv(12) == b"HTTP/1.1 200"


def test_connections_are_limited(monkeypatch):
    monkeypatch.setattr(web, "MAX_CONNECTIONS", 5)
    monkeypatch.setattr(web, "IDLE_S", 60)
    with Rig() as rig, ExitStack() as stack:
        for _ in range(5):
            assert stack.enter_context(open_raw(rig.url, "/healthz")).recv(12) == b"HTTP/1.1 200"
        refusal = stack.enter_context(open_raw(rig.url)).recv(200)
        assert refusal.endswith(b"over the limit of 5 connections")


def test_connections_that_have_closed_do_not_count(monkeypatch):
    monkeypatch.setattr(web, "MAX_CONNECTIONS", 20)
    with Rig() as rig:
        for _ in range(40):
            assert fetch(rig.url, "/healthz", Host="evil.example").status == 403
        assert fetch(rig.url, "/healthz").status == 200


def test_a_connection_that_never_asks_is_closed_and_a_stream_is_not(monkeypatch):
    monkeypatch.setattr(web, "IDLE_S", 2)
    with Rig() as rig, open_raw(rig.url, "/api/events") as stream, open_raw(rig.url) as mute:
        assert mute.recv(1) == b""
        rig.publish([gesture()])
        assert any(b'"clap"' in line for line in stream.makefile("rb"))
