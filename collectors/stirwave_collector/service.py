"""What every long-running command shares: a log that cannot block it, and a clean way to stop."""

from __future__ import annotations

import contextlib
import logging
import math
import os
import queue
import signal
import threading
import time
from collections.abc import Iterator

REPEAT_AFTER_S = 60.0
_MAX_LINES = 256


class QuietLog(logging.Handler):
    """Leaves the writing to a thread, since a paused terminal must not hold up the reading.

    A line that was written within the last minute is counted instead, and says so when it returns.
    """

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | None] = queue.Queue(_MAX_LINES)
        self._recent: dict[str, tuple[float, int]] = {}
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        line, now_s = record.getMessage(), time.monotonic()
        written_s, repeats = self._recent.pop(line, (-math.inf, 0))
        if now_s - written_s < REPEAT_AFTER_S:
            self._recent[line] = written_s, repeats + 1
            return
        self._recent[line] = now_s, 0
        if len(self._recent) > _MAX_LINES:
            del self._recent[next(iter(self._recent))]
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(f"{line} (and {repeats} times before)" if repeats else line)

    def close(self) -> None:
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait(None)
        self._writer.join(timeout=1)
        super().close()

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            # Not through sys.stderr: a thread that is stuck in it would abort Python at exit.
            with contextlib.suppress(OSError):
                os.write(2, f"{line}\n".encode(errors="replace"))


@contextlib.contextmanager
def logging_to_stderr(level: int) -> Iterator[None]:
    logger, handler = logging.getLogger("stirwave_collector"), QuietLog()
    logger.setLevel(level)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()


class Stop:
    """A plain flag, since a signal handler must not take a lock that its own thread may hold."""

    def __init__(self) -> None:
        self.asked = False

    def on_signals(self) -> Stop:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._ask)
        return self

    def sleep(self, seconds: float) -> None:
        deadline_s = time.monotonic() + seconds
        while not self.asked and (left_s := deadline_s - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.25))

    def _ask(self, *_: object) -> None:
        self.asked = True
