"""The one pipeline: batches and commands go in, events come out.

Live use, replay, evaluation and training all run it. It reads no clock, so the same inputs in the
same order always give the same events.
"""

from collections.abc import Iterable, Sequence

from stirwave.csi.align import Aligner, Batch, SegmentEnd
from stirwave.csi.block import Block
from stirwave.csi.clock import US_PER_S
from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.features.rows import amplitude_rows
from stirwave.inference.binding import BoundModel
from stirwave.inference.metadata import Task
from stirwave.layout import Layout
from stirwave.sensing.baseline import Baseline
from stirwave.sensing.gestures import GestureSpotter
from stirwave.sensing.health import LinkHealth
from stirwave.sensing.inputs import Calibrate, Command, Finish, LinkNote, Reload, Shed, Tick
from stirwave.sensing.location import Locator
from stirwave.sensing.presence import PresenceSettings
from stirwave.sensing.room import Room
from stirwave.sensing.spectra import Spectra


class Pipeline:
    def __init__(
        self,
        layout: Layout,
        models: Sequence[BoundModel] = (),
        *,
        presence: PresenceSettings | None = None,
        baseline: Baseline | None = None,
        trust_baseline: bool = False,
    ) -> None:
        """A trusted baseline is used from the first row; any other is first checked."""
        self.layout = layout
        self.models = tuple(models)
        self.aligner = Aligner(layout.links)
        self.counts = self.aligner.counts
        self.health = LinkHealth(layout)
        self.room = Room(layout, presence or PresenceSettings(), baseline, trust_baseline)
        self._locator = _build_locator(layout, models)
        self.spectra, self._spotters = _build_spotters(layout, models)
        self.t = 0.0  # how far sensing has come

    def push(self, *batches: Batch) -> None:
        """Queues records. They are sensed when a tick closes their block."""
        self.aligner.add(*batches)

    def apply(self, command: Command) -> list[Event]:
        match command:
            case Tick(now_us, skip_inference):
                return self._sense(self.aligner.advance(now_us), skip_inference)
            case Shed(before_us):
                return self._sense(self.aligner.drop_before(before_us))
            case Finish():
                return self._sense(self.aligner.finish())
            case Calibrate():
                return self.room.calibrate(self.t)
            case LinkNote(link, reason):
                self.health.note(link, reason)
                return []
            case Reload():
                return self._reload(command)

    def finish(self) -> list[Event]:
        return self.apply(Finish())

    def _sense(
        self, steps: Iterable[Block | SegmentEnd], skip_inference: bool = False
    ) -> list[Event]:
        events: list[Event] = []
        for step in steps:
            if isinstance(step, Block):
                events += self._sense_block(step, skip_inference)
            else:
                self.t = step.t_us / US_PER_S
                events += self._interrupt_spotters()
                events += self._locator.interrupt(self.t)
                events += self.room.interrupt(self.t)
        return events

    def _sense_block(self, block: Block, skip_inference: bool) -> list[Event]:
        self.t = block.end_s
        events: list[Event] = [*self.health.step(block)]
        alive = self.health.alive
        rows = amplitude_rows(block)
        events += self.room.step(block, rows, alive)
        events += self._locator.step(block, rows, self.room, alive, skip_inference)
        events += self.spectra.step(block, alive, skip_inference)
        for spotter in self._spotters:
            events += spotter.step(block, alive, skip_inference)
        return events

    def _interrupt_spotters(self) -> list[Event]:
        events = [event for spotter in self._spotters for event in spotter.interrupt(self.t)]
        self.spectra.interrupt()
        return events

    def _reload(self, new: Reload) -> list[Event]:
        """Detectors that the change does not touch keep running. A refusal changes nothing."""
        if new.layout.link_names != self.layout.link_names:
            raise UserError(
                "links cannot be added, removed, renamed or reordered without a restart"
            )

        def differs(*tasks: Task) -> bool:
            before, after = (
                [(bound.model.content, bound.links) for bound in _of_task(models, *tasks)]
                for models in (self.models, new.models)
            )
            return before != after or new.layout.links != self.layout.links

        is_moved = differs("location") or new.layout != self.layout
        locator = _build_locator(new.layout, new.models) if is_moved else self._locator
        events: list[Event] = []
        if differs("gesture", "sen"):
            spectra, spotters = _build_spotters(new.layout, new.models)
            spectra.watched = self.spectra.watched
            events += self._interrupt_spotters()
            self.spectra, self._spotters = spectra, spotters
        events += locator.take_over(self.t) if is_moved else []
        self._locator = locator
        self.layout, self.models = new.layout, new.models
        self.health.layout = new.layout
        self.room.settings = new.presence
        return events


def _of_task(models: Sequence[BoundModel], *tasks: Task) -> list[BoundModel]:
    return [bound for bound in models if bound.model.info.task in tasks]


def _build_locator(layout: Layout, models: Sequence[BoundModel]) -> Locator:
    located = _of_task(models, "location")
    if len(located) > 1:
        names = " and ".join(bound.model.name for bound in located)
        raise UserError(f"a site runs one location model, not {names}")
    return Locator(layout, located[0] if located else None)


def _build_spotters(
    layout: Layout, models: Sequence[BoundModel]
) -> tuple[Spectra, list[GestureSpotter]]:
    spectra = Spectra(layout, _of_task(models, "sen"))
    return spectra, [GestureSpotter(layout, m, spectra) for m in _of_task(models, "gesture")]
