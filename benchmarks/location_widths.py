"""Location against the cell width: simulated rooms of 5 by 4 cells, with one to three people."""

from benchmarks.commands import simulated
from benchmarks.location_lab import OUT, train
from stirwave.cli.console import print_table
from stirwave.evaluation.location import score_rows
from stirwave.evaluation.location_plots import draw_curves
from stirwave.evaluation.location_scores import CellScores
from stirwave.outputs.pictures import new_figure, save_figure
from stirwave.storage.datasets import open_dataset
from stirwave.storage.models import load_model

WIDTHS_M = (0.5, 0.75, 1.0, 1.5, 2.0)
DAYS, TEST_DAYS = 7, ("5", "6", "7")


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    curves: dict[str, dict[float, CellScores]] = {"compact": {}, "geometry": {}}
    for width_m in WIDTHS_M:
        options = ["--dataset", "location", "--people", 3, "--repetitions", DAYS]
        folder = simulated(f"cells-{width_m}", *options, "--cell-size", width_m)
        train(folder, f"cells-{width_m}", "--hold-out", f"day={','.join(TEST_DAYS)}")
        model, dataset = load_model(str(OUT / f"cells-{width_m}.onnx")), open_dataset(folder)
        rows = [row for row in dataset if row.columns["day"] in TEST_DAYS and not row.is_baseline]
        assert dataset.layout is not None
        curves["compact"][width_m] = score_rows(model, rows, dataset.layout)
        curves["geometry"][width_m] = score_rows(None, rows, dataset.layout)

    print_table(
        ["method", "cell width (m)", "micro-F1", "Hamming loss", "distance error (m)"],
        [
            [name, width_m, *(f"{x:.3f}" for x in (s.micro_f1, s.hamming_loss, s.distance_error_m))]
            for name, curve in curves.items()
            for width_m, s in curve.items()
        ],
    )
    figure = new_figure(12, 3.8)
    draw_curves(figure.subplots(1, 3), "cell width (m)", curves)
    save_figure(figure, OUT / "widths.png")
    print(f"Picture: {OUT / 'widths.png'}")


if __name__ == "__main__":
    main()
