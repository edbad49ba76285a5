"""Decoding and scaling a log, beside csiread."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import csiread

from benchmarks.commands import SHARED, WORK, report
from stirwave import read_log
from stirwave_collector.framing import Framer
from tests.logs import make_records, write_log

RECORDS = 50_000
REAL_LOGS = {
    "1x3": "widar3-raw/userA-1-1-1-1-r3.dat",
    "2x3": "presence/room-a/0p.dat",
    "2x2": "format/csikit/walk_1590161182.dat",
    "1x2 among 1x3": "format/csikit/los_100.dat",
    "2x3 and 3x3": "presence/walks/walk11.dat",
    "1x3 with frames": "format/csiread/sample_0x5_64_3000.dat",
}


def logs() -> Iterator[tuple[str, Path]]:
    if not SHARED.is_dir():
        for streams in (1, 2, 3):
            records = make_records(RECORDS, streams=streams)
            yield f"generated {streams}x3", write_log(WORK / "long.dat", records)
        return
    for name, relative in REAL_LOGS.items():
        path = SHARED / "data" / relative
        yield f"real {name}", path
        content, framer = path.read_bytes(), Framer()
        count = len(framer.feed(content) + framer.finish())
        whole = content[: len(content) - framer.cut_off_bytes]
        yield f"real {name}, repeated", write_log(WORK / "long.dat", [whole] * (RECORDS // count))


def cpu_s(work: Callable[..., object], *arguments: object) -> float:
    times_s = []
    for _ in range(9):
        start_s = time.process_time()
        work(*arguments)
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def read_with_csiread(path: Path, streams: int) -> None:
    log = csiread.Intel(str(path), 3, streams, if_report=False)
    log.read()
    log.get_scaled_csi(inplace=True)


def main() -> None:
    for name, path in logs():
        count, _, _, streams = read_log(path).csi.shape
        ours_s, theirs_s = cpu_s(read_log, path), cpu_s(read_with_csiread, path, streams)
        ratio = theirs_s / ours_s
        figure = f"{ratio:.1f} times csiread, {1e6 * ours_s / count:.2f} us a record"
        report(f"decode {name}, {count} records", figure, "2 times", ratio >= 2)


if __name__ == "__main__":
    main()
