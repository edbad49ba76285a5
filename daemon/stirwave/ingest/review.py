"""Checks a site as the daemon would on starting, and for what would work badly."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass

import zmq

from stirwave.errors import UserError
from stirwave.features.shadows import COVERED, coverage
from stirwave.inference.binding import BoundModel
from stirwave.ingest.host import hosts_of
from stirwave.ingest.state import state_folder
from stirwave.outputs.credentials import read_credentials
from stirwave.sensing.pipeline import Pipeline
from stirwave.site.file import Site
from stirwave.site.keys import read_secret_key
from stirwave.site.template import HOSTS_FOLDER
from stirwave.storage.paths import exists
from stirwave_collector import config
from stirwave_collector.errors import CollectorError

_HIGHEST_LOW_BAND_CHANNEL = 14


@dataclass(frozen=True)
class Review:
    site: str
    links: list[str]
    collectors: list[str]
    models: list[str]
    listen: str
    authenticated: bool
    warnings: list[str]


def review_site(site: Site) -> Review:
    """Raises `UserError` for whatever would stop `stirwave serve`, but a port in use."""
    models = site.load_models()
    Pipeline(site.layout, models, presence=site.presence)
    collectors = [host.name for host in hosts_of(site.links).values()]
    read_credentials(site.outputs)
    warnings = [
        *_key_warnings(site, collectors),
        *_link_warnings(site),
        *_model_warnings(site, models),
    ]
    if (mqtt := site.outputs.mqtt) and mqtt.tls is None and mqtt.uses_tls and mqtt.port == 1883:
        warnings.append("MQTT uses TLS, but port 1883 seldom has it; if so, set tls = false")
    folder = state_folder(site)
    if not os.access(next(path for path in (folder, *folder.parents) if path.exists()), os.W_OK):
        warnings.append(f"this user cannot save the baseline in {folder}; set state_dir")
    return Review(
        site=site.name,
        links=site.link_names,
        collectors=collectors,
        models=[f"{bound.model.name} ({bound.model.info.task})" for bound in models],
        listen=site.listen.address,
        authenticated=site.listen.uses_curve,
        warnings=warnings,
    )


def _key_warnings(site: Site, collectors: list[str]) -> Iterator[str]:
    key_file = site.listen.secret_key_file
    if not (site.listen.uses_curve and key_file):
        if not site.listen.is_local:
            yield "authenticate = false lets anybody on the network feed this site"
        return
    daemon_key = _public_key(read_secret_key(key_file), str(key_file))
    if key_file.stat().st_mode & stat.S_IROTH:
        yield f"every user can read {key_file}; run chmod 600 on it"
    for name in collectors:
        if site.listen.key_of(name) is None:
            yield f"collector {name} has no key under [listen.collector_keys], and will be refused"
        else:
            yield from _folder_warnings(site, name, daemon_key)


def _folder_warnings(site: Site, name: str, daemon_key: str) -> Iterator[str]:
    """A host's folder that is still beside the site must agree with it."""
    assert site.path is not None
    folder = site.path.parent / HOSTS_FOLDER / name
    if not (exists(folder) and folder.is_dir()):
        return
    try:
        host = config.load(folder)
        key = _public_key(host.secret_key.encode(), str(folder)) if host.secret_key else None
    except (CollectorError, UserError) as error:
        yield str(error)
        return
    if (host.daemon_key, key) != (daemon_key, site.listen.key_of(name)):
        yield f"the keys in {folder} are not this site's"
    for link in site.links:
        if link.collector_name == name and link.channel not in (None, host.channel):
            yield f"{link.name} is on channel {link.channel}, but {folder} says {host.channel}"


def _public_key(secret: bytes, source: str) -> str:
    try:
        return zmq.curve_public(secret).decode()
    except zmq.ZMQError:
        raise UserError(f"{source} does not hold a valid CURVE key") from None


def _link_warnings(site: Site) -> Iterator[str]:
    if site.grid and (unplaced := [link.name for link in site.links if not link.is_placed]):
        yield f"location needs tx_m and rx_m, which are missing for {', '.join(unplaced)}"
    if site.grid and any(link.is_placed for link in site.links):
        by_cell = enumerate(coverage(site.links, site.grid), 1)
        if cells := [str(cell) for cell, by_link in by_cell if by_link.max() <= COVERED]:
            yield f"no link crosses cell {', '.join(cells)}, so a person there may be missed"
    places: dict[frozenset[object], str] = {}
    channels: dict[str, set[int]] = {}
    for link in site.links:
        if link.channel:
            channels.setdefault(link.collector_name, set()).add(link.channel)
        if not link.is_placed:
            continue
        if link.tx_m == link.rx_m:
            yield f"{link.name} has its sender and its receiver in one place"
        twin = places.setdefault(frozenset((link.tx_m, link.rx_m)), link.name)
        if twin != link.name:
            yield f"{twin} and {link.name} have the same positions"
    for name, used in channels.items():
        if len(used) > 1:
            yield f"collector {name} has one card, but its links are on channels {sorted(used)}"


def _model_warnings(site: Site, models: tuple[BoundModel, ...]) -> Iterator[str]:
    for bound in models:
        name, info = bound.model.name, bound.model.info
        if info.task != "sen" and info.data.origin == "simulated":
            yield f"{name} learnt a simulated room, and will not know a real one"
        channels = (site.links[link].channel for link in bound.links)
        if info.task == "gesture" and any(c and c <= _HIGHEST_LOW_BAND_CHANNEL for c in channels):
            yield f"{name} uses links at 2.4 GHz, where the card's phase jumps; prefer 5 GHz"
