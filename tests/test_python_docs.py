import re
import shlex
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[1] / "docs" / "python.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    for line in blocks("sh")[0].splitlines():
        run(*shlex.split(line), cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("example", "printed"),
    list(
        zip(
            blocks("python"),
            [", 30, 3, 1)", "(1, 90, 90, 9)", " from ", '"occupied"', "(21, 90, 90, 9) (21, 20)"],
            strict=True,
        )
    ),
    ids=range(5),
)
def test_an_example_runs_as_written(folder, monkeypatch, capsys, example, printed):
    monkeypatch.chdir(folder)
    exec(example, {})
    assert printed in capsys.readouterr().out
