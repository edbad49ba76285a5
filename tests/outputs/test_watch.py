import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

from rich.console import Console

from stirwave.events import parse_event
from stirwave.outputs.dashboard import render_board
from stirwave.outputs.state import Board
from tests.live import free_ports
from tests.outputs.rig import (
    AWKWARD,
    Rig,
    bedroom,
    gesture,
    lab,
    link,
    location,
    presence,
    zone,
)
from tests.waiting import ended


def watching(*arguments, stdout=subprocess.PIPE):
    command = [Path(sys.executable).with_name("stirwave"), "watch", *arguments]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    return ended(subprocess.Popen(command, stdout=stdout, text=True, env=environment))


def screen(site, events):
    board = Board(site)
    for event in events:
        board.apply(event)
    console = Console(width=240, color_system=None)
    with console.capture() as capture:
        console.print(render_board(board))
    return capture.get()


def test_piped_it_prints_plain_lines_or_json(token_file):
    with Rig(web={"token_file": token_file}) as rig:
        rig.publish([presence("occupied")])
        arguments = ("--url", rig.url, "--token-file", token_file)
        with watching(*arguments) as plain, watching(*arguments, "--json") as as_json:
            assert plain.stdout.readline() == "    1.00 s  presence  occupied (because)\n"
            assert parse_event(as_json.stdout.readline()) == presence("occupied")
            rig.stop()
            assert "unknown (the daemon has stopped" in plain.stdout.readline()


def test_on_a_terminal_it_draws_a_screen_and_restores_it():
    ours, theirs = pty.openpty()

    def read_until(text):
        shown = b""
        while text not in shown:
            shown += os.read(ours, 1 << 16)

    with Rig() as rig, watching("--url", rig.url, stdout=theirs) as child:
        os.close(theirs)
        rig.publish([presence("occupied")])
        read_until(b"OCCUPIED")
        rig.stop()
        read_until(b"STALE")
        child.send_signal(signal.SIGINT)
        read_until(b"\x1b[?1049l")
        assert child.wait() == 0
    os.close(ours)


def test_with_no_daemon_it_exits_2(run):
    result = run("stirwave", "watch", "--url", f"http://127.0.0.1:{free_ports(1)}", status=2)
    assert result.stderr.count("\n") == 1
    assert "no daemon answers" in result.stderr


def test_the_screen_has_the_room_with_names_as_text():
    events = [presence("occupied"), location(6), zone("vacant", AWKWARD), link(AWKWARD)]
    text = screen(lab(AWKWARD, [AWKWARD], AWKWARD), [*events, gesture("clap\x1b[2J")])
    assert text.count(AWKWARD) == 3
    assert "··  ··  6 " in text
    assert "clap?[2J" in text


def test_one_link_and_no_grid_gets_no_empty_panels():
    text = screen(bedroom(), [])
    assert "UNKNOWN" in text
    assert "Floor plan" not in text
    assert "Gestures" not in text
