"""Drives Debian's Chromium."""

import re
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from stirwave.client import Client
from stirwave.events import BaselineEvent
from stirwave.ingest.requests import CalibrateRequest
from stirwave.outputs import hub
from stirwave.outputs.state import Board
from stirwave.sensing.spectra import LatestSpectra
from stirwave.simulator import Scene, demo_scene, single_link, write_take
from tests.live import STIRWAVE, free_ports, wait_for
from tests.outputs.broker import program
from tests.outputs.rig import (
    AWKWARD,
    TOKEN,
    Rig,
    bedroom,
    gesture,
    lab,
    link,
    location,
    presence,
    status,
    zone,
)
from tests.waiting import ended

expect.set_options(timeout=120_000)

SHOWS_ONE_OF = """truth => {
  const label = document.querySelector("#gestures .label")?.textContent;
  const cells = [...document.querySelectorAll("[data-person]")].map(each => each.dataset.person);
  return truth.some(pair => String(pair) === String([label, ...cells]));
}"""
BRIGHT_ROWS = """canvas => {
  const { width, height } = canvas;
  const column = canvas.getContext("2d").getImageData(width - 4, 0, 1, height).data;
  return [...Array(height).keys()].filter(y => column[4 * y + 1] > 200).map(y => y / height);
}"""


@pytest.fixture(scope="module")
def browser():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A phone's screen. A script error, or a request to another host, fails the test."""
    faults = []
    with browser.new_context(viewport={"width": 360, "height": 740}) as context:
        page = context.new_page()
        page.emulate_media(reduced_motion="reduce")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        yield page
    assert faults == []


@contextmanager
def serving(*arguments):
    """Runs a command, and gives the address that it prints."""
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with ended(subprocess.Popen([STIRWAVE, *map(str, arguments)], text=True, **pipes)) as process:
        yield next(url[0] for line in process.stderr if (url := re.search(r"http:\S+", line)))


@pytest.mark.timeout(400)
def test_the_demo_shows_a_gesture_in_the_right_cell_calibrates_and_comes_back(page):
    port = free_ports(1)
    scene = demo_scene()
    # Any of the first two rounds will do: on a busy machine the start of the first may be missed.
    truth = [[each.label, *map(str, scene.cells_at(each.end_s))] for each in scene.gestures(140)]
    with serving("demo", "--port", port) as url:
        page.goto(url)
        expect(page.locator("#simulated")).to_be_visible()
        page.wait_for_function(SHOWS_ONE_OF, arg=truth, polling=200, timeout=200_000)
        expect(page.locator("#presence-state")).to_have_text("Occupied")
        expect(page.locator("#enhanced")).to_be_visible()

        before = Client(url).state().baseline
        page.get_by_role("button", name="Take a new baseline").click()
        wait_for(lambda: Client(url).state().baseline.t > before.t)
        expect(page.locator("#baseline-state")).to_have_text(re.compile("Learning|Waiting"))
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#presence-state")).to_have_text("Unknown")
    with serving("demo", "--port", port):
        expect(page.locator("#connection")).to_have_text("Live")
        expect(page.locator("#stale")).to_be_hidden()
        expect(page.locator("#gestures li")).to_have_count(0)


def test_a_replay_says_so_and_offers_no_button(page, tmp_path):
    write_take(Scene(single_link(rate_hz=20)), tmp_path / "take", 200)
    with serving("replay", tmp_path / "take", "--web") as url:
        page.goto(url)
        expect(page.locator("#connection")).to_have_text("Replay")
        expect(page.locator("#links-summary")).to_have_text("1 of 1 healthy")
        expect(page.locator("#calibrate")).to_be_hidden()


def test_names_stay_text_and_fit_a_phone(page):
    with Rig(lab(AWKWARD, [AWKWARD, "b"], AWKWARD)) as rig:
        page.goto(rig.url)
        rig.publish([link(AWKWARD), zone("occupied", AWKWARD), location(1, 6), gesture(AWKWARD)])
        for place in ("#site-name", "#zones li", "#links li:first-child", "#gestures li"):
            expect(page.locator(place)).to_contain_text(AWKWARD)
        expect(page.locator("#whereabouts")).to_have_text("2 people in cells 1, 6")
        one, six = (page.locator(f'[data-person="{cell}"]').bounding_box() for cell in (1, 6))
        assert six["x"] > one["x"]
        assert six["y"] < one["y"]
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_one_link_has_no_plan_and_works_from_the_keyboard(page):
    with Rig(bedroom()) as rig:
        rig.publish([presence("vacant"), BaselineEvent(t=1, state="ready", progress=1, reason="")])
        page.goto(rig.url)
        expect(page.locator("#presence-state")).to_have_text("Vacant")
        expect(page.locator("#plan-card")).to_be_hidden()
        expect(page.locator("#simulated")).to_be_hidden()
        expect(page.locator("#gestures-note")).to_contain_text("no gesture model")
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.locator("#calibrate-note")).to_contain_text("Leave the room")
        assert rig.requests == [CalibrateRequest()]


def test_a_tone_is_drawn_at_its_frequency_for_the_chosen_link(page):
    raw = np.zeros((2, 16, 121), np.float32)
    raw[0, :, 89:92] = raw[1, :, 29:32] = 0.3  # +30 Hz and -30 Hz
    steps = iter(range(10**6))

    def tone_is_at(height):
        t = next(steps) * 0.16 + np.arange(16) / 100
        rig.publish_spectra(LatestSpectra(t, (0, 1), raw, None))
        rows = page.locator("#raw").evaluate(BRIGHT_ROWS)
        return rows and abs(np.mean(rows) - height) < 0.02

    with Rig() as rig:
        page.goto(rig.url)
        expect(page.locator("#raw")).to_be_visible()
        wait_for(lambda: tone_is_at(0.25))
        page.get_by_label("Link to show").select_option("b")
        wait_for(lambda: tone_is_at(0.75))


def test_a_stalled_daemon_is_not_shown_as_vacant(page, monkeypatch):
    with Rig() as rig:
        rig.publish([presence("vacant")])
        rig.publish_status(status())
        page.goto(rig.url)
        expect(page).to_have_title("Vacant · lab · stirwave")
        monkeypatch.setattr(hub, "STALL_S", 0)
        expect(page.locator("#stale")).to_contain_text("stalled")
        expect(page).to_have_title("Unknown · lab · stirwave")


def test_a_page_with_a_token_asks_for_it(page, token_file):
    with Rig(web={"token_file": token_file}) as rig:
        page.goto(rig.url)
        for token, heading in (("wrong", "This room is private"), (TOKEN, "lab")):
            page.get_by_label("token").fill(token)
            with page.expect_navigation():
                page.keyboard.press("Enter")
            expect(page.locator("h1")).to_have_text(heading)
        expect(page.locator("#connection")).to_have_text("Live")


def test_a_lost_daemon_leaves_no_vacant_zone_and_no_figure(page, monkeypatch):
    monkeypatch.setattr(Board, "doubts", lambda *_: [])  # as if it were killed
    with Rig() as rig:
        rig.publish([presence("occupied"), zone("vacant"), location(6)])
        page.goto(rig.url)
        expect(page.locator("#zones li")).to_have_text("desk: vacant")
    expect(page.locator("#zones li")).to_have_text("desk: unknown")
    expect(page.locator("[data-person]")).to_have_count(0)
