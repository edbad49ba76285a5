"""The entry point of `stirwave`."""

import importlib
import pkgutil

from stirwave.cli import commands
from stirwave.cli.console import new_app, run, use_one_blas_thread


def main() -> None:
    use_one_blas_thread()
    app = new_app("Real-time Wi-Fi sensing from Intel 5300 CSI. Start with `stirwave demo`.")
    for module in pkgutil.iter_modules(commands.__path__):
        command = getattr(
            importlib.import_module(f"{commands.__name__}.{module.name}"), module.name
        )
        app.command()(command)
    run(app, "stirwave")
