"""Nine collectors in network namespaces of their own: a clean minute, then faults. Needs root."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.live import wait_for
from tests.site_rig import LINKS, SiteRig, misalignment_ms

RATE_HZ = 1000


def clean_run(folder: Path, seconds: float) -> dict[str, bool]:
    with SiteRig(folder, RATE_HZ) as rig:
        rig.start()
        time.sleep(seconds)
        status = rig.status_when(bool)
        if rig.sent < 0.98 * seconds * RATE_HZ:
            raise SystemExit(
                "this machine is too busy to stand in for nine cards; try it when idle"
            )
        rig.finish()
        records, times_us = zip(*map(rig.recorded, range(LINKS)), strict=True)
    sent = [[rig.record(link, number) for number in range(rig.sent)] for link in range(LINKS)]
    print(f"clean run: {LINKS * rig.sent} records sent; {dict(rig.totals)}")
    errors_ms = misalignment_ms(times_us)[RATE_HZ:]  # the fit needs its first second
    print(f"misalignment: median {np.median(errors_ms):.2f} ms, worst {errors_ms.max():.2f} ms")
    print(f"reported clock errors: {[link.clock_error_ms for link in status.links]} ms")
    return {
        "every record arrived, byte for byte": list(records) == sent,
        "every record was sensed": rig.totals["sensed"] == LINKS * rig.sent,
        "the links align to 2 ms": errors_ms.max() <= 2,
    }


def seconds_until_silent(rig: SiteRig, link: int) -> float:
    start_s, seen = time.monotonic(), len(rig.daemon.events)
    wanted = {"link": f"link{link + 1}", "state": "silent"}.items()
    wait_for(lambda: any(wanted <= event.items() for event in rig.daemon.events[seen:]))
    return time.monotonic() - start_s


def faulty_run(folder: Path) -> dict[str, bool]:
    with SiteRig(folder, RATE_HZ) as rig:
        rig.start()
        rig.wait_until_healthy()
        rig.set_cable(0, "down")
        cut_s = seconds_until_silent(rig, 0)
        time.sleep(10 - cut_s)
        rig.set_cable(0, "up")
        mended_s = time.monotonic()
        after_cut = rig.wait_until_healthy()
        mended_s = time.monotonic() - mended_s

        rig.collectors[1].kill()
        killed_s = seconds_until_silent(rig, 1)
        rig.start_collector(1)
        time.sleep(1)
        after_kill = rig.wait_until_healthy()

        rig.stop_daemon()
        rig.start_daemon()
        rig.wait_until_healthy()
        rig.finish()
        backlog, _ = rig.recorded(0)
    totals, cut = rig.totals, after_cut.links[0].counts
    print(f"faults: {LINKS * rig.sent} records sent; {dict(totals)}")
    print(f"silent {cut_s:.2f} s after the cut, and ok {mended_s:.1f} s after its end: {cut}")
    print(f"silent {killed_s:.2f} s after the kill: {after_kill.links[1].counts}")
    accounted = sum(totals[name] for name in ("sensed", "late", "dropped", "lost"))
    others = [link.counts for link in after_cut.links[1:]]
    return {
        "silent links are flagged within 2 s": max(cut_s, killed_s) <= 2,
        "the cut held up no other link": not any(x.late or x.dropped for x in others),
        "its backlog arrived whole": backlog == [rig.record(0, n) for n in range(rig.sent)],
        "its backlog counts as late": cut.late >= 9 * RATE_HZ,
        "sent = sensed + late + dropped + lost in host": accounted == LINKS * rig.sent,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of the clean run")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder:
        checks = clean_run(Path(folder, "clean"), seconds) | faulty_run(Path(folder, "faulty"))
    for name, passed in checks.items():
        print(f"{'ok    ' if passed else 'FAILED'} {name}")
    raise SystemExit(not all(checks.values()))


if __name__ == "__main__":
    main()
