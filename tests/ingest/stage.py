"""Plays a scene into a real daemon on a clock that the test turns, so that minutes take moments."""

import contextlib
from unittest import mock

from stirwave.csi.align import Batch
from stirwave.ingest import clock
from stirwave.ingest.requests import CaptureRequest
from stirwave.simulator import inputs
from stirwave_collector import wire
from tests.ingest.peer import ManualTime, Peer
from tests.live import daemon_thread

STEP_S = 0.1


class Stage(contextlib.ExitStack):
    def __init__(self, site_path, scene):
        super().__init__()
        self.machine = ManualTime()
        self.enter_context(mock.patch.object(clock, "time", self.machine))
        self.daemon = self.enter_context(daemon_thread(site_path))
        self.events = self.daemon.events
        self.peers = [
            self.enter_context(Peer(self.daemon.address, name, machine=self.machine)).greet()
            for name in scene.layout.link_names
        ]
        self.heartbeat = {}  # fields for every heartbeat
        self.edit = lambda link, batch: batch  # may change a batch, or return None to lose it
        self._inputs = inputs(scene, tick_s=STEP_S, start_us=self.machine.monotonic_us)

    def play(self, seconds):
        """Returns the status at the end."""
        for _ in range(round(seconds / STEP_S)):
            self.machine.monotonic_us += round(STEP_S * 1e6)
            while isinstance(item := next(self._inputs), Batch):
                peer = self.peers[item.link]
                content = {"records": b"".join(item.records), "host_us": item.host_us.tobytes()}
                if batch := self.edit(item.link, peer.batch(len(item.records), **content)):
                    assert isinstance(peer.ask(batch), wire.Ack)
            for peer in self.peers:
                peer.greet(trips=2, **self.heartbeat)
            # The refusal of an empty capture shows that the loop has come round.
            self.daemon.request(CaptureRequest(0)).exception(60)
        return self.daemon.status

    def play_until(self, condition, most_s=3600):
        for _ in range(round(most_s / STEP_S)):
            if condition():
                return
            self.play(STEP_S)
        raise AssertionError("the condition never held")

    def seen(self, kind):
        return [event for event in self.events if event.type == kind]
