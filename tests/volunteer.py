"""A simulated person who does as `stirwave record` asks, heard through real collectors."""

import contextlib
import itertools
import subprocess
import threading
import time

import numpy as np

from stirwave.csi.align import Batch
from stirwave.csi.records import headers, stack_records
from stirwave.simulator import Scene, inputs
from tests.live import COLLECTOR
from tests.waiting import ended

_STEP_S = 0.1
_LEAD_S = 0.3


class Volunteer:
    """Plays one scene after another, with card clocks and counters that run on."""

    def __init__(self, layout, host_folders):
        self._layout, self._folders = layout, host_folders
        self._seeds = itertools.count()
        self._stopped = threading.Event()
        self.leave()

    def leave(self):
        self._scene = self._new_scene()

    def act(self, cell, script=lambda person: person):
        scene = self._new_scene()
        script(scene.add_person(seed=1).place(scene.cell_centre(cell), facing_deg=90))
        self._scene = scene

    def _new_scene(self):
        return Scene(self._layout, next(self._seeds))

    @contextlib.contextmanager
    def heard(self):
        start_s = time.time() + 1
        command = [COLLECTOR, "replay", "-", "--quiet", "--start-at", str(start_s), "--config"]
        with contextlib.ExitStack() as stack:
            pipes = [
                stack.enter_context(
                    ended(subprocess.Popen([*command, folder], stdin=subprocess.PIPE))
                ).stdin
                for folder in self._folders
            ]
            player = threading.Thread(target=self._play, args=(pipes, start_s), daemon=True)
            player.start()
            stack.callback(player.join)
            stack.callback(self._stopped.set)
            yield self

    def _play(self, pipes, start_s):
        scene, counts = None, [0] * len(pipes)
        for step in itertools.count():
            if self._stopped.wait(max(0, start_s + step * _STEP_S - _LEAD_S - time.time())):
                return
            if scene is not self._scene:
                scene = self._scene
                items = inputs(scene, tick_s=_STEP_S, start_us=round(step * _STEP_S * 1e6))
            for batch in itertools.takewhile(lambda item: isinstance(item, Batch), items):
                rows, count = stack_records(batch.records), len(batch.records)
                headers(rows)["timestamp_us"] = batch.host_us
                headers(rows)["counter"] = counts[batch.link] + np.arange(count)
                counts[batch.link] += count
                pipes[batch.link].write(rows[:, : len(batch.records[0])].tobytes())
                pipes[batch.link].flush()
