"""How other threads and signal handlers hand work to the daemon's loop."""

import contextlib
import socket
from collections import deque
from collections.abc import Callable, Iterator

MAX_JOBS = 256


class Inbox:
    """It takes no lock, so a signal handler may use it."""

    def __init__(self) -> None:
        self._jobs: deque[Callable[[], object]] = deque()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)
        self.descriptor = self._reader.fileno()  # readable when the loop should look

    def post(self, job: Callable[[], object]) -> bool:
        """False says that the inbox was full and the job will not run."""
        if len(self._jobs) >= MAX_JOBS:
            return False
        self._jobs.append(job)
        self.wake()
        return True

    def wake(self) -> None:
        with contextlib.suppress(OSError):  # it is awake already, or has ended
            self._writer.send(b"\0")

    def clear_signal(self) -> None:
        """Call it when the descriptor is readable, and `take` after that."""
        self._reader.recv(4096)

    def take(self) -> Iterator[Callable[[], object]]:
        for _ in range(len(self._jobs)):
            yield self._jobs.popleft()

    def close(self) -> None:
        self._reader.close()
        self._writer.close()
