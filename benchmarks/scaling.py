"""Start-up times, and each interface at two sizes: none may grow faster than its input."""

import shutil
from collections.abc import Callable

from benchmarks.commands import WORK, measure, report, simulated
from tests.logs import make_records, write_log

GROWTH = 4
Command = Callable[[int], list[object]]


def take(size: int) -> object:
    return simulated(f"take-{15 * size}", "--seconds", 15 * size)


def gestures(size: int) -> object:
    options = ["--layout", "single", "--rate", 100, "--people", 2, "--repetitions", 2 * size]
    return simulated(f"gestures-{size}", "--dataset", "gestures", *options)


def cells(size: int) -> object:
    return simulated(
        f"days-{size}", "--dataset", "location", "--people", 1, "--repetitions", 2 * size
    )


def labels(size: int) -> object:
    path = WORK / "labels" / f"{size}.csv"
    path.parent.mkdir(exist_ok=True)
    for row in range(100):
        (path.parent / f"{row}").mkdir(exist_ok=True)
    rows = (f"{row % 100}/{row},clap,p{row % 7}\n" for row in range(5000 * size))
    path.write_text("take,gesture,person\n" + "".join(rows))
    return path


def main() -> None:
    out = WORK / "out"
    shutil.rmtree(out, ignore_errors=True)
    log = write_log(out / "small.dat", make_records(1000))
    for arguments, target_s in ((["--help"], 0.3), (["inspect", log], 0.6)):
        wall_s = measure("stirwave", *arguments, repeats=5).wall_s
        report(f"stirwave {arguments[0]}", f"{wall_s:.2f} s", f"{target_s} s", wall_s <= target_s)

    def export(what: str, part: str = "") -> Command:
        return lambda n: [
            "stirwave",
            "export",
            f"{take(n)}/{part}",
            "--what",
            what,
            "-o",
            out / "x.npz",
        ]

    def train(task: str, dataset: Callable[[int], object]) -> Command:
        return lambda n: [
            "stirwave-train",
            task,
            dataset(n),
            "-o",
            out / f"{task}{n}.onnx",
            "--epochs",
            2,
        ]

    def python(call: str, path: Callable[[int], object]) -> Command:
        return lambda n: ["python", "-c", f"import stirwave; {call % repr(str(path(n)))}"]

    commands: dict[str, Command] = {
        "simulate": lambda n: ["stirwave", "simulate", out / f"take{n}", "--seconds", 15 * n],
        "inspect": lambda n: ["stirwave", "inspect", take(n)],
        "export csi": export("csi", "link1.dat"),
        **{f"export {what}": export(what) for what in ("dfs", "sen", "mltf")},
        "train gesture": train("gesture", gestures),
        "train locate": train("locate", cells),
        "evaluate gestures": lambda n: [
            "stirwave",
            "evaluate",
            out / f"gesture{n}.onnx",
            gestures(n),
        ],
        "evaluate location": lambda n: ["stirwave", "evaluate", "geometry", cells(n)],
        "stirwave.open_dataset": python("stirwave.open_dataset(%s)", labels),
        "stirwave.replay": python("list(stirwave.replay(%s))", take),
    }
    for name, command in commands.items():
        small, large = (measure(*command(size)).cpu_s for size in (1, GROWTH))
        figure = f"{small:.2f} s, then {large:.2f} s: {large / small:.1f} times"
        report(
            f"{name}, {GROWTH} times the input", figure, f"{GROWTH} times", large <= GROWTH * small
        )


if __name__ == "__main__":
    main()
