"""What has gone wrong lately, for the log and the status. No repetition can flood either."""

import logging
import threading
import time
from dataclasses import dataclass

from stirwave_collector.wire import one_line

REPEAT_S = 60.0
MAX_PROBLEMS = 32

log = logging.getLogger(__name__)


@dataclass
class _Problem:
    text: str
    logged_s: float
    seen_s: float
    repeats: int = 0


class Problems:
    """Logs each topic once a minute at most, and keeps it for a minute after it was last seen."""

    def __init__(self) -> None:
        self._recent: dict[str, _Problem] = {}
        self._lock = threading.Lock()

    def report(self, topic: str, text: str) -> None:
        """`text` may hold a peer's words. `topic` must not, or the peer could vary it at will."""
        now_s = time.monotonic()
        with self._lock:
            if topic not in self._recent and len(self._recent) >= MAX_PROBLEMS:
                topic = "others"
            problem = self._recent.setdefault(topic, _Problem(text, now_s - REPEAT_S, now_s))
            problem.text, problem.seen_s = text, now_s
            if now_s - problem.logged_s < REPEAT_S - 1e-6:
                problem.repeats += 1
                return
            repeats, problem.repeats, problem.logged_s = problem.repeats, 0, now_s
        log.warning("%s%s", one_line(text), f" (and {repeats} more like it)" if repeats else "")

    def forget(self, topic: str) -> None:
        with self._lock:
            self._recent.pop(topic, None)

    def current(self) -> tuple[str, ...]:
        oldest_s = time.monotonic() - REPEAT_S
        with self._lock:
            self._recent = {t: p for t, p in self._recent.items() if p.seen_s >= oldest_s}
            return tuple(one_line(problem.text) for problem in self._recent.values())
