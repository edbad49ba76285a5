"""The site file's [listen] table: where collectors connect, and who may."""

import ipaddress
import re
from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from stirwave.layout import MAX_LINKS, Name
from stirwave.schema import Schema

DEFAULT_PORT = 7430
PublicKey = Annotated[str, Field(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}$")]
_TCP = re.compile(r"tcp://(?P<host>\[[0-9a-fA-F:.]+\]|[^:/\s]+):(?P<port>\d{1,5})")


class Listen(Schema):
    address: str = f"tcp://127.0.0.1:{DEFAULT_PORT}"
    secret_key_file: str | None = None  # the daemon's CURVE key, relative to the site file
    collector_keys: dict[Name, PublicKey] = Field(default_factory=dict, max_length=MAX_LINKS)
    authenticate: bool | None = None  # by default wherever there is a key, and always off loopback

    @field_validator("address")
    @classmethod
    def _check_address(cls, address: str) -> str:
        tcp = _TCP.fullmatch(address)
        if not (address.startswith("ipc://") or (tcp and int(tcp["port"]) < 1 << 16)):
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
        if tcp is None or tcp["host"] in ("localhost", "lo"):
            return True
        try:
            return ipaddress.ip_address(tcp["host"].strip("[]")).is_loopback
        except ValueError:
            return False

    @property
    def uses_curve(self) -> bool:
        if self.authenticate is not None:
            return self.authenticate
        return not self.is_local or bool(self.secret_key_file or self.collector_keys)
