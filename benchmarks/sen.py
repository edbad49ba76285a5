"""How sharp each bundled SEN is on fresh synthetic spectra, and what it costs on six links."""

import time

import numpy as np

from benchmarks.commands import report
from stirwave.csi.block import BLOCK_S
from stirwave.features.doppler import BINS, FRAMES_PER_BLOCK
from stirwave.inference.sen import Sen, SenStream
from stirwave.storage.models import load_model
from stirwave_models.sen.scores import score
from stirwave_models.sen.spectra import noise

NAMES = ("sen-published-125", "sen-125", "sen-251")
UNSEEN_SEED = 2024
LINKS = 6


def cpu_ms_per_stream_s(sen: Sen, blocks: int = 100) -> float:
    stream = SenStream(sen, LINKS)
    frames = noise((LINKS, FRAMES_PER_BLOCK, BINS), np.random.default_rng(0))
    stream.step(frames)
    start_s = time.thread_time()
    for _ in range(blocks):
        stream.step(frames)
    return 1000 * (time.thread_time() - start_s) / (blocks * BLOCK_S)


def main() -> None:
    for name in NAMES:
        sen = Sen(load_model(f"bundled:{name}"))
        times, pairs = score(sen.run, sen.window, UNSEEN_SEED, count=20_000).values()
        for what, figure, target, is_met in [
            ("squared error below all zeros", f"{times:.2f} times", "8 times", times >= 8),
            ("tones 8 Hz apart resolved", f"{pairs:.2%}", "95%", pairs >= 0.95),
        ]:
            verdict = (target, is_met) if name == "sen-125" else ()
            report(f"{name}: {what}", f"{figure}, simulated", *verdict)
        report(f"{name}: CPU on six links", f"{cpu_ms_per_stream_s(sen):.1f} ms a stream second")


if __name__ == "__main__":
    main()
