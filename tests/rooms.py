"""A room made of plain rows, in which a test sets exactly what moves and by how much."""

from types import SimpleNamespace

import numpy as np

from stirwave.csi.block import BLOCK_S
from stirwave.features.rows import ROW_S, Rows
from stirwave.layout import Layout, Link
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room

SHAPE, OTHER_SHAPE = 0b011101, 0b111101  # 1x3 at 20 and at 40 MHz


def ripple(seed):
    """A smooth change across each antenna's subcarriers, [90], with an rms of 1."""
    terms = np.cos(np.pi * np.outer(np.arange(4), np.arange(30) + 0.5) / 30)
    values = (np.random.default_rng(seed).normal(size=(3, 4)) @ terms).ravel()
    return (values - values.mean()) / values.std()


def nothing(t_s):
    return 0


def walking(size=0.1):
    ripples = np.array([ripple(100 + seed) for seed in range(12)])
    rng = np.random.default_rng(1)
    return lambda t_s: size * rng.normal(size=(len(t_s), 12)) @ ripples / 12**0.5


def breathing(size=0.01, rate_hz=0.25, seed=2):
    direction = size * 2**0.5 * ripple(seed)
    return lambda t_s: np.outer(np.sin(2 * np.pi * rate_hz * t_s), direction)


def shifted(size=0.2, seed=3):
    change = size * ripple(seed)
    return lambda t_s: change


def together(*causes):
    return lambda t_s: sum(cause(t_s) for cause in causes)


class PlainRoom:
    def __init__(self, links=1, baseline=None, trusted=False, **settings):
        layout = Layout(links=tuple(Link(name=f"link{n}") for n in range(links)))
        self.room = Room(layout, PresenceSettings(**settings), baseline, trusted)
        self.links, self.t, self.events = links, 0.0, []
        self._rng = np.random.default_rng(0)

    def play(self, seconds, cause=nothing, *, shape=SHAPE, gain=1.0, rate_hz=12.5, dead=0):
        """`cause` gives the relative change of each row, and the first `dead` links are silent."""
        count = 2 * round(seconds / BLOCK_S)
        numbers = round(self.t / ROW_S) + np.arange(count)
        noise = self._rng.normal(0, 0.02, (self.links, count, 90))
        amplitude = gain * 0.01 * np.abs(1 + 0.2 * ripple(shape) + cause(numbers * ROW_S) + noise)
        alive = np.arange(self.links) >= dead
        heard = alive[:, None] & (numbers * rate_hz * ROW_S % 1 < rate_hz * ROW_S)
        amplitude = (amplitude * heard[..., None]).astype(np.float32)
        shapes = (heard * shape).astype(np.uint8)
        csi = np.full((self.links, 1, 1, 3, 30), 5 - 3j, np.complex64)
        before = len(self.events)
        for row in range(0, count, 2):
            here = np.s_[:, row : row + 2]
            start_s, self.t = self.t, self.t + BLOCK_S
            block = SimpleNamespace(start_s=start_s, end_s=self.t, csi=csi, shape=shapes[here])
            rows = Rows(self.t, amplitude[here], shapes[here], heard[here])
            self.events += self.room.step(block, rows, alive)
        self.new = self.events[before:]
        return self

    def calibrate(self):
        self.events += self.room.calibrate(self.t)
        return self

    @property
    def presence(self):
        return [event for event in self.events if event.type == "presence"][-1]

    @property
    def baseline(self):
        return [event for event in self.events if event.type == "baseline"][-1]

    def new_states(self, kind="presence"):
        """The states that the last `play` reported."""
        return list(dict.fromkeys(event.state for event in self.new if event.type == kind))

    def ambient_db(self, shape=SHAPE):
        return self.room.ambient_db(np.full((self.links, 1), shape, np.uint8))[0, 0].copy()
