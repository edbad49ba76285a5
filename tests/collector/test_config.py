import pytest
import zmq

from stirwave_collector import config
from stirwave_collector.config import HostConfig
from stirwave_collector.errors import CollectorError


def test_a_folder_as_a_windows_editor_saves_it(tmp_path):
    public, secret = (key.decode() for key in zmq.curve_keypair())
    settings = {"name": "host1", "daemon_key": public, "ssid": "100% #1; é", "rate_hz": 250}
    text = config.render(**settings).replace("\n", "\r\n")
    (tmp_path / "collector.ini").write_bytes(text.encode("utf-8-sig"))
    with pytest.raises(CollectorError, match=r"collector\.key: No such file"):
        config.load(tmp_path)
    assert config.load(tmp_path, with_secret=False) == HostConfig(**settings)
    (tmp_path / "collector.key").write_text(secret + "\r\n")
    loaded = config.load(tmp_path)
    assert loaded == HostConfig(**settings, secret_key=secret)
    assert secret not in repr(loaded)


def test_settings_may_be_written_as_in_the_site_file(tmp_path):
    (tmp_path / "collector.ini").write_text(
        '[Collector]\nchannel = 40 # five\nmode = Client\nssid = "my # net" # upstairs\n'
    )
    assert config.load(tmp_path) == HostConfig(channel=40, mode="client", ssid="my # net")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ("version = 2", "has version 2"),
        ("chanel = 36", "unknown setting 'chanel'"),
        ("channel = six", "must be a number"),
        ("rate_hz = nan", "from 1 to 5000"),
        ("width_mhz = 80", "20 or 40"),
        ("daemon = server:7430", "tcp://HOST:PORT"),
        ("daemon = tcp://server:99999", "tcp://HOST:PORT"),
        ("interface = ../x", "interface cannot be"),
        ("ssid = -w", "ssid cannot be"),
        ("name = a\nname = b", "already exists"),
        ("stray words", "parsing errors"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, line, told):
    (tmp_path / "collector.ini").write_text(f"[collector]\n{line}\n")
    with pytest.raises(CollectorError, match=told) as raised:
        config.load(tmp_path)
    assert "\n" not in str(raised.value)


def test_only_a_lone_installed_folder_is_taken(tmp_path):
    for name, expected in [("a", tmp_path / "a"), ("b", None)]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "collector.ini").touch()
        assert config.installed_folder(tmp_path) == expected
