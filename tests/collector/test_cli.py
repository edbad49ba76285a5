import json
import logging
import subprocess
import sys

import pytest

from stirwave_collector import cli, service


@pytest.fixture
def command(capsys, laptop, monkeypatch, tmp_path):
    monkeypatch.setattr(cli, "Host", lambda: laptop.host)
    monkeypatch.setattr(service.Stop, "on_signals", lambda stop: stop)
    monkeypatch.setattr("stirwave_collector.config.installed_folder", lambda: None)
    monkeypatch.chdir(tmp_path)

    def call(*words):
        with pytest.raises(SystemExit) as exited:
            cli.main(words)
        return exited.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize(
    ("words", "told"),
    [
        ([], "COMMAND"),
        (["replay", "absent.dat"], "No such file"),
        (["replay", "."], "Is a directory"),
        (["replay", "text.dat"], "holds no Intel 5300 CSI Tool records"),
        (["replay", "text.dat", "--speed", "0"], "--speed"),
        (["run", "absent"], "absent: No such file"),
        (["setup", "--dry-run", "--mode", "ap"], "mode cannot be 'ap'"),
        (["inject", "--rate-hz", "9000"], "from 1 to 5000"),
        (["inject", "--count", "-1"], "--count"),
        (["ping", "--router", "1.2.3.999"], "`router` is wrong"),
        (["units", "text.dat"], "cannot write units"),
    ],
)
def test_a_mistake_exits_2_with_one_line(command, tmp_path, words, told):
    (tmp_path / "text.dat").write_text("no CSI here")
    status, output, log = command(*words)
    assert (status, output, log.count("\n")) == (2, "", 1)
    assert told in log


def test_doctor_needs_no_arguments_and_fails_without_a_driver(command):
    status, output, _ = command("doctor", "--json")
    verdicts = {each["check"]: each["verdict"] for each in json.loads(output)["findings"]}
    assert (status, verdicts["driver"], verdicts["daemon"]) == (1, "failed", "skipped")


def test_options_come_before_the_folder(command, tmp_path, laptop):
    (tmp_path / "collector.ini").write_text("[collector]\nchannel = 44\nwidth_mhz = 40\n")
    status, output, _ = command("setup", ".", "--channel", "48", "--dry-run")
    assert (status, output.splitlines()[-1]) == (0, "iw dev wlan0 set channel 48 HT40-")
    assert laptop.commands == []


def test_no_module_needs_what_an_old_host_lacks():
    code = (
        "import importlib, pkgutil, sys, stirwave_collector as package\n"
        "for _, name, _ in pkgutil.iter_modules(package.__path__):\n"
        "    name == '__main__' or importlib.import_module(f'stirwave_collector.{name}')\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "stirwave_collector.doctor" in loaded
    assert not {"numpy", "pydantic", "stirwave"} & set(loaded)


def test_a_repeated_line_is_counted_instead(capfd, monkeypatch):
    log = logging.getLogger("stirwave_collector.test")
    with service.logging_to_stderr(logging.INFO):
        for _ in range(1000):
            log.warning("again")
        monkeypatch.setattr(service, "REPEAT_AFTER_S", 0)
        log.warning("again")
    assert capfd.readouterr().err.splitlines() == ["again", "again (and 999 times before)"]


def test_a_log_that_nobody_reads_holds_nothing_up():
    code = (
        "import logging\n"
        "from stirwave_collector.service import logging_to_stderr\n"
        "with logging_to_stderr(logging.INFO):\n"
        "    for n in range(2000): logging.getLogger('stirwave_collector').info('%1000d', n)\n"
        "    print('done', flush=True)"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as process:
        assert process.stdout.readline() == b"done\n"
        assert process.wait() == 0
