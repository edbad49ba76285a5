import asyncio
import socket
import threading
import time
import tracemalloc
from contextlib import ExitStack

import aiohttp
import pytest
import zmq

from stirwave.client import Client
from stirwave.errors import UserError
from stirwave.events import ModelEvent, parse_event
from stirwave.ingest.demo import simulated_collectors
from stirwave.outputs import feeds, hub
from stirwave.outputs.state import Board
from stirwave.simulator import Scene, single_link
from stirwave.site.file import load_site
from tests.live import Served, wait_for, write_site
from tests.outputs.crowd import deaf_page, open_pages
from tests.outputs.rig import (
    TOKEN,
    Rig,
    bedroom,
    clients,
    fetch,
    gesture,
    lab,
    link,
    location,
    metric,
    open_raw,
    presence,
    settings,
    status,
    zone,
)


@pytest.mark.parametrize("output", ["web", "publisher"])
def test_a_port_in_use_is_a_user_error_and_leaves_nothing_running(output):
    threads = set(threading.enumerate())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"port {port}: Address already in use.*{output}"):
            Rig(**{output: {"port": port}}).start()
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "cannot read"), (b"hunter2", "16 or more"), (b"a\nb", "one line"), (b"\xff", "UTF-8")],
)
def test_a_bad_token_file_is_named_and_not_quoted(tmp_path, content, cause):
    if content:
        (tmp_path / "token").write_bytes(content)
    with pytest.raises(UserError, match=cause) as error:
        Rig(web={"token_file": tmp_path / "token"})
    assert "hunter2" not in str(error.value)


def test_a_blocked_output_thread_costs_events_but_not_the_state_nor_the_pipeline():
    with Rig() as rig:
        release = threading.Event()
        rig._loop.call_soon_threadsafe(release.wait)
        rig.publish([presence("occupied"), link("b", "silent")])
        for step in range(3 * hub.MAX_QUEUED_EVENTS):
            rig.publish([location(1 + step % 6, t=2 + step)])
        rig.publish([location(4, t=1e5)])
        release.set()
        state = Client(rig.url).state()
        assert metric(rig.url, "stirwave_dropped_events_total") > 2 * hub.MAX_QUEUED_EVENTS - 10
    assert (state.presence.state, state.location.cells) == ("occupied", (4,))
    assert state.links == (link("b", "silent"),)


def test_an_output_that_is_stuck_shows_and_does_not_hold_up_the_stop(monkeypatch, caplog):
    monkeypatch.setattr(hub, "STOP_S", 0.1)
    release = threading.Event()
    with Rig() as rig:
        assert not rig.is_stuck
        rig._loop.call_soon_threadsafe(release.wait)
        monkeypatch.setattr(hub, "STALL_S", 0.1)
        wait_for(lambda: rig.is_stuck)
    assert "did not close" in caplog.text
    release.set()
    rig._thread.join()


def test_a_stalled_daemon_reads_as_unknown_until_it_speaks_again(monkeypatch):
    with Rig() as rig:
        rig.publish([presence("vacant"), zone("vacant"), location()])
        rig.publish_status(status(t=5))
        client = Client(rig.url)
        assert client.state().presence.state == "vacant"

        monkeypatch.setattr(hub, "STALL_S", 0)
        state = client.state()
        assert state.stalled
        assert {state.presence.state, state.zones[0].state} == {"unknown"}
        assert state.location is None
        assert fetch(rig.url, "/healthz").status == 503
        with pytest.raises(UserError, match="stalled"):
            client.calibrate()

        monkeypatch.setattr(hub, "STALL_S", 1e6)
        monkeypatch.setattr(hub, "RECOVERY_S", 1e6)
        rig.publish([presence("occupied")])
        assert client.state().presence.state == "unknown"
        monkeypatch.setattr(hub, "RECOVERY_S", 0)
        state = client.state()
        assert (state.presence.state, state.zones[0].state) == ("occupied", "vacant")
        assert [event.t for event in state.history] == [1, 5, 5]


def test_a_daemon_that_stops_takes_back_its_last_word():
    with Rig() as rig:
        rig.publish([presence("vacant")])
        events = Client(rig.url).events(reconnect=False)
        assert next(events).state == "vacant"
    assert next(events).reason == "the daemon has stopped"


def test_a_reload_forgets_what_is_gone_and_keeps_clients():
    with Rig() as rig:
        rig.publish([presence("occupied"), zone("occupied"), location(1), link("a"), link("b")])
        boards = Client(rig.url).follow(reconnect=False)
        next(boards)
        rig.reload(settings(), bedroom())
        board = next(board for board, _ in boards if board.site.name == "bedroom")
    assert board.standing() == [presence("occupied"), link("a")]


def test_a_reload_takes_a_new_token_and_survives_a_port_in_use(token_file):
    with Rig(web={"token_file": token_file}) as rig:
        old_url = rig.url
        token_file.write_text(TOKEN.upper())
        rig.reload(settings(web={"token_file": token_file}), lab())
        url = wait_for(lambda: rig.url != old_url and rig.url)
        assert fetch(url, "/healthz", Authorization=f"Bearer {TOKEN}").status == 401
        assert Client(url, TOKEN.upper()).state().site.name == "lab"

        with socket.create_server(("127.0.0.1", 0)) as taken:
            reopening = rig.reload(settings(web={"port": taken.getsockname()[1]}), lab())
            assert "already in use" in str(reopening.exception())
        assert fetch(rig.url, "/healthz").status == 401


def test_a_suspended_locator_takes_its_last_answer_back():
    board = Board(lab())
    board.apply(location(3))
    board.apply(ModelEvent(t=2, model="m", task="location", state="suspended", reason="no links"))
    assert board.state().location is None


async def flood(rig, readers, rounds, on_round):
    """Sends bulky events in step with WebSocket readers, which must get every one."""
    async with aiohttp.ClientSession() as session:
        sockets = [await session.ws_connect(f"{rig.url}/api/events") for _ in range(readers)]
        for reader in sockets:
            assert parse_event(await reader.receive_str()).state == "unknown"
        for step in range(rounds):
            event = gesture("x" * 50_000, t=step)
            rig.publish([event])
            for reader in sockets:
                assert await reader.receive_str() == event.model_dump_json()
            on_round(step)
        return await asyncio.to_thread(clients, rig.url, "web")


def test_twenty_readers_get_everything_while_those_that_never_read_cost_no_memory():
    used = []
    with Rig() as rig, ExitStack() as stack:
        stack.enter_context(deaf_page(rig.url))
        stack.enter_context(open_raw(rig.url, "/api/events"))
        deaf = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.SUB))
        deaf.rcvhwm = 1
        deaf.subscribe("")
        deaf.connect(rig.publisher_address)
        wait_for(lambda: clients(rig.url, "web") == 2 and deaf.poll(0))
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        left = asyncio.run(
            flood(rig, 20, 300, lambda _: used.append(tracemalloc.get_traced_memory()[0]))
        )
        assert (left, rig.dropped_events) == (20, 0)
    # 15 MB went to each client. By round 60 the board holds all the gestures that it keeps.
    assert max(used) - used[60] < 2 * feeds.MAX_BACKLOG_BYTES
    assert used[-1] - used[60] < 1 << 20


def test_a_live_daemon_drops_no_record_for_twenty_pages_and_one_that_never_reads(tmp_path):
    site = write_site(tmp_path, '[[links]]\nname = "link1"')
    collector = ["--name", "link1", "--daemon", load_site(site).listen.address]
    with (
        Served(site) as daemon,
        open_pages(daemon.client.url, 20) as spectra,
        deaf_page(daemon.client.url),
        simulated_collectors(Scene(single_link()), [collector], time.time() + 1),
    ):
        wait_for(lambda: min(spectra) >= 10)
        counts = daemon.status_when(lambda s: s.links[0].counts.sensed > 2000).links[0].counts
    assert counts.dropped == 0
