"""Where the gateway listens, where mail goes next, and whose mail is left alone.

Every command reads these, so this module imports nothing of the server.
"""

import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PlainValidator, ValidationInfo, model_validator

from postlion.filters.sender.addresses import Network
from postlion.filters.settings import ChainSettings
from postlion.store.settings import ConfigPath, Settings, beside_config

MAX_RECIPIENTS = 10_000  # Of one message: ten times what Postfix accepts by default.

_HOST_AND_PORT = re.compile(r"(?:inet:)?(?:\[([\w:.%-]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


@dataclass(frozen=True, slots=True)
class TcpAddress:
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _address(value: object, info: ValidationInfo, scheme: str) -> TcpAddress | Path:
    if isinstance(value, str):
        if value.startswith(scheme) and (path := value.removeprefix(scheme).strip()):
            return beside_config(Path(path), info)
        if (match := _HOST_AND_PORT.fullmatch(value)) and 0 < int(match[3]) < 65536:
            return TcpAddress(match[1] or match[2], int(match[3]))
    raise ValueError(
        f"{value!r} is not an address; "
        f"use HOST:PORT with a port from 1 to 65535, such as 127.0.0.1:10025, or {scheme}PATH"
    )


def _listen_address(value: object, info: ValidationInfo) -> TcpAddress | Path | None:
    return None if value is None else _address(value, info, "unix:")


def _next_hop(value: object, info: ValidationInfo) -> TcpAddress | Path:
    return _address(value, info, "maildir:")


ListenAddress = Annotated[TcpAddress | Path | None, PlainValidator(_listen_address)]


class Listen(Settings):
    smtp: ListenAddress = Field(
        None, description="The SMTP proxy's `HOST:PORT` or `unix:PATH`. Left out or null: off."
    )
    milter: ListenAddress = Field(
        None, description="The milter's `HOST:PORT` or `unix:PATH`. Left out or null: off."
    )

    metrics: ListenAddress = Field(
        None, description="Serves `/metrics`, `/healthz` and `/readyz`. Left out or null: off."
    )

    @model_validator(mode="after")
    def _apart(self) -> Self:
        for (key, address), (other_key, other) in combinations(self, 2):
            if address is not None and address == other:
                raise ValueError(
                    f"{key} and {other_key} are both {address}; give each its own address"
                )
        return self


class TlsSettings(Settings):
    certificate: ConfigPath | None = Field(
        None, description="A PEM certificate chain, with which the SMTP proxy offers STARTTLS."
    )
    key: ConfigPath | None = Field(
        None, description="Its private key. null: it is in the certificate's file."
    )
    required: bool = Field(
        False, strict=True, description="The SMTP proxy defers mail that comes without STARTTLS."
    )
    next_hop: Literal["none", "encrypt", "verify"] = Field(
        "none",
        description="`encrypt` requires STARTTLS of the next hop; `verify` also checks its name.",
    )
    authorities: ConfigPath | None = Field(
        None, description="The PEM certificates that `verify` trusts. null: the system's."
    )

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.certificate is None and (self.key or self.required):
            raise ValueError("key and required need a certificate; set certificate")
        if self.authorities and self.next_hop != "verify":
            raise ValueError("authorities is set, but nothing is verified; set next_hop to verify")
        return self


class GatewaySettings(Settings):
    listen: Listen = Field(
        {"smtp": "127.0.0.1:10025", "milter": "127.0.0.1:10027", "metrics": "127.0.0.1:10029"},
        validate_default=True,
        description="Where Postfix and Prometheus find postlion.",
    )
    mode: Literal["after-queue", "before-queue"] = Field(
        "after-queue",
        description="How Postfix uses the SMTP proxy. After the queue, spam is never refused.",
    )
    next_hop: Annotated[TcpAddress | Path, PlainValidator(_next_hop)] = Field(
        "127.0.0.1:10026",
        validate_default=True,
        description="Where the SMTP proxy sends mail: `HOST:PORT`, or `maildir:PATH` for a trial.",
    )
    shadow: bool = Field(
        False, strict=True, description="Score and log, but change and refuse no mail: for a trial."
    )
    workers: int | None = Field(
        None, strict=True, ge=1, le=256, description="Worker processes. null: one per core."
    )
    skip_networks: list[Network] = Field(
        [], description="The site's own senders, as Postfix sees them. Their mail is not scored."
    )
    allowed_clients: list[Network] = Field(
        ["127.0.0.0/8", "::1"],
        validate_default=True,
        description="Who may connect over TCP. List only Postfix: a client can relay anywhere.",
    )
    proxy_peers: list[Network] = Field(
        [], description="Load balancers, whose connections must start with a PROXY header."
    )
    tls: TlsSettings = Field(default_factory=TlsSettings)
    log_format: Literal["text", "json"] = Field(
        "text", description="Readable lines, or one JSON object a line."
    )
    max_message_size: int = Field(
        64 * 1024 * 1024,
        strict=True,
        ge=1024,
        description="Bytes held of one message. Keep it above Postfix's `message_size_limit`.",
    )
    message_memory: int = Field(
        256 * 1024 * 1024,
        strict=True,
        ge=0,
        description="Bytes of messages over 512 KiB that a worker holds before deferring more.",
    )
    client_timeout: float = Field(
        600, strict=True, gt=0, description="Seconds for which an SMTP client may stay silent."
    )
    next_hop_timeout: float = Field(
        90,
        strict=True,
        gt=0,
        description="Seconds to wait for the next hop at each step before deferring the message.",
    )
    stop_timeout: float = Field(
        30, strict=True, ge=0, description="Seconds that messages in hand get after SIGTERM."
    )

    @model_validator(mode="after")
    def _no_loop(self) -> Self:
        if self.next_hop == self.listen.smtp:
            raise ValueError(
                f"next_hop is listen.smtp ({self.next_hop}), so mail would loop; "
                "set next_hop to Postfix's reinjection port, such as 127.0.0.1:10026"
            )
        return self


class SiteSettings(GatewaySettings, ChainSettings):
    """All that a running gateway reads."""
