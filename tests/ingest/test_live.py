"""Real processes and the real clock. The netlink tests need root, for their namespaces."""

import subprocess

import numpy as np
import pytest

from stirwave.simulator import Scene, link_packets, single_link
from tests.live import wait_for
from tests.log_rig import live_and_replayed, through_netlink
from tests.netlink_rig import Namespace
from tests.site_rig import LINKS, SiteRig, misalignment_ms


@pytest.fixture(autouse=True)
def namespaces():
    try:
        with Namespace() as namespace:
            namespace.run("unshare", "--time", "true")
    except OSError, subprocess.CalledProcessError:
        pytest.skip("network and time namespaces need root, `ip` and `unshare`")


def test_a_real_log_reaches_the_daemon_byte_for_byte(tmp_path, shared_data):
    log = shared_data / "format" / "csiread" / "sample_0x5_64_3000.dat"
    sent, received, _ = through_netlink(log, tmp_path, rate_hz=1000)
    assert len(sent) == 2998 and received == sent


def test_a_log_at_its_own_pace_gives_the_states_of_its_replay(tmp_path):
    scene = Scene(single_link(rate_hz=50))
    scene.add_person().place((2, 1)).walk_to((2, -1)).walk_to((3, 1))
    (tmp_path / "a.dat").write_bytes(next(link_packets(scene, 0, 3)).rows.tobytes())
    live, replayed = live_and_replayed(tmp_path / "a.dat", tmp_path)
    assert [state for state, _ in live] == [state for state, _ in replayed] == ["occupied"]
    assert live[0][1] == pytest.approx(replayed[0][1], abs=0.5)


def test_nine_hosts_heal_and_every_record_is_accounted_for(tmp_path):
    def is_silent(link):
        events = [event for event in rig.daemon.events if event.get("link") == f"link{link + 1}"]
        return events[-1]["state"] == "silent"

    with SiteRig(tmp_path, rate_hz=100) as rig:
        rig.start()
        rig.wait_until_healthy()
        rig.set_cable(0, "down")
        rig.collectors[1].kill()
        wait_for(lambda: is_silent(0) and is_silent(1))
        rig.set_cable(0, "up")
        rig.start_collector(1)
        status = rig.status_when(
            lambda s: s.links[1].counts.lost_in_host and all(x.state == "ok" for x in s.links)
        )
        rig.stop_daemon()
        rig.start_daemon()
        rig.wait_until_healthy()
        rig.finish()
        whole = [link for link in range(LINKS) if link != 1]
        records, times_us = zip(*map(rig.recorded, whole), strict=True)

    assert status.links[0].counts.late >= 100
    for link, received in zip(whole, records, strict=True):
        assert received == [rig.record(link, number) for number in range(rig.sent)]
    accounted = sum(rig.totals[name] for name in ("sensed", "late", "dropped", "lost"))
    assert accounted == LINKS * rig.sent
    # The hosts' clocks are hours apart. `make rig` holds them to 2 ms, on a quiet machine.
    assert np.median(misalignment_ms(times_us)) < 50
