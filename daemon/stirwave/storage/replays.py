"""Sets a pipeline up for a take or a recording, from as little as its path."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stirwave.csi.block import BLOCK_US
from stirwave.csi.clock import US_PER_S
from stirwave.errors import UserError
from stirwave.events import Event
from stirwave.inference.binding import bind
from stirwave.inference.model import Model
from stirwave.layout import Layout, check_rate, match_names
from stirwave.sensing.baseline import is_old
from stirwave.sensing.inputs import Command, Finish, Reload, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.sensing.presence import PresenceSettings
from stirwave.site.file import Site
from stirwave.storage.baselines import baseline_from_bytes
from stirwave.storage.given_baselines import is_saved, open_baseline
from stirwave.storage.logs import first_host_time_s
from stirwave.storage.playback import OnBytes, feed_take
from stirwave.storage.recordings import feed_recording, starting_state
from stirwave.storage.takes import Take, open_take, recording_parts

_LONGEST_PAUSE_US = 2 * US_PER_S  # a paced replay does not sit through more of a gap


@dataclass(frozen=True)
class Replay:
    pipeline: Pipeline
    source: Take | list[Path]  # a take, or a recording's parts
    follows_reloads: bool = False

    @property
    def size_bytes(self) -> int:
        if isinstance(self.source, Take):
            return self.source.size_bytes
        return sum(log.stat().st_size for part in self.source for log in part.glob("*.dat"))

    def first_t(self) -> float:
        """The stream time of the first record."""
        return _first_t(self.source)

    def steps(
        self,
        speed: float | None = None,
        on_bytes: OnBytes | None = None,
        paced_from: float = -math.inf,
    ) -> Iterator[list[Event]]:
        """The events of each command in turn. `speed` paces them from a stream time on."""
        if isinstance(self.source, Take):
            commands = self._take_commands(self.source, on_bytes, in_blocks=bool(speed))
        else:
            commands = feed_recording(self.source, self.pipeline.aligner, on_bytes)
            if not self.follows_reloads:
                commands = (command for command in commands if not isinstance(command, Reload))
        return map(self.pipeline.apply, _pace(commands, speed, paced_from) if speed else commands)

    def _take_commands(
        self, take: Take, on_bytes: OnBytes | None, in_blocks: bool
    ) -> Iterator[Command]:
        aligner = self.pipeline.aligner
        now_us = 0
        for complete_us in feed_take(take, self.pipeline.layout, aligner, on_bytes):
            while in_blocks and now_us + BLOCK_US < complete_us:
                now_us += BLOCK_US
                if aligner.block_end_us is None:
                    now_us = min(max(now_us, aligner.first_queued_us() or 0), complete_us)
                yield Tick(now_us)
            yield Tick(complete_us)
        yield Finish()


def open_replay(
    path: Path,
    site: Site | None = None,
    models: Sequence[Model] = (),
    baseline: Path | None = None,
    rate_hz: float | None = None,
    offsets_s: Mapping[str, float] | None = None,
) -> Replay:
    """`models` take the place of the site's, or the recording's, models of the same task."""
    source: Take | list[Path]
    ambient, is_trusted = None, False
    if parts := recording_parts(path):
        if offsets_s:
            raise UserError(f"{path} is a recording, whose links are aligned; leave out --offset")
        start = starting_state(parts[0])
        source, setup = parts, start.setup
        if start.baseline is not None:
            ambient = baseline_from_bytes(start.baseline)
        if site and site.link_names != setup.layout.link_names:
            raise UserError(
                f"{path} has the links {', '.join(setup.layout.link_names)}, unlike the site"
            )
    else:
        source = with_offsets(open_take(path), offsets_s or {})
        setup = Reload(layout_from_models(source, models), (), PresenceSettings())
    if site:
        setup = Reload(site.layout, site.load_models(), site.presence)

    layout = with_rate(setup.layout, rate_hz)
    tasks = {model.info.task for model in models}
    bound = [each for each in setup.models if each.model.info.task not in tasks]
    bound += [bind(model, layout) for model in models]
    if baseline:
        ambient = open_baseline(baseline, layout)
        is_trusted = not (is_saved(baseline) or is_old(ambient.learned_t, _first_t(source)))
    pipeline = Pipeline(
        layout, bound, presence=setup.presence, baseline=ambient, trust_baseline=is_trusted
    )
    return Replay(pipeline, source, follows_reloads=not (site or models))


def layout_from_models(take: Take, models: Sequence[Model]) -> Layout:
    """The take's links, with the places and the grid that its models know.

    A link that a model needs and the take lacks is there too, and reads as silent.
    """
    links = {link.name: link for link in take.layout().links}
    for model in models:
        trained = model.info.links
        names = match_names([link.name for link in trained], list(take.logs))
        if 2 * len(names) <= len(trained):
            continue  # too few to run on: binding names the difference
        for link in trained:
            name = names.get(link.name, link.name)
            # The training data's rate says nothing about this take's.
            links[name] = link.model_copy(update={"name": name, "rate_hz": None})
    grid = next((model.info.grid for model in models if model.info.grid), None)
    return Layout(links=tuple(links.values()), grid=grid)


def with_rate(layout: Layout, rate_hz: float | None) -> Layout:
    if rate_hz is None:
        return layout
    check_rate(rate_hz)
    links = tuple(link.model_copy(update={"rate_hz": rate_hz}) for link in layout.links)
    return layout.model_copy(update={"links": links})


def with_offsets(take: Take, offsets_s: Mapping[str, float]) -> Take:
    if unknown := [name for name in offsets_s if name not in take.logs]:
        raise UserError(f"--offset names {unknown[0]}; the links are {', '.join(take.logs)}")
    if offsets_s and not take.has_host_times:
        earliest_s = min(offsets_s.get(name, 0) for name in take.logs)
        offsets_s = {name: offsets_s.get(name, 0) - earliest_s for name in take.logs}
    return replace(take, offsets_s=offsets_s)


def _first_t(source: Take | list[Path]) -> float:
    if isinstance(source, Take):
        return source.first_t
    logs = (log for part in source for log in part.glob("*.dat"))
    return min(filter(None, map(first_host_time_s, logs)), default=0.0)


def _pace(commands: Iterator[Command], speed: float, start_t: float) -> Iterator[Command]:
    due_s, paced_us = 0.0, None
    for command in commands:
        if isinstance(command, Tick) and command.now_us >= start_t * US_PER_S:
            if paced_us is None:
                due_s = time.monotonic()
            else:
                due_s += min(command.now_us - paced_us, _LONGEST_PAUSE_US) / US_PER_S / speed
            paced_us = command.now_us
            time.sleep(max(0.0, due_s - time.monotonic()))
        yield command
