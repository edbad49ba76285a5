"""Waits that end, so that a hang fails its test and not the run. Also for Python 3.9."""

import contextlib
import subprocess
import time

PATIENCE_S = 90


def wait_for(condition, timeout_s=PATIENCE_S):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "the condition never held"
        time.sleep(0.01)
    return value


@contextlib.contextmanager
def ended(process):
    """Terminates `process` on the way out. Popen's own exit would wait for it for ever."""
    with process:
        try:
            yield process
        finally:
            end(process)


def end(process):
    process.terminate()
    try:
        return process.wait(PATIENCE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        raise
