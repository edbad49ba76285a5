"""Runs what may block, such as a disk or a terminal, away from the pipeline's thread."""

import contextlib
import logging
import queue
import threading
from collections.abc import Callable

_PATIENCE_S = 5

log = logging.getLogger(__name__)


class Background:
    """Runs jobs in order, on a thread of its own."""

    def __init__(self, name: str, max_jobs: int) -> None:
        self._jobs: queue.Queue[Callable[[], object] | None] = queue.Queue(max_jobs)
        # Unlike an executor's thread, this one cannot keep the process alive when it is stuck.
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object]) -> bool:
        """Never blocks. False says that the queue was full and the job will not run."""
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            return False
        return True

    def close(self) -> None:
        """Waits a few seconds for the jobs that are queued."""
        with contextlib.suppress(queue.Full):
            self._jobs.put(None, timeout=_PATIENCE_S)
            self._thread.join(_PATIENCE_S)

    def _run(self) -> None:
        while (job := self._jobs.get()) is not None:
            try:
                job()
            except Exception:
                log.exception("a job of the %s thread failed", self._thread.name)
