"""Keeps the baseline true while the room drifts, and says when the room differs from it.

Rows are averaged into surveys of 2.4 s. A survey waits in a queue for as long as breathing takes to
show, and any sign of a person empties the queue. Only what has come through it in a vacant room is
taken in: blended if it is close, and in place of the old ambient if not. A link or shape with no
ambient gets a provisional one sooner, so that location can start.

A difference is evidence of a person only if that ambient was still right when the room was last
vacant. One from before a restart, an outage or a spell in another shape may just be out of date.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from stirwave.csi.shape import NO_SHAPE, SHAPE_COUNT
from stirwave.features.rows import ROW_VALUES, to_db
from stirwave.sensing.baseline import MAX_MACHINE_DIRECTIONS, Ambient, Baseline
from stirwave.sensing.history import MAX_STREAMS, SURVEY_S, distinct, patterns, smooth_energy

CHANGE_FLOOR = 0.1  # rms change of a pattern: about 0.9 dB
QUEUE_SURVEYS = 8
PROVISIONAL_SURVEYS = 2
_MIN_ROWS = 4
_KEPT = 1 - SURVEY_S / 60  # an ambient follows drift with a lag of a minute
_REPLACE_CHANGE = CHANGE_FLOOR / 2
_REPLACE_POWER_RATIO = 1.6
# A day changes nearly every link by this many floors, and a person changes about three.
_OUTDATED_CHANGE, _OUTDATED_SHARE = 1.5, 2 / 3
_WITNESS_SURVEYS = 4
_REGRET_SURVEYS = round(120 / SURVEY_S)
_NEVER = -(1 << 40)


@dataclass(frozen=True)
class Comparison:
    change: float = 0.0  # over 1, the room differs from an ambient that can be relied on
    in_doubt: bool = False  # it differs from one that cannot
    differs_widely: bool = False  # on most links, from ambients that have not been seen to fit
    agrees: bool = False  # there was an ambient to compare with, and none differs


@dataclass(frozen=True, eq=False)
class _Survey:
    """One entry for each link and shape that was heard."""

    places: np.ndarray  # int [entries], into the tables
    amplitude: np.ndarray  # float32 [entries, 90]
    rows: np.ndarray  # float32 [entries]
    csi: np.ndarray  # complex64 [entries, 90]


class RollingBaseline:
    """Its tables have a place for each link and shape."""

    def __init__(self, links: Sequence[str]) -> None:
        self._names = list(links)
        self._first_places = np.arange(len(links))[:, None] * SHAPE_COUNT
        size = len(links) * SHAPE_COUNT
        self._amplitude = np.zeros((size, ROW_VALUES), np.float32)
        self._db = np.full_like(self._amplitude, np.nan)
        self._csi = np.zeros((size, ROW_VALUES), np.complex64)
        self._latest_csi = np.zeros((size, ROW_VALUES), np.complex64)
        self._noted_at = np.full(size, _NEVER)
        self._rows = np.zeros(size, np.float32)  # the ambient's weight; 0 where there is none
        self._confirmed = np.zeros(size, bool)
        self._matched_at = np.full(size, _NEVER)  # times are counts of surveys
        self._learned_at = np.full(size, _NEVER)
        self._now = self._vacant_at = self._disturbed_at = 0
        self._queue: deque[_Survey] = deque(maxlen=QUEUE_SURVEYS)
        self._machines: dict[tuple[str, int], np.ndarray] = {}
        self.machines = np.zeros((0, 0, ROW_VALUES), np.float32)  # [views, directions, 90]

    @property
    def queued(self) -> int:
        return len(self._queue)

    @property
    def has_any(self) -> bool:
        return bool(self._rows.any())

    @property
    def has_confirmed(self) -> bool:
        return bool(self._confirmed.any())

    def ambient_db(self, shape: np.ndarray) -> np.ndarray:
        return self._db.take(self._first_places + shape, axis=0)

    def ambient_csi(self, shape: np.ndarray) -> np.ndarray:
        return self._csi[self._first_places[:, 0] + shape]

    def note_packets(self, csi: np.ndarray, shape: np.ndarray) -> None:
        """Offers the next survey a packet of each link: [links, antennas, subcarriers], [links]."""
        places = self._first_places[:, 0] + shape
        self._latest_csi[places], self._noted_at[places] = csi.reshape(len(csi), -1), self._now

    def adopt(self, baseline: Baseline, trusted: bool) -> None:
        """Replaces all that is known of the links in `baseline`."""
        ambients = [ambient for ambient in baseline.ambients if ambient.link in self._names]
        names = {ambient.link for ambient in ambients}
        for name in names:
            self._drop(self._names.index(name) * SHAPE_COUNT + np.arange(SHAPE_COUNT))
        kept = {view: found for view, found in self._machines.items() if view[0] not in names}
        self._machines = kept | {
            v: found for v, found in baseline.machines.items() if v[0] in names
        }
        for ambient in ambients:
            place = self._names.index(ambient.link) * SHAPE_COUNT + ambient.shape
            self._amplitude[place], self._db[place] = ambient.amplitude, to_db(ambient.amplitude)
            self._csi[place] = ambient.csi if ambient.csi.any() else self._fresh_csi(place)
            self._rows[place], self._confirmed[place] = 100, True
            self._matched_at[place] = self._now if trusted else _NEVER
        self._vacant_at = self._now
        self._queue.clear()
        depth = MAX_MACHINE_DIRECTIONS if self._machines else 0
        machines = np.zeros((MAX_STREAMS, len(self._names), depth, ROW_VALUES), np.float32)
        for (name, stream), directions in self._machines.items():
            machines[stream, self._names.index(name), : len(directions)] = directions
        self.machines = np.concatenate(list(machines))

    def snapshot(self, learned_t: float) -> Baseline | None:
        ambients = tuple(
            Ambient(
                self._names[link], shape, self._amplitude[place].copy(), self._csi[place].copy()
            )
            for place in np.flatnonzero(self._confirmed).tolist()
            for link, shape in [divmod(place, SHAPE_COUNT)]
        )
        return Baseline(ambients, dict(self._machines), learned_t) if ambients else None

    def survey(self, amplitude: np.ndarray, shape: np.ndarray, sensitivity: float) -> Comparison:
        """Queues rows [links, rows, 90] of `shape` [links, rows], and compares them."""
        self._now += 1
        heard = shape != NO_SHAPE
        row_places = (self._first_places + shape)[heard]
        places = distinct(row_places)
        member = (places[:, None] == row_places).astype(np.float32)
        rows = member.sum(1)
        survey = _Survey(
            places, member @ amplitude[heard] / rows[:, None], rows, self._fresh_csi(places)
        )
        self._queue.append(survey)

        compared = (rows >= _MIN_ROWS) & (self._rows[places] > 0)
        change = self._change(survey) * compared * (sensitivity / CHANGE_FLOOR)
        self._matched_at[places[compared & (change <= 1)]] = self._now
        witnessed = self._matched_at[places] >= self._vacant_at - _WITNESS_SURVEYS
        reliable = witnessed & self._confirmed[places]
        outdated = ~witnessed & self._confirmed[places] & (change > _OUTDATED_CHANGE * sensitivity)
        return Comparison(
            change=float(change[reliable].max(initial=0)),
            in_doubt=bool(change[~reliable].max(initial=0) > 1),
            differs_widely=bool(outdated.sum() > _OUTDATED_SHARE * compared.sum()),
            agrees=bool(compared.any() and change.max() <= 1),
        )

    def learn(self, vacant: bool) -> bool:
        """Takes in what is due, in a room not known to be occupied. True if that confirmed any."""
        if vacant:
            self._vacant_at = self._now
        if len(self._queue) >= PROVISIONAL_SURVEYS:
            early = self._queue[-PROVISIONAL_SURVEYS]
            if (open_places := ~self._confirmed[early.places]).any():
                self._take_in(early, open_places)
        if not vacant or len(self._queue) < QUEUE_SURVEYS:
            return False
        oldest = self._queue[0]
        self._take_in(oldest, np.ones(len(oldest.places), bool))
        self._confirmed[oldest.places] = True
        return True

    def disturb(self, clearly: bool) -> None:
        """Something has moved, so what is queued may hold a person."""
        self._queue.clear()
        if clearly:
            self._disturbed_at = self._now

    def regret(self) -> None:
        """Somebody is breathing who has not come in, so what was just learned holds them."""
        self._queue.clear()
        self._drop(self._learned_at > max(self._disturbed_at, self._now - _REGRET_SURVEYS))

    def lose_sight(self, was_vacant: bool) -> None:
        """After an outage that began in a vacant room, no difference was witnessed."""
        self._queue.clear()
        if was_vacant:
            self._matched_at[:] = _NEVER
            self._disturbed_at = self._now  # whoever is found now came in unseen

    def lose_sight_of(self, links: np.ndarray) -> None:
        """The same for some links, bool [links], while too few are left to call it vacant."""
        self._matched_at.reshape(len(links), SHAPE_COUNT)[links] = _NEVER

    def _fresh_csi(self, places: np.ndarray | int) -> np.ndarray:
        return self._latest_csi[places] * (self._noted_at[places, None] >= self._now - 1)

    def _change(self, survey: _Survey) -> np.ndarray:
        difference = patterns(survey.amplitude) - patterns(self._amplitude[survey.places])
        return np.sqrt(np.maximum(smooth_energy(difference), 0))

    def _take_in(self, survey: _Survey, chosen: np.ndarray) -> None:
        old, new = self._amplitude[survey.places], survey.amplitude
        powers = np.vecdot(old, old), np.vecdot(new, new)
        stepped = np.maximum(*powers) > _REPLACE_POWER_RATIO * np.minimum(*powers)
        changed = self._change(survey) > _REPLACE_CHANGE
        rows = self._rows[survey.places] * _KEPT
        self._learned_at[survey.places[chosen & ((rows == 0) | changed)]] = self._now
        rows = rows * ~((stepped | changed) & (survey.rows >= _MIN_ROWS)) + survey.rows
        amplitude = (old + (new - old) * (survey.rows / rows)[:, None])[chosen]
        places = survey.places[chosen]
        self._amplitude[places], self._db[places] = amplitude, to_db(amplitude)
        self._rows[places] = rows[chosen]
        with_packet = chosen & survey.csi.any(1)
        self._csi[survey.places[with_packet]] = survey.csi[with_packet]

    def _drop(self, places: np.ndarray) -> None:
        self._amplitude[places], self._db[places], self._csi[places] = 0, np.nan, 0
        self._rows[places], self._confirmed[places] = 0, False
        self._matched_at[places] = self._learned_at[places] = _NEVER
