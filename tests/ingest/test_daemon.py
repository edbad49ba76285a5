"""The daemon's loop, on a clock that the tests turn."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from stirwave.client import Client
from stirwave.errors import UserError
from stirwave.ingest import capture
from stirwave.ingest.requests import CaptureRequest
from stirwave.ingest.state import BASELINE_FILE, state_folder
from stirwave.simulator import Radio, Scene, grid_links, single_link
from stirwave.simulator.takes import site_text
from stirwave.site.file import load_site
from stirwave.storage.baselines import load_baseline
from stirwave_collector import wire
from tests.ingest.stage import Stage
from tests.live import wait_for, write_site


def stage_for(folder, layout=None, **radio):
    layout = layout or single_link(rate_hz=50, channel=36)
    return Stage(write_site(folder, site_text(layout)), Scene(layout, radio=Radio(**radio)))


def test_the_baseline_is_saved_once_ready_and_checked_after_a_restart(tmp_path):
    saved = tmp_path / "site.state" / BASELINE_FILE
    with stage_for(tmp_path) as stage:
        stage.play_until(lambda: any(event.state == "ready" for event in stage.seen("baseline")))
        wait_for(saved.exists)
    assert load_baseline(saved).ambients
    with stage_for(tmp_path) as stage:
        stage.play(8)
    assert [event.state for event in stage.seen("baseline")] == ["checking", "ready"]


@pytest.mark.parametrize("damage", ["bytes", "folder"])
def test_a_damaged_baseline_does_not_stop_the_daemon(tmp_path, damage):
    saved = tmp_path / "site.state" / BASELINE_FILE
    saved.parent.mkdir()
    saved.mkdir() if damage == "folder" else saved.write_bytes(b"\x82\xa7vers")
    with stage_for(tmp_path) as stage:
        assert "learning a new baseline" in stage.daemon.status.problems[0]
        stage.play_until(lambda: any(event.state == "ready" for event in stage.seen("baseline")))
        if damage == "folder":
            wait_for(lambda: "not saved" in stage.daemon.problems.current()[0])
        assert stage.play(2).presence.state == "vacant"


def test_the_state_directory_is_the_sites_then_systemds(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", "/var/lib/stirwave/lab")
    assert str(state_folder(load_site(write_site(tmp_path)))) == "/var/lib/stirwave/lab"
    own = write_site(tmp_path, 'state_dir = "mine"\n[[links]]\nname = "a"')
    assert state_folder(load_site(own)) == tmp_path / "mine"


@pytest.mark.parametrize("step_s", [-3600, 3600])
def test_a_step_of_this_machines_clock_loses_nothing(tmp_path, step_s):
    with stage_for(tmp_path) as stage:
        before = stage.play(3)
        stage.machine.wall_step_us = step_s * 1_000_000
        after = stage.play(6)
    assert after.t - before.t == pytest.approx(6 + max(0, step_s), abs=1.5)
    assert after.uptime_s < 10 and after.load == "ok"
    assert after.links[0].counts.late + after.links[0].counts.dropped == 0
    assert np.diff([event.t for event in stage.events]).min() >= 0
    assert [event.state for event in stage.seen("link")] == ["ok"]


def test_a_card_that_differs_from_the_site_degrades_its_link(tmp_path):
    layout = single_link(rate_hz=50, channel=36)
    link = layout.links[0].model_copy(update={"width_mhz": 20, "sender": "AA:00:00:00:00:01"})
    right = wire.Radio("managed", 36, 5180, 20, "aa:00:00:00:00:01")
    with stage_for(tmp_path, layout.model_copy(update={"links": (link,)})) as stage:
        for change, reason in [
            ({"channel": 40}, "on channel 40, and the site says 36"),
            ({"width_mhz": 40}, "uses 40 MHz"),
            ({"access_point": "aa:00:00:00:00:02"}, "has joined aa:00:00:00:00:02"),
        ]:
            stage.heartbeat = {"radio": replace(right, **change)}
            (status,) = stage.play(3.5).links
            assert status.state == "degraded" and reason in status.reason and status.remedy
        stage.heartbeat = {"radio": right}
        assert stage.play(3.5).links[0].state == "ok"


@pytest.mark.parametrize("place", ["on_air", "in_host", "in_transit"])
def test_the_status_says_where_packets_are_lost(tmp_path, place):
    radio = {"on_air": {"loss": 0.5}, "in_host": {"host_loss": 0.5}, "in_transit": {}}[place]
    with stage_for(tmp_path, single_link(rate_hz=200), **radio) as stage:
        if place == "in_transit":
            stage.edit = lambda _, batch: batch if batch.sequence % 2 else None
        for tenths in range(80):
            if place == "in_host":
                stage.heartbeat = {"counters": wire.Counters(lost_in_host=10 * tenths)}
            (link,) = stage.play(0.1).links
    assert link.state == "degraded" and place.split("_")[1] in link.remedy
    assert getattr(link, f"loss_{place}") == pytest.approx(0.5, abs=0.08)
    assert link.loss == pytest.approx(0.5, abs=0.08)
    assert link.shape == "1x3 ABC 20 MHz" and -80 < link.signal_dbm < -20


def test_the_injected_counter_aligns_a_slow_host_and_counts_air_loss(tmp_path):
    def inject(link, batch):
        host_us = np.frombuffer(batch.host_us, "<i8")
        counters = np.round(host_us / 10_000 - 0.4).astype("<u4").tobytes()
        slow_us = (host_us + 8000 * (link == 0)).tobytes()
        return replace(batch, host_us=slow_us, counters=counters)

    with stage_for(tmp_path, grid_links(rate_hz=100, columns=2, rows=1), loss=0.1) as stage:
        stage.edit = inject
        links = stage.play(22).links
    assert {link.clock_source for link in links} == {"counter"}
    assert all(link.loss_on_air == pytest.approx(0.1, abs=0.05) for link in links)
    assert max(link.clock_error_ms for link in links) < 1


def test_a_silent_link_says_why(tmp_path):
    with stage_for(tmp_path) as stage:
        stage.edit = lambda *_: None
        stage.heartbeat = {"problem": "connector_log is 0"}
        (link,) = stage.play(3).links
        assert (link.state, link.reason) == ("silent", "connector_log is 0")
        assert "doctor` on link1" in link.remedy
        stage.heartbeat = {"final": True}
        assert stage.play(1.5).links[0].reason == "its collector has stopped"
    assert {event.state for event in stage.seen("presence")} == {"unknown"}


@pytest.mark.parametrize("jump", ["monotonic_us", "wall_step_us"])
def test_silence_after_a_freeze_or_a_clock_step_is_not_a_vacant_room(tmp_path, jump):
    with stage_for(tmp_path) as stage:
        assert stage.play(30).presence.state == "vacant"
        stage.edit = lambda *_: None
        setattr(stage.machine, jump, getattr(stage.machine, jump) + 60_000_000)
        status = stage.play(6)
    assert (status.presence.state, status.links[0].state) == ("unknown", "silent")


def test_a_backlog_after_a_long_silence_is_late(tmp_path):
    held = []
    with stage_for(tmp_path) as stage:
        stage.play(2)
        stage.edit = lambda _, batch: held.append(batch)
        stage.play(10)
        for batch in held:
            stage.peers[0].ask(batch)
        stage.edit = lambda _, batch: batch
        status = stage.play(3)
    counts = status.links[0].counts
    assert counts.late == pytest.approx(9.5 * 50, abs=15) and counts.dropped == 0
    assert (status.links[0].state, status.load) == ("ok", "ok")


def test_a_reload_takes_effect_with_no_gap_and_a_wrong_one_changes_nothing(tmp_path, caplog):
    path = tmp_path / "site.toml"
    with stage_for(tmp_path, grid_links(rate_hz=20, columns=1, rows=1)) as stage:
        good = path.read_text()
        for text, reason in [
            (good + "colour = 1", "unknown key"),
            (good + '[[models]]\npath = "gone.onnx"', "gone.onnx"),
            (good + '[[links]]\nname = "new"', "needs a restart"),
            (good + "[recording]\nenabled = true", "[recording] needs a restart"),
            (good + '[outputs.mqtt]\nusername = "u"\npassword_file = "lost"', "lost"),
        ]:
            path.write_text(text)
            stage.daemon.reload()
            wait_for(lambda: reason in caplog.text)  # noqa: B023
            assert reason in stage.play(1.2).problems[0]
        path.write_text(good + '[zones]\ndesk = [1]\n[[models]]\npath = "bundled:sen-125"')
        stage.daemon.reload()
        wait_for(lambda: stage.daemon.site.zones)
        status = stage.play(25)
        (model,) = Client.for_site(path).state().site.models
    assert stage.seen("zone")[-1].zone == "desk" and not status.problems
    assert model.name == "sen-125.onnx"
    assert [event.state for event in stage.seen("link")] == ["ok", "ok"]
    assert all(link.counts.late + link.counts.dropped == 0 for link in status.links)


def test_a_capture_holds_exactly_its_stretch_of_every_link(tmp_path):
    sent = []
    with stage_for(tmp_path, grid_links(rate_hz=100, columns=1, rows=1), loss=0) as stage:
        stage.edit = lambda link, batch: None if link else sent.append(batch.records) or batch
        stage.play(1)
        first = stage.daemon.request(CaptureRequest(100))
        answer = stage.daemon.request(CaptureRequest(2))
        assert "another capture" in str(first.exception(60))
        with pytest.raises(UserError, match="up to 120 s"):
            stage.daemon.request(CaptureRequest(121)).result(60)
        stage.play(3)
        captured = capture.unpack(answer.result(60))
    records, host_us = captured["link1"]
    assert b"".join(records) == b"".join(sent[10:30]) and len(host_us) == len(records)
    assert captured["link2"][0] == []


def test_a_reload_that_finds_the_worker_busy_is_refused_aloud(tmp_path, caplog):
    with stage_for(tmp_path, grid_links(rate_hz=20, columns=1, rows=1)) as stage:
        release = threading.Event()
        stage.callback(release.set)
        stage.daemon._worker.submit(release.wait)
        for _ in range(6):
            stage.daemon.reload()
        wait_for(lambda: "still loading" in caplog.text)
