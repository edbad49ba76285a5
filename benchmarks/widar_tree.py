"""Peak memory of training on generated trees shaped like Widar3.0's, at two sizes."""

import os
import shutil
from pathlib import Path

import numpy as np
from scipy.io import savemat

from benchmarks.commands import WORK, measure, report
from stirwave.features.doppler import FREQUENCIES_HZ
from stirwave.layout import Layout
from stirwave.simulator.scene import Scene
from stirwave.simulator.takes import write_logs
from stirwave.storage import widar_facts

DATES = {"20181109": "push-pull", "20181121": "slide"}  # gesture 1 of user 1
SIZES = (20, 200)


def originals(folder: Path, kind: str, label: str) -> dict[str, Path]:
    """One take's files, by the ending of their names."""
    if kind == "raw":
        scene = Scene(Layout(links=widar_facts.LINKS))
        scene.add_person().place((0.9, 0.9), 225).stand(0.2).gesture(label)
        return {f"-{path.name}": path for path in write_logs(scene, folder, 1.7)}
    folder.mkdir(parents=True)
    peak = np.exp(-(((FREQUENCIES_HZ - (12 if label == "slide" else -12)) / 5) ** 2))
    savemat(folder / "take.mat", {"doppler_spectrum": peak[:, None] * np.ones((6, 1, 1500))})
    return {".mat": folder / "take.mat"}


def main() -> None:
    folder = WORK / "widar-tree"
    for kind in ("raw", "mat"):
        shutil.rmtree(folder, ignore_errors=True)
        files = {date: originals(folder / label, kind, label) for date, label in DATES.items()}
        for size in SIZES:
            tree, size_mb = folder / f"tree{size}", 0.0
            for date, by_ending in files.items():
                (tree / date).mkdir(parents=True)
                for number in range(size // len(DATES)):
                    for ending, path in by_ending.items():
                        os.link(path, tree / date / f"user1-1-1-1-{number + 1}{ending}")
                        size_mb += path.stat().st_size / 1e6
            options = ["--minutes", 0.03, "--hold-out", "repetition=1", "-o", tree / "model.onnx"]
            cost = measure("stirwave-train", "gesture", tree, *options)
            report(f"{size} {kind} takes, {size_mb:.0f} MB", f"{cost.peak_mb:.0f} MB at the peak")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
