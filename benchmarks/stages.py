"""Where a replay's time goes, beside the least that each stage could cost.

The floors are one copy of the bytes that a stage must read, or its matrix products at the speed of
one large product.
"""

import time
from collections import Counter
from collections.abc import Callable

import numpy as np

from benchmarks.commands import report
from benchmarks.replay import SHORT_S, take
from stirwave.csi import align
from stirwave.features.doppler import DopplerStream
from stirwave.features.echoes import EchoStream
from stirwave.inference.sen import SenStream
from stirwave.sensing import pipeline
from stirwave.sensing.gestures import GestureSpotter
from stirwave.sensing.health import LinkHealth
from stirwave.sensing.location import Locator
from stirwave.sensing.room import Room
from stirwave.site.file import load_site
from stirwave.storage.replays import open_replay
from stirwave_collector.framing import Framer

RECORD_BYTES, CSI_BYTES = 9000 * 215, 9000 * 90 * 8  # in a stream second
# Name, where it is called, bytes read and floating-point operations in a stream second.
STAGES = [
    ("Framing", Framer, "split", RECORD_BYTES, 0),
    ("Clocks and queues", align.Aligner, "add", RECORD_BYTES, 0),
    ("Decoding", align, "decode_block", CSI_BYTES, 0),
    ("Link health", LinkHealth, "step", 0, 0),
    ("Amplitude rows", pipeline, "amplitude_rows", CSI_BYTES, 0),
    ("Presence and baseline", Room, "step", 0, 0),
    ("Location", Locator, "step", 0, 0),
    ("Echoes", EchoStream, "step", 6 * 400 * 90 * 8, 0),
    ("DFS", DopplerStream, "transform", 0, 600 * 25 * 121 * 8),
    ("SEN", SenStream, "step", 0, 600 * 5 * 3 * 121 * 121 * 2),
    ("Gestures", GestureSpotter, "step", 0, 0),
]


def least_s(work: Callable[[], object]) -> float:
    times_s = []
    for _ in range(20):
        start_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - start_s)
    return min(times_s)


def timed(
    function: Callable[..., object], name: str, spent_s: Counter[str]
) -> Callable[..., object]:
    def call(*arguments: object, **options: object) -> object:
        start_s = time.process_time()
        result = function(*arguments, **options)
        spent_s[name] += time.process_time() - start_s
        return result

    return call


def main() -> None:
    source, matrix = np.ones(1 << 20, np.uint8), np.ones((512, 512), np.float32)
    byte_s = least_s(source.copy) / len(source)
    operation_s = least_s(lambda: matrix @ matrix) / (2 * 512**3)
    spent_s: Counter[str] = Counter()
    for name, owner, attribute, *_ in STAGES:
        setattr(owner, attribute, timed(getattr(owner, attribute), name, spent_s))

    folder, runs = take(SHORT_S), []
    for _ in range(5):
        replay = open_replay(folder, load_site(folder / "site.toml"))
        spent_s.clear()
        timed(list, "All", spent_s)(replay.steps())
        runs.append(dict(spent_s))
    best = min(runs, key=lambda run: run["All"])
    for name, _, _, size, operations in [*STAGES, ("All", None, "", 0, 0)]:
        cost_s, floor_s = best[name] / SHORT_S, size * byte_s + operations * operation_s
        over = f", {cost_s / floor_s:.1f} times its floor" if floor_s else ""
        report(f"stage: {name}", f"{1000 * cost_s:.2f} ms a stream second{over}")


if __name__ == "__main__":
    main()
