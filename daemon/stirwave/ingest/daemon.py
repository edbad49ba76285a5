"""The daemon's loop. One thread owns the sockets and the pipeline, and never waits for a disk."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import Any

from stirwave.csi.align import LATENESS_US, Batch
from stirwave.csi.clock import US_PER_S
from stirwave.errors import UserError
from stirwave.events import BaselineEvent, Event, ModelEvent, PresenceEvent
from stirwave.inference.binding import BoundModel
from stirwave.ingest.background import Background
from stirwave.ingest.capture import Capture
from stirwave.ingest.clock import DaemonClock
from stirwave.ingest.inbox import Inbox
from stirwave.ingest.intake import Intake
from stirwave.ingest.listener import Listener
from stirwave.ingest.pace import Pace, gathering_us, next_close_us
from stirwave.ingest.problems import Problems
from stirwave.ingest.reload import load_again
from stirwave.ingest.report import Reporter
from stirwave.ingest.requests import CalibrateRequest, Request
from stirwave.ingest.state import BaselineStore, state_folder
from stirwave.ingest.status import RecordingStatus, Status, describe_links, describe_totals
from stirwave.outputs.hub import Outputs
from stirwave.outputs.state import Board, SiteInfo, describe_site
from stirwave.sensing.inputs import Calibrate, Command, Finish, LinkNote, Reload, Shed, Tick
from stirwave.sensing.pipeline import Pipeline
from stirwave.site.file import Site
from stirwave.storage.recorder import Recorder
from stirwave_collector.notify import Notifier

SAVE_EVERY_US = 300 * US_PER_S

log = logging.getLogger(__name__)


class Daemon:
    """Ready for collectors once built. `stop`, `reload` and `request` are for any thread."""

    def __init__(
        self,
        site: Site,
        on_events: Callable[[Sequence[Event]], None] = lambda _: None,
        *,
        simulated: bool = False,
    ) -> None:
        """`on_events` runs on the loop's thread, and must not block."""
        self.site = site
        self.problems = Problems()
        self._on_events = on_events
        self._simulated = simulated
        self._notifier = Notifier()
        self._clock = DaemonClock()
        self._pace = Pace()
        self._capture: Capture | None = None
        self._notes = [""] * len(site.links)
        self._has_heard = self._is_stopping = False
        self._started_us = self._report_us = self._saved_us = self._clock.now_us()
        with ExitStack() as resources:
            self._open(site, resources)
            self._resources = resources.pop_all()
        self._report(self._clock.now_us())

    def _open(self, site: Site, resources: ExitStack) -> None:
        models = site.load_models()
        self._inbox = Inbox()
        resources.callback(self._inbox.close)
        self._listener = Listener(site.listen, self.problems)
        resources.callback(self._listener.close)
        self._listener.watch(self._inbox.descriptor, self._inbox.clear_signal)
        self.address = self._listener.address
        self._worker = Background("worker", max_jobs=4)
        resources.callback(self._worker.close)

        self._store = BaselineStore(state_folder(site), self.problems)
        resources.callback(self._store.close)
        baseline = self._store.load()
        self._pipeline = Pipeline(site.layout, models, presence=site.presence, baseline=baseline)
        self._aligner = self._pipeline.aligner
        self._intake = Intake(
            site.links, self._listener, self._aligner, self._push, self._clock, self.problems
        )
        self._reporter = Reporter(self._pipeline, self._intake)

        self._board = Board(self._describe(site, models))
        self.outputs = Outputs(site.outputs, self._board.site, self.request)
        self.outputs.start()
        resources.callback(self.outputs.stop)

        self._recorder = None
        self._recordings = site.recording.path or state_folder(site) / "recordings"
        if site.recording.enabled:
            limits = (site.recording.rotate_s, site.recording.budget_mb * 1e6)
            self._recorder = Recorder(self._recordings, *limits, self._pipeline, baseline)
            resources.callback(self._recorder.close)

    def run(self, seconds: float | None = None) -> None:
        """Serves until it is stopped or `seconds` have passed, then closes everything."""
        with self._resources:
            self._started_us = self._clock.now_us()
            self._apply(Tick(self._started_us))
            self._notifier.ready()
            while not self._is_stopping and (seconds is None or self._uptime_s() < seconds):
                self._turn()
            self._notifier.stopping()
            self._apply(Finish())
            self._report(self._clock.now_us())
            self._store.save(self._pipeline.room.snapshot())
            self._end_capture("the daemon has stopped")
            log.info("stopped. %s", describe_totals(self.status))

    def before_closing(self, job: Callable[[], object]) -> None:
        """Has `job` run when serving ends, while the sockets are still open."""
        self._resources.callback(job)

    def stop(self) -> None:
        self._is_stopping = True
        self._inbox.wake()

    def reload(self) -> None:
        self._inbox.post(self._start_reload)

    def request(self, request: Request) -> Future[Any]:
        answer: Future[Any] = Future()
        if not self._inbox.post(partial(self._answer, request, answer)):
            answer.set_exception(UserError("the daemon has too many requests; try again"))
        return answer

    def _turn(self) -> None:
        now_us = self._clock.now_us()
        due_us = self._report_us
        if (end_us := next_close_us(self._aligner)) is not None:
            due_us = min(due_us, self._pace.next_turn_us(end_us))
        self._listener.wait(due_us - now_us)
        if pause_us := gathering_us(end_us, self._clock.now_us()):
            time.sleep(pause_us / US_PER_S)
        # The tick's time is taken first, so that nothing which has arrived by then counts as late.
        tick_us = self._clock.now_us()
        self._pace.note_absence(tick_us - max(due_us, now_us), tick_us)
        self._intake.drain()
        for job in self._inbox.take():
            job()

        sensed_until = self._pipeline.t
        for command in self._pace.commands(next_close_us(self._aligner), tick_us):
            self._apply(command)
        # Both wake other threads, which would take the processor and its cache from the pipeline.
        self._intake.acknowledge()
        if self._pipeline.t > sensed_until:
            self.outputs.publish_spectra(self._pipeline.spectra.latest)
        capture = self._capture
        if capture and capture.is_complete(tick_us) and self._worker.submit(capture.deliver):
            self._capture = None
        now_us = self._clock.now_us()
        self._pace.note_absence(now_us - tick_us, now_us)
        if now_us >= self._report_us:
            self._each_second()
        if not self.outputs.is_stuck:  # or systemd's watchdog restarts the daemon
            self._notifier.progress()

    def _push(self, *batches: Batch) -> None:
        if next_close_us(self._aligner) is None or not self._has_heard:
            # A segment starts at its first record, as in a replay, but never in an old backlog.
            self._apply(Shed(self._clock.now_us() - LATENESS_US))
        self._has_heard = True
        self._pipeline.push(*batches)
        for batch in batches:
            if self._recorder:
                self._recorder.note(batch)
            if self._capture:
                self._capture.add(batch)

    def _apply(self, command: Command) -> None:
        self._pipeline.spectra.watched = self.outputs.wants_spectra
        events = self._pipeline.apply(command)
        if self._recorder:
            self._recorder.note(command)
        if not events:
            return
        self.outputs.publish(events)
        self._on_events(events)
        for event in events:
            self._board.apply(event)
        if any(isinstance(event, BaselineEvent) and event.state == "ready" for event in events):
            self._store.save(self._pipeline.room.snapshot())

    def _each_second(self) -> None:
        if next_close_us(self._aligner) is None:  # silence must be reported, a recording flushed
            self._apply(Tick(self._clock.now_us()))
        if step_us := self._clock.follow_wall_clock():
            log.warning("this machine's clock has stepped %.0f s forward", step_us / US_PER_S)
            self._started_us += step_us
            self._intake.follow_step(step_us)
            self._apply(Finish())
            self._apply(Shed(self._clock.now_us() - LATENESS_US))
        now_us = self._clock.now_us()
        self._report_us = now_us + US_PER_S
        self._intake.each_second(now_us)
        for host in self._intake.hosts.values():
            for link in host.links.values():
                if (note := host.mismatch(self.site.links[link])) != self._notes[link]:
                    self._notes[link] = note
                    self._apply(LinkNote(link, note))
        if now_us - self._saved_us >= SAVE_EVERY_US:
            self._saved_us = now_us
            self._store.save(self._pipeline.room.snapshot())
        if (load := self._pace.load(now_us)) != "ok":
            self.problems.report(load, f"the daemon has fallen behind, and is {load}")
        self._report(now_us)

    def _report(self, now_us: int) -> None:
        recording = RecordingStatus()
        if self._recorder:
            problem = self._recorder.problem
            recording = RecordingStatus(
                state="stopped" if problem else "recording",
                reason=problem,
                path=str(self._recordings),
            )
        self.status = Status(
            t=now_us / US_PER_S,
            site=self.site.name,
            simulated=self._simulated,
            listening=self.address,
            uptime_s=round(self._uptime_s(), 1),
            load=self._pace.load(now_us),
            presence=self._board.one(PresenceEvent),
            baseline=self._board.one(BaselineEvent),
            models=self._board.all(ModelEvent),
            links=self._reporter.links(now_us),
            collectors=self._reporter.collectors(now_us),
            recording=recording,
            problems=self.problems.current(),
        )
        self.outputs.publish_status(self.status)
        self._notifier.status(describe_links(self.status))

    def _uptime_s(self) -> float:
        return (self._clock.now_us() - self._started_us) / US_PER_S

    def _describe(self, site: Site, models: Sequence[BoundModel]) -> SiteInfo:
        simulated = self._simulated
        return describe_site(site.name, site.layout, models, simulated=simulated, path=site.path)

    def _answer(self, request: Request, answer: Future[Any]) -> None:
        if isinstance(request, CalibrateRequest):
            self._apply(Calibrate())
            self._report(self._clock.now_us())
            answer.set_result(None)
            return
        try:
            capture = Capture(self.site.link_names, self._clock.now_us(), request.seconds, answer)
        except UserError as error:
            answer.set_exception(error)
            return
        # The newest wins, since the client of the older one has usually been interrupted.
        self._end_capture("another capture has started")
        self._capture = capture

    def _end_capture(self, reason: str) -> None:
        if self._capture:
            self._capture.answer.set_exception(UserError(reason))
        self._capture = None

    def _start_reload(self) -> None:
        """Files are read and models built on the worker, so that the stream has no gap."""

        def load() -> None:
            try:
                self._inbox.post(partial(self._swap_site, *load_again(self.site)))
            except Exception as error:  # whatever a new file does, the old site goes on
                self._refuse_reload(error)

        self._notifier.reloading()
        if not self._worker.submit(load):
            self._refuse_reload(UserError("earlier reloads are still loading; try again"))

    def _swap_site(self, site: Site, models: tuple[BoundModel, ...]) -> None:
        info = self._describe(site, models)
        try:
            self._apply(Reload(site.layout, models, site.presence))
            reopening = self.outputs.reload(site.outputs, info)
        except UserError as error:
            self._refuse_reload(error)
            return
        self.site, self._listener.settings = site, site.listen
        self._board.change_site(info)
        self.problems.forget("reload")
        log.info("reloaded %s", site.path)
        self._notifier.ready()
        reopening.add_done_callback(
            lambda done: self._inbox.post(partial(self._check_outputs, done))
        )

    def _check_outputs(self, reopening: Future[None]) -> None:
        if error := reopening.exception():
            self.problems.report("reload", f"keeping the old [outputs]: {error}")

    def _refuse_reload(self, error: Exception) -> None:
        self.problems.forget("reload")  # the user asked, so say it however recent the last one
        self.problems.report("reload", f"keeping the old site and models: {error}")
        self._notifier.ready()
