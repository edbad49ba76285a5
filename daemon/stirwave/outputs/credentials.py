"""Reads the secret files that [outputs] names, all at once, so that a bad one stops the start."""

import ssl
from dataclasses import dataclass
from pathlib import Path

from stirwave.errors import UserError
from stirwave.site.keys import read_secret_key
from stirwave.site.outputs import OutputSettings

MIN_TOKEN_LENGTH = 16
MAX_SECRET_BYTES = 4096


@dataclass(frozen=True, repr=False)  # no repr, so that no traceback or log can show one
class Credentials:
    token: str | None
    publisher_key: bytes | None
    mqtt_password: str | None


def read_credentials(settings: OutputSettings) -> Credentials:
    web, publisher, mqtt = settings.web, settings.publisher, settings.mqtt
    key_file = publisher.secret_key_file if publisher.enabled else None
    if mqtt and mqtt.uses_tls:
        tls_context(mqtt.ca_file)
    return Credentials(
        token=read_token(web.token_file) if web.enabled and web.token_file else None,
        publisher_key=read_secret_key(key_file) if key_file else None,
        mqtt_password=_read_line(mqtt.password_file) if mqtt and mqtt.password_file else None,
    )


def tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise UserError(f"cannot use {ca_file}: {error.strerror}") from None


def read_token(path: Path) -> str:
    token = _read_line(path).strip()
    if len(token) < MIN_TOKEN_LENGTH or not (token.isascii() and token.isprintable()):
        raise UserError(f"the token in {path} must be {MIN_TOKEN_LENGTH} or more ASCII characters")
    return token


def _read_line(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SECRET_BYTES + 1)
        lines = content.decode("utf-8-sig").strip("\r\n").splitlines()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text") from None
    if len(lines) != 1 or len(content) > MAX_SECRET_BYTES:
        raise UserError(f"{path} must hold one line, of at most {MAX_SECRET_BYTES} bytes")
    return lines[0]
