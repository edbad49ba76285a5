"""Aligns the links that hear one injector, by the counter in its packets.

Round trips cannot see a path that is slower one way, or a host that is always slow to read. But a
packet reaches all receivers at the same instant, so the stream times that they give to one counter
value show their true error. Every few seconds that error is measured against the middle link, and
taken off the link's later host times.
"""

from collections import defaultdict, deque

import numpy as np

# Longer than the card-clock fit remembers, so that one correction is in force before the next.
INTERVAL_US = 5_000_000
MAX_CORRECTION_US = 50_000  # links that are further apart hear two injectors of one name
_NOISE_US = 200
_SAMPLES = 6


class CounterAlignment:
    def __init__(self, links: int) -> None:
        self.corrections_us = [0] * links
        self.errors_us: dict[int, float] = {}  # of the links that the counter has aligned
        self._heard: dict[tuple[str, int], deque[tuple[int, int]]] = {}
        self._due_us = 0

    def note(self, link: int, sender: str, counter: int, t_us: int) -> None:
        """The pipeline gave the stream time `t_us` to the injector's packet number `counter`."""
        self._heard.setdefault((sender, link), deque(maxlen=_SAMPLES)).append((counter, t_us))

    def update(self, now_us: int) -> None:
        if now_us < self._due_us:
            return
        self._due_us = now_us + INTERVAL_US
        groups: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
        for (sender, link), samples in self._heard.items():
            if len(samples) == _SAMPLES:
                groups[sender][link] = np.array(samples)
        self._heard.clear()
        self.errors_us = {}
        for group in groups.values():
            self._correct(_leads_us(group))

    def _correct(self, leads_us: dict[int, float]) -> None:
        if len(leads_us) < 2:
            return
        middle_us = np.median(list(leads_us.values()))
        for link, lead_us in leads_us.items():
            error_us = int(lead_us - middle_us)
            corrected_us = self.corrections_us[link] - error_us
            if abs(corrected_us) <= MAX_CORRECTION_US:
                self.errors_us[link] = abs(error_us)
                if abs(error_us) > _NOISE_US:
                    self.corrections_us[link] = corrected_us


def _leads_us(group: dict[int, np.ndarray]) -> dict[int, float]:
    """How much later each link's times are than one link's. Samples are [n, (counter, t_us)]."""
    newest_us = [samples[-1, 1] for samples in group.values()]
    counters, times_us = list(group.values())[np.argsort(newest_us)[len(group) // 2]].T
    if (np.diff(counters) <= 0).any():  # the counter wrapped, or the injector started again
        return {}
    leads_us = {}
    for link, samples in group.items():
        shared = samples[(samples[:, 0] >= counters[0]) & (samples[:, 0] <= counters[-1])]
        if len(shared) >= _SAMPLES // 2:
            leads = shared[:, 1] - np.interp(shared[:, 0], counters, times_us)
            if abs(lead_us := float(np.median(leads))) <= 2 * MAX_CORRECTION_US:
                leads_us[link] = lead_us
    return leads_us
