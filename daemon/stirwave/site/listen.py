"""The site file's [listen] table: where collectors connect, and who may."""

import ipaddress
import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from stirwave.layout import MAX_LINKS, Name
from stirwave.schema import Schema
from stirwave.site.keys import PublicKey
from stirwave.site.paths import SitePath
from stirwave_collector.wire import DEFAULT_PORT

_TCP = re.compile(r"tcp://(?P<host>\[[0-9a-fA-F:.]+\]|[\w.*-]+):(?P<port>[0-9]{1,5})")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def host_and_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Listen(Schema):
    address: str = f"tcp://127.0.0.1:{DEFAULT_PORT}"  # port 0 takes any free port
    secret_key_file: SitePath | None = None
    collector_keys: dict[Name, PublicKey] = Field(default_factory=dict, max_length=MAX_LINKS)
    authenticate: bool | None = None  # by default wherever there is a key, and off loopback

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str) -> str:
        tcp = _TCP.fullmatch(address)
        if not (re.fullmatch(r"ipc://[^\0]{1,100}", address) or (tcp and int(tcp["port"]) < 65536)):
            raise ValueError("must look like tcp://HOST:PORT or ipc://PATH")
        return address

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.uses_curve and not (self.secret_key_file and self.collector_keys):
            raise ValueError(
                f"listening on {self.address} needs secret_key_file and collector_keys; "
                "`stirwave init` writes them"
            )
        if len(set(self.collector_keys.values())) < len(self.collector_keys):
            raise ValueError("two collectors have the same key")
        return self

    @property
    def is_local(self) -> bool:
        tcp = _TCP.fullmatch(self.address)
        return tcp is None or is_loopback(tcp["host"].strip("[]"))

    @property
    def uses_curve(self) -> bool:
        if self.authenticate is not None:
            return self.authenticate
        return not self.is_local or bool(self.secret_key_file or self.collector_keys)

    def key_of(self, collector: str) -> str | None:
        if collector in self.collector_keys:  # as for every message, where the site has many
            return self.collector_keys[collector]
        keys = {name.lower(): key for name, key in self.collector_keys.items()}
        return keys.get(collector.lower())
