"""The `stirwave-collector` command. Each command imports what it needs, so `--help` is quick."""

from __future__ import annotations

import argparse
import json
import logging
import math
import re
import socket
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from stirwave_collector import config as host_folder
from stirwave_collector import wire
from stirwave_collector.config import SETTINGS, HostConfig
from stirwave_collector.errors import CollectorError
from stirwave_collector.host import Host
from stirwave_collector.service import Stop, logging_to_stderr

PROGRAM = "stirwave-collector"
_UPLINK = ("name", "daemon", "backlog_mb")
_NETWORK = ("ssid", "access_point", "address", "router")


def run(args: argparse.Namespace) -> int:
    """Stream CSI from the card to the daemon"""
    from stirwave_collector.run import run

    config = _config(args, socket.gethostname(), with_secret=True)
    _report(run(config, Host(), Stop().on_signals(), args.accept_user_space), args)
    return 0


def replay(args: argparse.Namespace) -> int:
    """Stream a log to the daemon, at its own pace"""
    from stirwave_collector.replay import Playback, replay

    if not 0.001 <= args.speed <= 1e6:
        raise CollectorError("--speed must be from 0.001 to 1000000")
    if not math.isfinite(args.start_at or 0):
        raise CollectorError("--start-at must be a Unix time in seconds")
    config, stop = _config(args, args.log.stem, with_secret=True), Stop().on_signals()
    counters = replay(Playback(args.log, args.speed, args.loop, args.start_at), config, stop)
    _report(counters, args)
    return int(counters.acknowledged < counters.read and not stop.asked)


def doctor(args: argparse.Namespace) -> int:
    """Say why no CSI arrives, and what to do about it"""
    from stirwave_collector import doctor

    args.folder = args.folder or host_folder.installed_folder()
    config = _config(args, socket.gethostname(), with_secret=True)
    names_daemon = bool(args.folder or args.daemon)
    report = doctor.examine(Host(), config, names_daemon, args.accept_user_space)
    print(json.dumps(asdict(report)) if args.json else doctor.describe(report))
    return int(not report.csi_can_flow)


def setup(args: argparse.Namespace) -> int:
    """Load the driver, and put the card in monitor, client or inject mode"""
    from stirwave_collector import card, steps

    config = _config(args)
    if args.dry_run:
        lines = [str(step) for step in steps.plan(Host(), config)]
        print(json.dumps({"steps": lines}) if args.json else "\n".join(lines))
    elif args.keep:
        card.keep(Host(), config, Stop().on_signals())
    else:
        radio = card.set_up(Host(), config)
        print(json.dumps(asdict(radio)) if args.json else card.describe(radio))
    return 0


def inject(args: argparse.Namespace) -> int:
    """Transmit frames at a steady rate, with a sender's name and a counter"""
    from stirwave_collector.inject import inject

    config = _config(args)
    config = replace(config, sender=config.sender or _as_name(socket.gethostname()))
    _report(inject(Host(), config, Stop().on_signals(), args.count), args)
    return 0


def ping(args: argparse.Namespace) -> int:
    """Keep a router's replies coming at a steady rate, and rejoin it after a disconnect"""
    from stirwave_collector.ping import ping

    totals = ping(Host(), _config(args), Stop().on_signals(), args.count)
    _report(totals, args)
    return int(bool(args.count) and not totals.replies)


def units(args: argparse.Namespace) -> int:
    """Write the systemd units for this installation"""
    from stirwave_collector.units import HOST_UNITS, write_units

    paths = [str(path) for path in write_units(HOST_UNITS, args.output)]
    print(json.dumps({"written": paths}) if args.json else "\n".join(paths))
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CollectorError(f"{message} (see `{self.prog} --help`)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib import metadata

        # It comes alone, or inside stirwave.
        names = ("stirwave-collector", "stirwave")
        print(*(each.version for name in names for each in metadata.distributions(name=name)))
        parser.exit()


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Runs on each host that has an Intel 5300 card.")
    parser.add_argument("--version", action=_Version, nargs=0, help="Print the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[..., int], *settings: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            command.__name__, help=command.__doc__, description=command.__doc__
        )
        sub.set_defaults(command=command)
        folder = f"the host's folder from `stirwave init`, with its {host_folder.CONFIG_FILE}"
        if command is replay:
            sub.add_argument("--config", dest="folder", type=Path, help=folder)
        elif settings:
            sub.add_argument("folder", nargs="?", type=Path, help=folder)
        for name in settings:
            text, default = SETTINGS[name].metadata["help"], SETTINGS[name].default
            text += f" (default: {default})" if default else ""
            sub.add_argument("--" + name.replace("_", "-"), help=text)
        sub.add_argument("--json", action="store_true", help="Print the result as JSON")
        sub.add_argument("--quiet", action="store_true", help="Log only problems")
        return sub

    for command in (run, doctor):
        add(command, *_UPLINK, "interface", "connector_id").add_argument(
            "--accept-user-space",
            action="store_true",
            help="For tests: take datagrams from processes too, not only from the kernel",
        )
    sub = add(replay, *_UPLINK, "sender", "rate_hz")
    sub.add_argument("log", type=Path, help="A CSI Tool log, a pipe, or - for standard input")
    sub.add_argument("--speed", type=float, default=1.0, help="Times the log's own pace")
    sub.add_argument("--loop", action="store_true", help="Start again at the end")
    sub.add_argument(
        "--start-at", type=float, metavar="UNIX_S", help="Start then, not when the daemon answers"
    )
    sub = add(setup, "mode", "interface", "channel", "width_mhz", *_NETWORK)
    sub.add_argument("--dry-run", action="store_true", help="Print the steps, and change nothing")
    sub.add_argument("--keep", action="store_true", help="Stay, and set up again when needed")
    for sub in (
        add(inject, "interface", "sender", "rate_hz"),
        add(ping, "interface", "rate_hz", "channel", *_NETWORK),
    ):
        sub.add_argument("--count", type=count, default=0, help="Stop after this many packets")
    add(units).add_argument(
        "output", nargs="?", type=Path, default=Path("/etc/systemd/system"), help="The folder"
    )
    return parser


def _config(args: argparse.Namespace, name: str = "", with_secret: bool = False) -> HostConfig:
    """Options come before the host's folder, and that before the defaults."""
    config = host_folder.load(args.folder, with_secret) if args.folder else HostConfig()
    given = {key: text for key, text in vars(args).items() if key in SETTINGS and text is not None}
    config = replace(config, **{k: host_folder.parse_setting(k, text) for k, text in given.items()})
    return replace(config, name=config.name or _as_name(name))


def _as_name(text: str) -> str:
    if wire.NAME.fullmatch(text):
        return text
    return re.sub(r"\W", "_", text, flags=re.ASCII)[: host_folder.MAX_SENDER_BYTES] or "collector"


def _report(totals: object, args: argparse.Namespace) -> None:
    if args.json:
        print(json.dumps(vars(totals)))
    elif not args.quiet:
        counts = [f"{n} {name.replace('_', ' ')}" for name, n in vars(totals).items() if n]
        print(", ".join(counts) or "no packets")


def main(argv: Sequence[str] | None = None) -> NoReturn:
    try:
        args = _parser().parse_args(argv)
        with logging_to_stderr(logging.WARNING if args.quiet else logging.INFO):
            status = args.command(args)
    except CollectorError as error:
        print(f"{PROGRAM}: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)
