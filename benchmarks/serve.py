"""What `stirwave serve` costs over CURVE: start, idle, nine links with the page open, and 100."""

import argparse
import asyncio
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import aiohttp
import numpy as np
import psutil
import zmq

from benchmarks.commands import measure, report
from benchmarks.load import Load
from benchmarks.replay import LONG_S, SHORT_S, take
from stirwave.events import parse_event
from stirwave.layout import Link
from stirwave.simulator import grid_links
from stirwave.simulator.takes import demo_models
from stirwave.site.file import load_site
from stirwave.site.template import write_site
from tests.live import COLLECTOR, Served, free_ports

WARM_UP_S = 5


@contextmanager
def new_site(links: int = 9) -> Iterator[tuple[Path, list[Path]]]:
    """The demo's room with its models, more links beside it, and the hosts' folders."""
    room = grid_links()
    extra = [Link(name=f"link{n}", channel=64, rate_hz=1000) for n in range(10, links + 1)]
    every = [link.model_copy(update={"width_mhz": 20}) for link in (*room.links, *extra)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "site.toml")
        site = write_site(path, room.model_copy(update={"links": every}), "127.0.0.1", free_ports())
        with path.open("a") as file:
            for model, names in demo_models(room):
                file.write(f'[[models]]\npath = "{model}"\nlinks = {list(names)}\n')
        yield path, list(site.hosts.values())


def core_share(daemon: Served, seconds: float) -> float:
    process = psutil.Process(daemon.process.pid)
    time.sleep(WARM_UP_S)
    before_s = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before_s) / seconds


@contextmanager
def collectors(folders: list[Path], logs: Path, start_in_s: float) -> Iterator[None]:
    with ExitStack() as running:
        start = ["--start-at", str(time.time() + start_in_s), "--quiet"]
        for folder in folders:
            command = [COLLECTOR, "replay", logs / f"{folder.name}.dat", "--config", folder, *start]
            running.callback(running.enter_context(subprocess.Popen(command)).kill)
        yield


def start_up() -> None:
    times_s = []
    with new_site() as (site, _), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(address := str(site.with_name("notify")))
        for _ in range(3):
            start_s = time.monotonic()
            with Served(site, env=os.environ | {"NOTIFY_SOCKET": address}):
                while systemd.recv(999) != b"READY=1":
                    pass
                times_s.append(time.monotonic() - start_s)
    report("serve, to ready", f"{min(times_s):.2f} s", "2 s", min(times_s) <= 2)


def idle() -> None:
    with new_site() as (site, folders), Served(site) as daemon:
        time.sleep(WARM_UP_S)
        alone = core_share(daemon, 15)
        with collectors(folders, take(SHORT_S), start_in_s=3600):
            waiting = core_share(daemon, 15)
    for what, share in (("no collector", alone), ("nine collectors without packets", waiting)):
        report(f"serve, idle, {what}", f"{share:.2%} of a core", "under 1%", share < 0.01)


async def look_at_the_page(url: str) -> None:
    async with aiohttp.ClientSession() as session, session.ws_connect(f"{url}/api/live") as page:
        await page.send_str("link1")  # asks for that link's spectrogram
        async for _ in page:
            pass


def subscribe(address: str, seconds: float, delays_s: list[float]) -> None:
    """An event's `t` ends its block, so the last packet that it needs came no earlier."""
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        subscriber.connect(address)
        subscriber.subscribe(b"")
        start_s = time.time() + WARM_UP_S
        while time.time() < start_s + seconds:
            if subscriber.poll(500):
                (topic, body), now_s = subscriber.recv_multipart(), time.time()
                if topic.endswith(b"/live") and (event := parse_event(body)).t > start_s:
                    delays_s.append(now_s - event.t)


def nine_links(seconds: float = 60) -> None:
    logs = take(LONG_S)
    short, long = (
        measure("stirwave", "replay", each, "--site", each / "site.toml", repeats=3)
        for each in (take(SHORT_S), logs)
    )
    replay = (long.cpu_s - short.cpu_s) / (LONG_S - SHORT_S)
    delays_s: list[float] = []
    with new_site() as (site, folders), Served(site) as daemon, collectors(folders, logs, 2):
        publisher = f"tcp://{load_site(site).outputs.publisher.address()}"
        threading.Thread(target=asyncio.run, args=[look_at_the_page(daemon.client.url)]).start()
        listener = threading.Thread(target=subscribe, args=(publisher, seconds, delays_s))
        listener.start()
        share = core_share(daemon, seconds)
        listener.join()
        memory_mb = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
    figure = f"{1000 * share:.1f} ms a stream second, {share / replay:.1f} times replay's"
    report("serve, nine links and the page", figure, "3 times at most", share <= 3 * replay)
    report("serve, nine links, memory", f"{memory_mb:.0f} MB", "200 MB", memory_mb <= 200)
    median_ms, worst_ms = 1000 * np.percentile(delays_s, [50, 99])
    figure = f"median {median_ms:.0f} ms, 99th percentile {worst_ms:.0f} ms, of {len(delays_s)}"
    report("serve, packet to subscriber", figure, "50 ms", worst_ms <= 50)


def many_links(seconds: float = 15) -> None:
    for links in (25, 50, 100):
        with new_site(links) as (site, folders), Load(folders) as load, Served(site) as daemon:
            for thread in psutil.Process(daemon.process.pid).threads():
                os.sched_setaffinity(thread.id, [max(os.sched_getaffinity(0))])
            player = threading.Thread(target=load.play, args=[WARM_UP_S + seconds + 1])
            player.start()
            share = core_share(daemon, seconds)
            memory_mb = psutil.Process(daemon.process.pid).memory_info().rss / 1e6
            player.join()
            status = daemon.status_when(lambda s: all(x.state == "silent" for x in s.links))
        lost = links * load.sent - sum(link.counts.sensed for link in status.links)
        figure = f"{share:.0%} of one core, {memory_mb:.0f} MB, {lost} records not sensed"
        report(f"serve, {links} links", figure, "no loss", lost == 0)


def main() -> None:
    parts = {part.__name__: part for part in (start_up, idle, nine_links, many_links)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    for name in parser.parse_args().only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
