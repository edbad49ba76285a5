import json
import os
import signal

import numpy as np
import pytest
import torch

from stirwave.errors import UserError
from stirwave.inference.metadata import ModelInfo, TrainingData
from stirwave.storage.models import load_model
from stirwave_models import loop
from stirwave_models.export import export_onnx
from stirwave_models.options import Run
from stirwave_models.report import save_and_report
from stirwave_models.saving import check_output, save_model, with_scores
from stirwave_models.summary import summarise

INFO = ModelInfo(task="gesture", arch="line", data=TrainingData(origin="simulated"))
EXAMPLES = {"x": np.arange(6, dtype=np.float32).reshape(3, 2)}


def fit_line(run, validate=None, on_step=lambda: None, **options):
    loop.prepare(run)
    network = torch.nn.Linear(2, 1)

    def batches(rng):
        for _ in range(10):
            on_step()
            x = rng.standard_normal((8, 2), np.float32)
            yield x, x @ np.float32([[2], [-3]])

    history = loop.fit(
        network,
        torch.optim.SGD(network.parameters(), 0.2),
        run,
        batches=batches,
        steps_per_epoch=10,
        default_epochs=5,
        loss=lambda x, y: (network(x) - y).square().mean(),
        validate=validate and (lambda: validate(network)),
        **options,
    )
    return network, history


def scripted(figures, seen):
    def validate(network):
        seen.append(network.weight.clone())
        return figures[len(seen) - 1]

    return validate


def test_it_learns_and_a_seed_repeats_it():
    first, second, other = (fit_line(Run(seed))[0].weight for seed in (1, 1, 2))
    assert torch.allclose(first, torch.tensor([2.0, -3.0]), atol=0.01)
    assert torch.equal(first, second)
    assert not torch.equal(first, other)


def test_the_best_epoch_is_kept_and_patience_ends_the_run():
    seen = []
    network, history = fit_line(Run(epochs=9), scripted([3, 1, 2, 2, 0], seen), patience=2)
    assert (history.best, len(history.epochs)) == (1, 4)
    assert torch.equal(network.weight, seen[1])


def test_ctrl_c_keeps_the_best_so_far():
    seen, steps = [], iter(range(100))

    def press():
        if next(steps) == 25:
            os.kill(os.getpid(), signal.SIGINT)

    network, history = fit_line(Run(), scripted([1, 2, 3], seen), press)
    assert history.interrupted
    assert len(history.epochs) == 3
    assert torch.equal(network.weight, seen[0])


def test_divergence_keeps_the_last_good_weights():
    seen = []
    network, history = fit_line(Run(), scripted([1, float("nan")], seen))
    assert len(history.epochs) == 1
    assert torch.equal(network.weight, seen[0])


def test_a_time_budget_replaces_the_default_epochs(monkeypatch):
    clock = iter(range(10_000))
    monkeypatch.setattr(loop.time, "thread_time", lambda: next(clock))
    _, history = fit_line(Run(minutes=2))
    assert len(history.epochs) == 11


@pytest.mark.parametrize("device", ["abacus", "cuda:99"])
def test_a_device_that_is_not_there_is_named(device):
    with pytest.raises(UserError, match=device):
        loop.prepare(Run(device=device))


@pytest.mark.parametrize("minutes", [0, -1, float("nan"), float("inf")])
def test_a_senseless_time_budget_is_refused(minutes):
    with pytest.raises(UserError, match="--minutes"):
        Run(minutes=minutes)


def test_export_refuses_a_graph_that_froze_a_free_size():
    class Frozen(torch.nn.Module):
        def forward(self, x):
            return x * len(x)

    with pytest.raises(RuntimeError, match="differs"):
        export_onnx(Frozen(), INFO, EXAMPLES, ["y"], {"x": {0: "batch"}})


def test_saving_keeps_every_older_model(tmp_path, caplog):
    models = [export_onnx(torch.nn.Linear(2, 1), INFO, EXAMPLES, ["y"]) for _ in range(3)]
    for model in models:
        save_model(model, tmp_path / "m.onnx")
    names = ["m.old1.onnx", "m.old2.onnx", "m.onnx"]
    assert [(tmp_path / name).read_bytes() for name in names] == [m.content for m in models]
    assert "m.old2.onnx" in caplog.text


def test_a_bad_output_is_refused_before_training(tmp_path):
    for name in ("labels.csv", "base.onnx"):
        (tmp_path / name).write_text("mine")
    for name, cause in [
        ("", "not a file"),
        ("labels.csv", "not an .onnx"),
        ("base.onnx", "is an input"),
        ("labels.csv/m.onnx", "not a writable folder"),
    ]:
        with pytest.raises(UserError, match=cause):
            check_output(tmp_path / name, [tmp_path / "base.onnx", "bundled:sen-125", None])


def test_the_summary_warns_of_thin_and_absent_classes(capsys):
    parts = {"train": ["wave"] * 10 + ["[/b]"] * 2, "test": ["clap"]}
    summary = summarise(["wave", "[/b]", "clap"], parts, unreadable=["x.dat is empty"])
    assert summary.counts["train"] == {"wave": 10, "[/b]": 2, "clap": 0}
    absent, thin, unreadable = summary.warnings
    assert absent.endswith("clap")
    assert thin.endswith("[/b] (2)")
    assert unreadable.startswith("1 could not")
    assert capsys.readouterr().out == ""


def test_the_summary_totals_takes_where_they_have_several_labels(capsys):
    summary = summarise(["1", "2"], {"train": [{"1", "2"}, {"1"}, {"1", "2"}, set()]}, thin=1)
    assert summary.counts["train"] == {"1": 3, "2": 2}
    assert capsys.readouterr().err.split()[-3:] == ["all", "takes", "4"]


def test_the_report_is_json_with_a_picture(tmp_path, capsys):
    network, history = fit_line(Run())
    model = with_scores(export_onnx(network, INFO, EXAMPLES, ["y"]), {"accuracy": 0.5})
    save_and_report(model, tmp_path / "m.onnx", history, as_json=True)
    assert json.loads(capsys.readouterr().out)["scores"] == {"accuracy": 0.5}
    assert load_model(tmp_path / "m.onnx").info.scores == {"accuracy": 0.5}
    assert (tmp_path / "m.report.png").read_bytes().startswith(b"\x89PNG")


def test_help_needs_no_pytorch_and_training_says_how_to_get_it(tmp_path, run):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    without = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    assert "adopt" in run("stirwave-train", "--help", **without).stdout
    result = run("stirwave-train", "sen", "-o", tmp_path / "m.onnx", status=2, **without)
    assert "stirwave[train]" in result.stderr
    assert len(result.stderr.splitlines()) == 1
