"""The site file's [outputs] table. Who is home is sensitive, so nothing is open by default."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from stirwave.schema import Schema, matching
from stirwave.site.keys import PublicKey
from stirwave.site.listen import host_and_port, is_loopback
from stirwave.site.paths import SitePath

MAX_CLIENTS = 128  # for the web server and for the publisher, each

_NAME_OR_IPV4 = r"[0-9A-Za-z_-]{1,63}(\.[0-9A-Za-z_-]{1,63})*\.?"
_IPV6 = r"[0-9A-Fa-f]*(:[0-9A-Fa-f.]*){2,8}"
_HOST_RULE = "must be a name or an address, with no scheme or port"
_WORD = r"[0-9A-Za-z_-]+"
_WORD_RULE = "must be ASCII letters, digits, _ and -"

Host = Annotated[str, Field(max_length=253), matching(f"{_NAME_OR_IPV4}|{_IPV6}", _HOST_RULE)]
# Version 1 site files may give a bare name a port here. It matches no request, but must open.
BrowserName = Annotated[
    str,
    Field(max_length=253),
    matching(f"{_NAME_OR_IPV4}|{_IPV6}|{_WORD}:[0-9]+", _HOST_RULE),
]
Port = Annotated[int, Field(ge=0, lt=1 << 16)]  # 0 takes any free port
TopicWord = Annotated[str, Field(max_length=64), matching(_WORD, _WORD_RULE)]
TopicPrefix = Annotated[
    str,
    Field(max_length=128),
    matching(f"{_WORD}(/{_WORD})*", f"{_WORD_RULE}, with / between words"),
]


class _Server(Schema):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port

    def bind_host(self) -> str:
        """libzmq binds to no names, and `localhost` may stand for two addresses."""
        return "127.0.0.1" if self.host.lower() == "localhost" else self.host

    def bind_address(self) -> str:
        return host_and_port(self.bind_host(), self.port)

    def address(self, bound_port: int | None = None) -> str:
        """HOST:PORT for a client on this machine."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.bind_host())
        return host_and_port(host, bound_port or self.port)


class WebSettings(_Server):
    port: Port = 7431
    token_file: SitePath | None = None
    names: tuple[BrowserName, ...] = ()  # DNS names for the page, besides this machine's own

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if self.enabled and self.token_file is None and (self.names or not is_loopback(self.host)):
            raise ValueError(
                "a page that other machines can reach needs token_file; "
                "`openssl rand -hex 32` makes a token"
            )
        return self


class PublisherSettings(_Server):
    port: Port = 7432
    secret_key_file: SitePath | None = None  # turns CURVE on
    subscriber_keys: tuple[PublicKey, ...] = ()

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        keys = (self.secret_key_file, self.subscriber_keys)
        if self.enabled and not all(keys) and (any(keys) or not is_loopback(self.host)):
            raise ValueError(
                "CURVE needs both secret_key_file and subscriber_keys, "
                "and a publisher that other machines can reach needs CURVE"
            )
        return self


class MqttSettings(Schema):
    host: Host = "127.0.0.1"
    port: int | None = Field(None, ge=1, lt=1 << 16)  # 8883 with TLS, else 1883
    tls: bool | None = None  # by default wherever there is a ca_file, and always off loopback
    ca_file: SitePath | None = None  # by default the system's authorities
    username: str | None = Field(None, min_length=1, max_length=256)
    password_file: SitePath | None = None
    id: TopicWord | None = None
    topic_prefix: TopicPrefix = "stirwave"
    discovery_prefix: TopicPrefix = "homeassistant"

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.ca_file and not self.uses_tls:
            raise ValueError("ca_file has no use with tls = false")
        return self

    @property
    def uses_tls(self) -> bool:
        if self.tls is not None:
            return self.tls
        return self.ca_file is not None or not is_loopback(self.host)

    @property
    def broker_port(self) -> int:
        return self.port or (8883 if self.uses_tls else 1883)


class OutputSettings(Schema):
    web: WebSettings = Field(default_factory=WebSettings)
    publisher: PublisherSettings = Field(default_factory=PublisherSettings)
    mqtt: MqttSettings | None = None
