"""What all commands share: results on standard output, and the rest on standard error."""

import dataclasses
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from stirwave.errors import UserError
from stirwave.printable import printable

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")]
RunningSite = Annotated[
    Path | None,
    typer.Argument(help="The daemon's site file. By default, the daemon on the usual port."),
]


def new_app(summary: str) -> typer.Typer:
    app = typer.Typer(
        help=summary,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def options(
        _: Annotated[
            bool,
            typer.Option("--version", callback=_print_version, help="Print the version and exit."),
        ] = False,
    ) -> None:
        pass

    return app


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("stirwave"))
        raise typer.Exit


def run(app: typer.Typer, program: str) -> None:
    """Runs a command line. A user's mistake exits 2 with one line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the locale lacks
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[_StandardError()])
    for package in ("stirwave", "stirwave_models"):
        logging.getLogger(package).setLevel(logging.INFO)
    # Start-up makes many objects that last, and searching them for cycles is a fifth of its cost.
    gc.set_threshold(20_000)
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name=program, standalone_mode=False))
    except typer.TyperException as error:
        cause = error.format_message().replace(": Value error, ", ": ", 1)
        _fail(program, f"{cause}{'' if cause.endswith(('.', '?')) else '.'} See --help.")
    except UserError as error:
        _fail(program, str(error))
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(program, f"{error.filename}: {cause}" if error.filename else cause)


def use_one_blas_thread() -> None:
    """Call before NumPy is imported. Our matrices are small, and idle BLAS threads spin."""
    for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")


def _fail(program: str, message: str) -> None:
    print(
        f"{program}: {printable(' '.join(map(str.strip, message.splitlines())))}", file=sys.stderr
    )
    sys.exit(2)


class _StandardError(logging.Handler):
    """Looks the stream up for each line, because a progress bar replaces it while it shows."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


@contextmanager
def progress(
    description: str, total: float | None, show: bool = True
) -> Iterator[Callable[[float], None]]:
    """Gives a function that advances a bar. The bar shows only on a terminal."""
    if not (show and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)


def print_json(value: Any) -> None:
    """One line. Takes dataclasses, pydantic models, arrays and paths at any depth."""
    print(json.dumps(value, default=_plain, allow_nan=False), flush=True)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
