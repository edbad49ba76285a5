"""Real presence logs through netlink at their own pace, beside their replays. Needs root."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.commands import SHARED, report
from tests.log_rig import live_and_replayed

LOGS = ("room-b/0p", "room-b/1p", "breathing/sn1", "slow-link/02001")


def compare(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        live, replayed = live_and_replayed(SHARED / f"data/presence/{name}.dat", Path(folder))
    is_alike = [state for state, _ in live] == [state for state, _ in replayed]
    gap_s = max((abs(a[1] - b[1]) for a, b in zip(live, replayed, strict=False)), default=0)
    changes = ", ".join(f"{state} at {t:.2f} s" for state, t in live)
    figure = f"{changes}; {gap_s:.3f} s from its replay" if is_alike else f"{live} for {replayed}"
    report(f"{name}, live", figure, "0.5 s", is_met := is_alike and gap_s <= 0.5)
    return is_met


def main() -> None:
    if not SHARED.is_dir():
        report("real logs, live", f"skipped: {SHARED} is absent")
        return
    with ThreadPoolExecutor(len(LOGS)) as pool:
        raise SystemExit(not all(list(pool.map(compare, LOGS))))


if __name__ == "__main__":
    main()
