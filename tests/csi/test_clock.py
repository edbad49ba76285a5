import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stirwave.csi.clock import LinkClock, fit_times

EPOCH_US = 1_800_000_000_000_000
TRUE_US = np.arange(20_000) * 1000


def stamps(card_us):
    return (np.asarray(card_us, np.int64) % 2**32).astype(np.uint32)


def delayed(true_us):
    delay_us = np.random.default_rng(0).exponential(3000, len(true_us)).astype(np.int64)
    return EPOCH_US + np.maximum.accumulate(true_us + delay_us)


def test_a_wrap_is_not_a_step():
    t_us, breaks_us = LinkClock().times(stamps(TRUE_US + 2**32 - 5000), None)
    np.testing.assert_array_equal(t_us, TRUE_US)
    assert len(breaks_us) == 0


def test_a_step_back_is_bridged_and_reported():
    t_us, breaks_us = LinkClock(100).times(stamps([9_000_000, 9_010_000, 2_000, 12_000]), None)
    assert (t_us.tolist(), breaks_us.tolist()) == ([0, 10_000, 20_000, 30_000], [20_000])


def test_a_dead_clock_runs_at_the_nominal_rate():
    assert LinkClock(50).times(stamps([4, 4, 4]), None)[0].tolist() == [0, 20_000, 40_000]


@pytest.mark.parametrize("drift_ppm", [-100, 0, 100])
def test_the_fit_removes_host_delay_and_follows_drift(drift_ppm):
    card_us = TRUE_US * (1 + drift_ppm * 1e-6) + 2**32 - 7_000_000
    t_us, _ = LinkClock().times(stamps(card_us), delayed(TRUE_US))
    assert abs(t_us - EPOCH_US - TRUE_US)[1000:].max() < 600


@pytest.mark.parametrize("step_us", [-5_000_000, -500, 400_000, 90_000_000])
def test_host_times_bridge_a_card_step_within_four_seconds(step_us):
    card_us = TRUE_US + step_us * (TRUE_US > 5_000_000)
    t_us, _ = LinkClock().times(stamps(card_us), delayed(TRUE_US))
    error_us = abs(t_us - EPOCH_US - TRUE_US)
    assert error_us.max() < 30_000
    assert error_us[9000:].max() < 600


def test_time_never_goes_back_when_the_hosts_does():
    host_us = delayed(TRUE_US) - 3_000_000 * (TRUE_US > 5_000_000)
    t_us, _ = LinkClock().times(stamps(TRUE_US), host_us)
    assert (np.diff(t_us) >= 0).all()


@given(st.sets(st.integers(1, len(TRUE_US) - 1), max_size=20), st.booleans())
def test_times_do_not_depend_on_batching(cuts, with_host):
    card, host = stamps(TRUE_US * 1.00005 - 4e6 * (TRUE_US > 9e6)), delayed(TRUE_US)
    clock = LinkClock()
    pieces = zip(np.split(card, sorted(cuts)), np.split(host, sorted(cuts)), strict=True)
    in_pieces = [clock.times(c, h if with_host else None)[0] for c, h in pieces]
    whole = LinkClock().times(card, host if with_host else None)[0]
    np.testing.assert_array_equal(np.concatenate(in_pieces), whole)


def test_records_that_waited_out_a_stall_keep_their_times():
    is_waiting = (TRUE_US > 3_000_000) & (TRUE_US < 13_000_000)
    t_us, _ = LinkClock().times(stamps(TRUE_US), delayed(np.where(is_waiting, 13_000_000, TRUE_US)))
    assert abs(t_us - EPOCH_US - TRUE_US)[1000:].max() < 600


def test_batches_that_are_fitted_together_get_the_times_that_they_get_alone():
    cards = [stamps(TRUE_US * rate - 4e6 * (TRUE_US > 9e6)) for rate in (1.0001, 0.9999)]
    hosts = [delayed(TRUE_US), delayed(TRUE_US + 700_000) + 10**13 * (TRUE_US > 15_000_000)]
    clocks, fitted = [LinkClock(), LinkClock()], [[], []]
    for span in np.split(np.arange(len(TRUE_US)), 8):
        batches = [(0, span[:100]), (1, span), (0, span[100:])]
        together = [(clocks[link], cards[link][at], hosts[link][at]) for link, at in batches]
        for (link, _), t_us in zip(batches, fit_times(*zip(*together, strict=True)), strict=True):
            fitted[link] += t_us.tolist()
    for link in (0, 1):
        assert fitted[link] == LinkClock().times(cards[link], hosts[link])[0].tolist()
