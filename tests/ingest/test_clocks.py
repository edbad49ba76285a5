"""The daemon's clock, each host's offset from it, and the injected counter."""

import numpy as np
import pytest

from stirwave.ingest import clock
from stirwave.ingest.counters import INTERVAL_US, CounterAlignment
from stirwave.ingest.offset import refine
from stirwave_collector.wire import RoundTrip
from tests.ingest.peer import ManualTime

HOUR_US = 3_600_000_000


@pytest.mark.parametrize(
    ("step_us", "followed_us"),
    [(-HOUR_US, -10_000), (-5000, -5000), (2_000_000, 10_000), (HOUR_US, HOUR_US)],
)
def test_stream_time_never_goes_back_when_the_wall_clock_steps(monkeypatch, step_us, followed_us):
    monkeypatch.setattr(clock, "time", machine := ManualTime())
    daemon_clock = clock.DaemonClock()
    times_us = [daemon_clock.now_us()]
    machine.wall_step_us = step_us
    for _ in range(100):
        machine.monotonic_us += 1_000_000
        times_us.append(daemon_clock.now_us())
        daemon_clock.follow_wall_clock()
        times_us.append(daemon_clock.now_us())
    assert np.diff(times_us).min() >= 0
    assert times_us[-1] - times_us[0] - 100_000_000 == pytest.approx(followed_us, abs=200)


def trip(host_us, offset_us, out_us, back_us):
    arrived_us = round(host_us + out_us + offset_us)
    return RoundTrip(host_us, arrived_us, arrived_us + 20, round(host_us + out_us + 20 + back_us))


def test_the_offset_is_within_its_stated_error_through_drift_and_queues():
    rng, known, errors_us = np.random.default_rng(0), None, []
    for host_us in range(0, 600_000_000, 500_000):
        true_us = HOUR_US + 80e-6 * host_us
        known = refine(known, trip(host_us, true_us, *100 + rng.exponential([300, 3000])))
        errors_us.append(abs(known.offset_us - true_us))
        assert errors_us[-1] <= known.error_us + 2
    assert np.percentile(errors_us, 99) < 1000


def test_a_host_that_slept_is_measured_anew():
    known = refine(None, trip(0, 0, 100, 100))
    assert refine(known, trip(500_000, HOUR_US, 100, 100)).offset_us == HOUR_US


def align(biases_us, senders, first_counters):
    """Each link's error after a while, and the alignment itself."""
    rng, alignment = np.random.default_rng(0), CounterAlignment(len(biases_us))
    sent_us = np.arange(30_000) * 1000 + rng.normal(0, 30, 30_000).astype(int)
    for block in range(1, 150):
        for link, bias_us in enumerate(biases_us):
            packet = 160 * block + rng.integers(4)
            t_us = sent_us[packet] + bias_us + alignment.corrections_us[link]
            alignment.note(link, senders[link], first_counters[link] + packet, t_us)
        alignment.update(INTERVAL_US + 160_000 * block)
    return np.add(biases_us, alignment.corrections_us), alignment


def test_the_counter_removes_what_round_trips_cannot_see():
    errors_us, alignment = align([9000, 0, 300, -4000, 100], ["tx"] * 5, [0] * 5)
    assert np.ptp(errors_us) <= 400
    assert len(alignment.errors_us) == 5 and max(alignment.errors_us.values()) <= 250


@pytest.mark.parametrize(("senders", "counters"), [("ab", [0, 0]), ("aa", [0, 300])])
def test_two_injectors_are_not_taken_for_one(senders, counters):
    _, alignment = align([9000, 0], senders, counters)
    assert alignment.corrections_us == [0, 0] and not alignment.errors_us
