"""The faults. Each is made for a list of start times, and lasts `LENGTH_S` from each."""

import numpy as np

from stirwave.csi.records import headers
from stirwave_collector import wire
from stirwave_collector.framing import HEADER_BYTES
from tests.faults.rig import Faults

LENGTH_S = 6.0


def during(t_s, starts_s):
    since_s = np.subtract.outer(t_s, starts_s)
    return ((since_s >= 0) & (since_s < LENGTH_S)).any(-1)


def steps(t_s, starts_s):
    return np.searchsorted(starts_s, t_s, side="right")


def _rewrite(field, value):
    def records(link, rows, t_s):
        header = headers(rows)
        header[field] = value(header[field].astype(np.int64), t_s).astype(header[field].dtype)
        return rows, t_s

    return Faults(records=records)


def _keep(is_kept):
    def records(link, rows, t_s):
        kept = is_kept(link, t_s)
        return rows[kept], t_s[kept]

    return Faults(records=records)


def _delay_batches(starts_s, delays_s):
    def delays(link, t_s, message):
        is_hit = isinstance(message, wire.Batch) and during(t_s, starts_s)
        return delays_s(link, t_s, message) if is_hit else [0]

    return Faults(delays_s=delays)


def _until_end_s(t_s, starts_s):
    """How long a message waits in a connection that is stuck for the length of the fault."""
    return starts_s[steps(t_s, starts_s) - 1] + LENGTH_S - t_s if during(t_s, starts_s) else 0


def nothing(starts_s):
    return Faults()


def card_clock_wraps(starts_s):
    return _rewrite("timestamp_us", lambda _, t_s: (t_s - starts_s[-1]) * 1e6 // 1 % 2**32)


def card_clock_steps_back(starts_s):
    return _rewrite("timestamp_us", lambda stamps, t_s: stamps - 7_000_000 * steps(t_s, starts_s))


def card_clock_steps_back_a_little(starts_s):
    return _rewrite("timestamp_us", lambda stamps, t_s: stamps - 15_000 * steps(t_s, starts_s))


def card_clock_steps_forward(starts_s):
    return _rewrite("timestamp_us", lambda stamps, t_s: stamps + 900_000 * steps(t_s, starts_s))


def card_clock_dies(starts_s):
    return _rewrite("timestamp_us", lambda stamps, t_s: np.where(during(t_s, starts_s), 4, stamps))


def counter_wraps(starts_s):
    def records(link, rows, t_s):
        counter = headers(rows)["counter"]
        counter -= counter[t_s.searchsorted(starts_s[0])]
        return rows, t_s

    return Faults(records=records)


def counter_dies(starts_s):
    return _rewrite("counter", lambda counter, t_s: np.where(during(t_s, starts_s), 128, counter))


def host_wall_clock_steps(starts_s):
    return Faults(host_wall_clock_s=lambda link, t_s: (-1) ** link * 3600 * steps(t_s, starts_s))


def host_clock_steps_forward(starts_s):
    return Faults(host_clock_s=lambda link, t_s: 3600 * steps(t_s, starts_s))


def host_clock_steps_back(starts_s):
    """As a monotonic clock does, against true time, when its laptop has slept."""
    return Faults(host_clock_s=lambda link, t_s: -30 * steps(t_s, starts_s))


def daemon_clock_steps_forward(starts_s):
    return Faults(daemon_wall_clock_s=lambda t_s: 3600 * steps(t_s, starts_s))


def daemon_clock_steps_back(starts_s):
    return Faults(daemon_wall_clock_s=lambda t_s: -3600 * steps(t_s, starts_s))


def half_is_lost(starts_s):
    rng = np.random.default_rng(1)
    return _keep(lambda link, t_s: ~during(t_s, starts_s) | (rng.random(len(t_s)) < 0.5))


def one_link_flaps(starts_s):
    return _keep(lambda link, t_s: ~during(t_s, starts_s) | (link != 0) | (t_s % 2.5 < 0.5))


def all_links_flap(starts_s):
    return _keep(lambda link, t_s: ~during(t_s, starts_s) | (t_s % 2.5 < 0.5))


def all_links_die(starts_s):
    return _keep(lambda link, t_s: ~during(t_s, starts_s))


def records_are_all_zero(starts_s):
    def records(link, rows, t_s):
        rows[during(t_s, starts_s), HEADER_BYTES:] = 0
        return rows, t_s

    return Faults(records=records)


def signal_strength_is_zero(starts_s):
    return _rewrite("rssi_db", lambda rssi_db, t_s: rssi_db * ~during(t_s, starts_s)[:, None])


def _change(starts_s, **settings):
    def stage(scene):
        usual = {name: getattr(scene.radio_at(0, 0), name) for name in settings}
        for start_s in starts_s:
            scene.change(start_s, **settings)
            scene.change(start_s + LENGTH_S, **usual)

    return Faults(stage=stage)


def streams_change(starts_s):
    return _change(starts_s, streams=3)


def antennas_change(starts_s):
    return _change(starts_s, antennas=(0, 2))


def width_changes(starts_s):
    return _change(starts_s, width_mhz=40)


def rate_falls(starts_s):
    return _change(starts_s, rate_hz=6)


def rate_bursts_to_5000(starts_s):
    def stage(scene):
        for start_s in starts_s:
            scene.change(start_s, [0, 3], rate_hz=5000)
            scene.change(start_s + 1, rate_hz=scene.layout.links[0].rate_hz)

    return Faults(stage=stage)


def batches_are_a_little_late(starts_s):
    return _delay_batches(starts_s, lambda link, t_s, _: [min(0.25, _until_end_s(t_s, starts_s))])


def one_connection_sticks(starts_s):
    return Faults(delays_s=lambda link, t_s, _: [_until_end_s(t_s, starts_s) * (link == 0)])


def all_connections_stick(starts_s):
    return Faults(delays_s=lambda link, t_s, _: [_until_end_s(t_s, starts_s)])


def batches_repeat(starts_s):
    return _delay_batches(starts_s, lambda *_: [0, 0.01, 2])


def batches_are_reordered(starts_s):
    return _delay_batches(starts_s, lambda link, t_s, batch: [0.2 * (batch.sequence % 4 == 0)])


def daemon_is_too_slow(starts_s):
    return Faults(block_cost_s=lambda t_s: 0.25 * during(t_s, starts_s))


def daemon_freezes(starts_s):
    return Faults(block_cost_s=lambda t_s: _until_end_s(t_s, starts_s))
