"""The entry point of `stirwave`."""

import atexit
import gc
import importlib
import pkgutil
import sys

from stirwave.cli import commands
from stirwave.cli.console import new_app, run, use_one_blas_thread


def main() -> None:
    use_one_blas_thread()
    app = new_app("Real-time Wi-Fi sensing from Intel 5300 CSI. Start with `stirwave demo`.")
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # Reading every command's options would be a twentieth of a command's start-up.
    for name in [name for name in names if [name] == sys.argv[1:2]] or names:
        app.command()(getattr(importlib.import_module(f"{commands.__name__}.{name}"), name))
    # Skips the last search for cycles. Not in training, where Triton would report them as leaks.
    atexit.register(gc.freeze)
    run(app, "stirwave")
