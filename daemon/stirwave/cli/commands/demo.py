"""`stirwave demo`: the whole product, with no hardware."""

import logging
import signal
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from stirwave.cli.console import JsonOption
from stirwave.errors import UserError

_LONGEST_LEAD_S = 8
_LONGEST_PAUSE_S = 2.5  # collectors give up on a daemon after 3 s
_AWAY_S = 45

log = logging.getLogger(__name__)


def demo(
    seconds: Annotated[float | None, typer.Option(min=0, help="Stop after this long.")] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The page's port. By default 7431, if it is free."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives another person.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Sense a simulated room. Nine real collectors feed a daemon."""
    began_s = time.monotonic()
    from stirwave.ingest.console import foreground_daemon
    from stirwave.ingest.daemon import Daemon
    from stirwave.ingest.demo import demo_site, simulated_collectors
    from stirwave.simulator import demo_scene

    log.info(
        "This room is simulated, and so is the data that its models learnt from. It is empty for "
        "ten seconds; then somebody walks in and makes gestures. Ctrl-C stops the demo."
    )
    scene = demo_scene(seed=seed, away_s=_AWAY_S)
    with tempfile.TemporaryDirectory(prefix="stirwave-demo-") as folder, ExitStack() as running:

        def start() -> Daemon:
            site = demo_site(scene.layout, Path(folder), port)
            return running.enter_context(foreground_daemon(site, as_json=as_json, simulated=True))

        try:
            daemon = start()
        except UserError:  # a second demo may have taken a port since it was seen to be free
            daemon = start()
        hosts = running.enter_context(ExitStack())
        signal.signal(signal.SIGHUP, lambda *_: daemon.stop())  # its terminal has closed
        options = [["--name", name, "--daemon", daemon.address] for name in scene.layout.link_names]
        # On any machine, nine collectors take about as long to start as the daemon did.
        lead_s = min(1 + time.monotonic() - began_s, _LONGEST_LEAD_S)
        hosts.enter_context(simulated_collectors(scene, options, time.time() + lead_s))
        daemon.before_closing(hosts.close)  # or each would report the lost connection
        time.sleep(min(lead_s - 0.5, _LONGEST_PAUSE_S))  # or the links would open as silent
        daemon.run(seconds)
