"""Many hosts at 1000 packets/s from one process: a hundred collectors would fill the machine."""

import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from stirwave.csi.records import headers
from stirwave.simulator import demo_scene, link_packets
from stirwave_collector import config, wire
from tests.ingest.peer import Peer

_LOOP_S = 20
_BATCH_RECORDS = 160


class Load(ExitStack):
    """Each host loops a link of the demo's room, and sends a batch a block, as collectors do."""

    def __init__(self, folders: list[Path]) -> None:
        super().__init__()
        scene = demo_scene()
        self._rows = [
            np.concatenate([piece.rows for piece in link_packets(scene, link, _LOOP_S)])
            for link in range(len(scene.layout.links))
        ]
        self._peers = [
            self.enter_context(
                Peer(host.daemon, host.name, keys=(host.daemon_key, host.secret_key))
            )
            for host in map(config.load, folders)
        ]
        self.sent = 0  # by each host

    def play(self, seconds: float) -> None:
        for peer in self._peers:
            peer.greet()
        start_us = self._peers[0].now_us()
        for sequence in range(1, round(seconds * 1000 / _BATCH_RECORDS) + 1):
            numbers = self.sent + np.arange(_BATCH_RECORDS)
            host_us = start_us + 1000 * numbers
            time.sleep(max(0, host_us[-1] - self._peers[0].now_us()) / 1e6)
            for index, peer in enumerate(self._peers):
                rows = self._rows[index % len(self._rows)].take(numbers, 0, mode="wrap")
                headers(rows)["timestamp_us"], headers(rows)["counter"] = 1000 * numbers, numbers
                content = (self.sent, rows.tobytes(), host_us.tobytes())
                peer.socket.send(wire.pack(wire.Batch(peer.name, peer.run, sequence, "", *content)))
                if sequence % 3 == 0:
                    peer.socket.send(wire.pack(peer.heartbeat()))
                while peer.socket.poll(0):
                    peer.socket.recv()
            self.sent += _BATCH_RECORDS
