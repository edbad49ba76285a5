"""What readers cost a daemon with nine links: none, one page, and 20 with one that never reads."""

import argparse
import threading
import time

import psutil

from benchmarks.commands import report
from benchmarks.load import Load
from benchmarks.serve import WARM_UP_S, core_share, new_site
from tests.live import Served
from tests.outputs.crowd import deaf_page, open_pages

SHORT_S = 20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120, help="with the 21 clients")
    long_s = parser.parse_args().seconds
    with new_site() as (site, folders), Load(folders) as load, Served(site) as daemon:
        url, process = daemon.client.url, psutil.Process(daemon.process.pid)
        total_s = 2 * SHORT_S + long_s + 4 * WARM_UP_S + 2
        player = threading.Thread(target=load.play, args=[total_s])
        player.start()
        alone = core_share(daemon, SHORT_S)
        with open_pages(url, 1):
            with_one = core_share(daemon, SHORT_S)
        with open_pages(url, 20), deaf_page(url):
            time.sleep(WARM_UP_S)
            before_mb = process.memory_info().rss / 1e6
            with_many = core_share(daemon, long_s)
            after_mb = process.memory_info().rss / 1e6
        player.join()
        status = daemon.status_when(lambda s: all(link.state == "silent" for link in s.links))

    for what, share in (("no reader", alone), ("one page", with_one), ("21 pages", with_many)):
        report(f"serve, {what}", f"{1000 * share:.1f} ms a second, {share / alone:.2f} times")
    figure = f"{before_mb:.1f} to {after_mb:.1f} MB in {long_s:g} s"
    report("21 pages, one never reading, memory", figure, "flat", after_mb - before_mb < 3)
    dropped = sum(link.counts.dropped for link in status.links)
    late = sum(link.counts.late for link in status.links)
    figure = f"{dropped} dropped and {late} late of {len(folders) * load.sent}"
    report("21 pages, one never reading, records", figure, "none dropped", dropped == 0)


if __name__ == "__main__":
    main()
