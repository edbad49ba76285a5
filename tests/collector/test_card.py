import threading
from dataclasses import replace

import pytest

from stirwave_collector import card, steps, wire
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import Host
from stirwave_collector.radio import read_radio
from stirwave_collector.service import Stop
from tests.collector.fake_host import RATE_FILE, ROUTER
from tests.waiting import wait_for

MONITOR = HostConfig(channel=64)
INJECT = HostConfig(mode="inject", channel=64, width_mhz=40)
CLIENT = HostConfig(mode="client", ssid="lab; one", access_point=ROUTER)


def test_monitor_mode_reloads_a_driver_that_does_not_log(laptop):
    laptop.load(connector_log=0)
    assert card.set_up(laptop.host, MONITOR) == wire.Radio("monitor", 64, 5320, 20)
    assert laptop.changes() == [
        "rmmod iwldvm iwlwifi",
        "modprobe -r mac80211",
        "modprobe iwlwifi connector_log=0x5",
        "ip link set wlp3s0 down",
        "iw dev wlp3s0 set type monitor",
        "ip link set wlp3s0 up",
        "iw dev wlp3s0 set channel 64 HT20",
    ]


def test_any_mode_can_follow_any_other_without_a_reload(laptop):
    for config in (INJECT, INJECT, CLIENT, CLIENT, INJECT, MONITOR, CLIENT, MONITOR):
        radio = card.set_up(laptop.host, config)
        assert (radio.channel, bool(radio.access_point)) == (config.channel, config is CLIENT)
    assert (laptop.root / RATE_FILE).read_text() == "0x4901"
    assert sum("modprobe" in line for line in laptop.commands) == 1
    assert "iw dev wlp3s0 set power_save off" in laptop.commands


def test_a_dry_run_changes_nothing_and_quotes_the_users_text(laptop):
    laptop.load()
    laptop.write("run/NetworkManager/pid", "")
    lines = [str(step) for step in steps.plan(laptop.host, CLIENT)]
    assert laptop.commands == []
    assert lines[0] == "nmcli device set wlp3s0 managed no || true"
    assert lines[-1] == f"iw dev wlp3s0 connect 'lab; one' 5180 {ROUTER}"


@pytest.mark.parametrize(
    ("channel", "side"), [(1, "+"), (11, "-"), (36, "+"), (64, "-"), (149, "+"), (161, "-")]
)
def test_a_wide_channel_takes_its_partner(laptop, channel, side):
    last = steps.plan(laptop.host, HostConfig(channel=channel, width_mhz=40))[-1]
    assert str(last).endswith(f"{channel} HT40{side}")


@pytest.mark.parametrize(
    ("config", "connector_log", "told"),
    [
        (MONITOR, None, "the stock iwlwifi is loaded"),
        (replace(CLIENT, ssid=""), 0, "needs `ssid`"),
        (replace(CLIENT, router="10.0.0.1"), 0, "not on the network"),
        (replace(CLIENT, router="192.168.1.1", address="192.168.1.9/24"), 0, "overlaps .* on eth0"),
    ],
)
def test_a_refusal_comes_before_any_change(laptop, config, connector_log, told):
    laptop.load(connector_log)
    with pytest.raises(CollectorError, match=told):
        card.set_up(laptop.host, config)
    assert laptop.commands == []


@pytest.mark.parametrize(
    ("lacking", "config", "told"),
    [
        ("takes_channel", MONITOR, "did not take: .* on channel 1 "),
        ("network_is_open", CLIENT, "cannot decrypt"),
        ("has_card", MONITOR, "no interface"),
    ],
)
def test_the_result_is_read_back(laptop, lacking, config, told):
    setattr(laptop, lacking, False)
    with pytest.raises(CollectorError, match=told):
        card.set_up(laptop.host, config)


def test_keep_waits_for_the_card_and_repairs_a_reload(laptop, monkeypatch, caplog):
    laptop.has_card, stop, turn = False, Stop(), threading.Semaphore(0)
    rests = []
    monkeypatch.setattr(stop, "sleep", lambda _: (rests.append(1), turn.acquire()))
    keeper = threading.Thread(target=card.keep, args=(laptop.host, INJECT, stop), daemon=True)
    keeper.start()

    def next_turn():
        before, laptop.commands = len(rests), []
        turn.release()
        wait_for(lambda: len(rests) > before)
        return laptop.changes()

    wait_for(lambda: rests)
    assert "no interface" in caplog.text
    laptop.has_card = True
    laptop.load()
    assert "ip link set mon0 up" in next_turn()
    assert next_turn() == []
    laptop.load(connector_log=0)
    assert "rmmod iwldvm iwlwifi" in next_turn()
    assert (laptop.root / RATE_FILE).read_text() == "0x4901"
    stop.asked = True
    turn.release()
    keeper.join()


@pytest.mark.parametrize(
    ("info", "link", "radio"),
    [
        ("\ttype monitor\n\tchannel 64 (5320 MHz) HT40-\n", "", ("monitor", 64, 5320, 40)),
        (
            "\tssid type AP\n\ttype managed\n",
            f"Connected to {ROUTER} (on wlan0)\n\tSSID: x\n\tfreq: 2437\n",
            ("managed", 6, 2437, 0, ROUTER),
        ),
        (
            "\ttype AP\n\tchannel 36 (5180 MHz), width: 20 MHz (no HT), center1: 5180 MHz\n",
            "",
            ("AP", 36, 5180, 20),
        ),
    ],
)
def test_old_and_new_iw_are_understood(info, link, radio):
    host = Host(run=lambda command: {"info": info, "link": link}[command[-1]])
    assert read_radio(host, "wlan0") == wire.Radio(*radio)
