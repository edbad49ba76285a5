"""A simulated room, played into real collector processes."""

import contextlib
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path

from stirwave.csi.align import Batch
from stirwave.layout import Layout
from stirwave.simulator import Scene, inputs
from stirwave.simulator.scenarios import DEMO_GESTURE_LINKS
from stirwave.site.file import ModelEntry, Site
from stirwave.site.listen import Listen
from stirwave.site.outputs import OutputSettings, PublisherSettings, WebSettings

_PIPE_BYTES = 1 << 19  # a few seconds, so that a busy simulator does not leave a link dry


def demo_site(layout: Layout, state_dir: Path, web_port: int | None) -> Site:
    """The outputs take their usual ports where those are free, so `status` and `watch` work."""
    return Site(
        name="Demo room",
        links=layout.links,
        grid=layout.grid,
        zones={"Desk": (11, 12, 16, 17), "Sofa": (3, 4, 8, 9)},
        models=(
            ModelEntry(path="bundled:sen-125", links=DEMO_GESTURE_LINKS),
            ModelEntry(path="bundled:gesture-demo"),
            ModelEntry(path="bundled:location-demo"),
        ),
        listen=Listen(address="tcp://127.0.0.1:0"),
        outputs=OutputSettings(
            web=WebSettings(port=_if_free(WebSettings().port) if web_port is None else web_port),
            publisher=PublisherSettings(port=_if_free(PublisherSettings().port)),
        ),
        state_dir=state_dir,
    )


def _if_free(port: int) -> int:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return 0
    return port


@contextlib.contextmanager
def simulated_collectors(
    scene: Scene, options: Sequence[Sequence[object]], start_at_unix_s: float
) -> Iterator[list[subprocess.Popen[bytes]]]:
    """One `stirwave-collector replay` for each link, with that link's `options`.

    The scene's time 0 falls on `start_at_unix_s`. Should this process be killed, the collectors
    end with their input.
    """
    command = [sys.executable, "-m", "stirwave_collector", "replay", "-", "--quiet"]
    command += ["--start-at", str(start_at_unix_s)]
    collectors: list[subprocess.Popen[bytes]] = []
    player = threading.Thread(target=_play, args=(scene, collectors), name="scene", daemon=True)
    try:
        for own in options:
            collectors.append(
                subprocess.Popen(
                    [*command, *map(str, own)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pipesize=_PIPE_BYTES,
                )
            )
        player.start()
        yield collectors
    finally:
        for collector in collectors:
            collector.kill()
        for collector in collectors:
            collector.wait()
        if player.is_alive():
            player.join()


def _play(scene: Scene, collectors: Sequence[subprocess.Popen[bytes]]) -> None:
    """The collectors set the pace: this blocks while their pipes are full."""
    pipes = {link: each.stdin for link, each in enumerate(collectors) if each.stdin}
    for item in inputs(scene, tick_s=0.2):
        if isinstance(item, Batch) and item.link in pipes:
            with contextlib.suppress(BrokenPipeError):
                pipes[item.link].write(b"".join(item.records))
                pipes[item.link].flush()
        elif all(collector.poll() is not None for collector in collectors):
            break
    for pipe in pipes.values():
        with contextlib.suppress(BrokenPipeError):
            pipe.close()
