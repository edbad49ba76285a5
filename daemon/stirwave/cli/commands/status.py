"""`stirwave status`: how each link of a running daemon is doing."""

from typing import TYPE_CHECKING, Annotated

import typer

from stirwave.cli.console import JsonOption, RunningSite, print_json, print_table

if TYPE_CHECKING:
    from stirwave.ingest.status import LinkStatus, Status


def status(
    site: RunningSite = None,
    counts: Annotated[bool, typer.Option("--counts", help="Show what became of records.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Show how each link is doing. Gives rate, loss, signal, clock error and a remedy."""
    from stirwave.client import Client

    report = Client.for_site(site).status()
    if as_json:
        print_json(report)
        return
    print(*_summary(report), "", sep="\n")
    if counts:
        _print_counts(report)
    else:
        header = "link,state,packets/s,lost: air,host,transit,signal,antennas,clock error"
        print_table(header.split(","), map(_link_row, report.links))
    if notes := _notes(report):
        print("", *notes, sep="\n")


def _summary(report: Status) -> list[str]:
    from stirwave.ingest.status import describe_links
    from stirwave.outputs.lines import format_event

    lines = [
        f"{report.site}{' (a simulated room)' if report.simulated else ''}: "
        f"{describe_links(report)}, up {report.uptime_s:.0f} s, "
        f"listening on {report.listening}"
    ]
    events = (report.presence, report.baseline, *report.models)
    lines += [format_event(event) for event in events if event]
    recording = report.recording
    if recording.state == "stopped":
        lines.append(f"recording has stopped: {recording.reason}")
    elif recording.state == "recording":
        lines.append(f"recording to {recording.path}")
    return lines


def _link_row(link: LinkStatus) -> list[str]:
    if link.state == "silent":
        return [link.name, link.state, "0", *"-" * 6]
    return [
        link.name,
        link.state,
        f"{link.rate_hz:.1f}",
        *(f"{loss:.1%}" for loss in (link.loss_on_air, link.loss_in_host, link.loss_in_transit)),
        "-" if link.signal_dbm is None else f"{link.signal_dbm:.0f} dBm",
        link.shape or "-",
        "-" if link.clock_error_ms is None else f"{link.clock_error_ms:.2f} ms",
    ]


def _print_counts(report: Status) -> None:
    rows = [{"link": link.name, **link.counts.model_dump()} for link in report.links]
    print_table([key.replace("_", " ") for key in rows[0]], ([*row.values()] for row in rows))


def _notes(report: Status) -> list[str]:
    notes = [
        f"{link.name}: {link.reason}. Remedy: {link.remedy}."
        for link in report.links
        if link.state != "ok"
    ]
    for host in report.collectors:
        if abs(host.clock_offset_s or 0) >= 1:
            notes.append(
                f"{host.name}: its clock is {host.clock_offset_s:+.0f} s out, which does no harm."
            )
        if host.ignored:
            notes.append(
                f"{host.name}: {host.ignored} records belong to no link. "
                f"It hears {', '.join(host.senders) or 'unnamed senders'}."
            )
    return [*notes, *report.problems]
