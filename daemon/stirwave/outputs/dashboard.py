"""The board as one screen of a terminal."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import chain

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from stirwave.events import BaselineEvent, LinkEvent, LocationEvent, ModelEvent, ZoneEvent
from stirwave.layout import Grid
from stirwave.outputs.lines import format_time
from stirwave.outputs.state import Board
from stirwave.printable import printable

SHOWN_GESTURES = 5
TIMELINE_STEPS = 60
TIMELINE_STEP_S = 2

_STYLES = {
    "occupied": "bold green",
    "vacant": "blue",
    "unknown": "yellow",
    "ok": "green",
    "degraded": "yellow",
    "silent": "red",
}
_MARKS = {"occupied": "▄", "vacant": "▁", "unknown": "?"}
_SHADES = "·░▒▓"


def show_dashboard(boards: Iterator[Board]) -> None:
    first = next(boards)  # so that a refusal is printed on the ordinary screen
    with Live(screen=True, auto_refresh=False) as live:
        for board in chain([first], boards):
            live.update(render_board(board), refresh=True)


def render_board(board: Board) -> RenderableType:
    panels = []
    if board.site.locates and board.site.layout.grid:
        panels.append(_panel("Floor plan", _plan(board, board.site.layout.grid)))
    if board.site.gestures:
        panels.append(_panel("Gestures", _gestures(board)))
    return Group(_summary(board), Columns(panels), _panel("Links", _links(board), True))


def _text(text: str, style: str = "") -> Text:
    """Names and reasons are neither rich's markup nor the terminal's."""
    return Text(printable(text), style)


def _panel(title: str, content: RenderableType, expand: bool = False) -> Panel:
    return Panel(content, title=title, title_align="left", border_style="dim", expand=expand)


def _summary(board: Board) -> RenderableType:
    presence, baseline, status = board.presence, board.one(BaselineEvent), board.status
    title = _text(board.site.name, "bold")
    if board.site.simulated or (status and status.simulated):
        title.append("  simulated", "yellow")
    mode = "STALE" if board.stalled else "replay" if board.replay else "live"
    title.append(f"  {mode}", "bold red" if board.stalled else "green")
    title.append(f"  {format_time(board.t).strip()}", "dim")

    verdict = presence.state.upper() + (", moving" if presence.motion else "")
    table = Table.grid(padding=(0, 2))
    table.add_row("Presence", _text(verdict, _STYLES[presence.state]) + _aside(presence.reason))
    table.add_row("Last 2 min", _timeline(board))
    if baseline:
        progress = f" {baseline.progress:.0%}" if 0 < baseline.progress < 1 else ""
        table.add_row("Baseline", _text(baseline.state + progress) + _aside(baseline.reason))
    for model in board.all(ModelEvent):
        if model.state == "suspended":
            table.add_row("Suspended", _text(model.model, "yellow") + _aside(model.reason))
    for problem in status.problems if status else ():
        table.add_row("Problem", _text(problem, "yellow"))
    return Group(title, table)


def _aside(reason: str) -> Text:
    return _text(f"  {reason}", "not bold dim default")


def _timeline(board: Board) -> Text:
    history = list(board.history)
    line = Text(no_wrap=True)
    for step in range(1 - TIMELINE_STEPS, 1):
        count = bisect_right(history, board.t + step * TIMELINE_STEP_S, key=lambda event: event.t)
        if count:
            event = history[count - 1]
            line.append("█" if event.motion else _MARKS[event.state], _STYLES[event.state])
        else:
            line.append("·", "dim")
    return line


def _plan(board: Board, grid: Grid) -> RenderableType:
    location = board.one(LocationEvent)
    chances = dict(enumerate(location.probabilities, 1)) if location else {}
    floor = Text(no_wrap=True)
    for row in reversed(range(grid.rows)):  # y points up, as on the page
        for cell in range(row * grid.columns + 1, (row + 1) * grid.columns + 1):
            if location and cell in location.cells:
                floor.append(f"{cell:^4}", "bold reverse green")
            else:
                shade = _SHADES[min(int(chances.get(cell, 0) * len(_SHADES)), len(_SHADES) - 1)]
                floor.append(f" {shade * 2} ", "dim")
        floor.append("\n" if row else "")
    notes = [_text(f"People: {location.count if location else 'unknown'}")]
    if location and location.degraded:
        notes.append(_text("degraded", "yellow"))
    notes += [_text(f"{z.zone}: ") + _text(z.state, _STYLES[z.state]) for z in board.all(ZoneEvent)]
    table = Table.grid(padding=(0, 2))
    table.add_row(floor, Group(*notes))
    return table


def _gestures(board: Board) -> RenderableType:
    table = Table.grid(padding=(0, 2))
    for event in list(reversed(board.gestures))[:SHOWN_GESTURES]:
        when = _text(format_time(event.end), "dim")
        table.add_row(when, _text(event.label, "bold"), f"{event.confidence:.0%}")
    return table if board.gestures else _text("None yet", "dim")


def _links(board: Board) -> RenderableType:
    events = {event.link: event for event in board.all(LinkEvent)}
    fresh = {link.name: link for link in board.status.links} if board.status else {}
    table = Table.grid(padding=(0, 2))
    for justify in ("left", "left", "right", "right"):
        table.add_column(justify=justify, no_wrap=True)
    for name in board.site.layout.link_names:
        if link := fresh.get(name) or events.get(name):
            state = _text(link.state, _STYLES[link.state])
            figures = (f"{link.rate_hz:.0f}/s", f"{link.loss:.0%} lost")
            table.add_row(_text(name), state, *figures, _text(link.reason, "dim"))
        else:
            table.add_row(_text(name), _text("silent", _STYLES["silent"]))
    return _text("Unknown", "dim") if board.stalled else table
