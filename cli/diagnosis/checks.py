"""The checks of `postlion doctor`, in the order in which one part depends on another."""

import asyncio
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from postlion import PostlionError
from postlion.cli.config import DEFAULT_PATH, Config, load_config
from postlion.cli.diagnosis.postconf import Address, find_postconf, reaches, read_postconf
from postlion.cli.diagnosis.postfix import PostfixReview
from postlion.cli.diagnosis.report import Note, ok, problem, warning
from postlion.filters.chain import Chain
from postlion.gateway.relay import Relay
from postlion.gateway.settings import TcpAddress
from postlion.gateway.tls import client_context, server_context
from postlion.mail.envelope import Envelope
from postlion.store.database import Database
from postlion.store.models import ModelStore
from postlion.store.quarantine import Quarantine

_PATIENCE = 10.0
_STALE_DAYS = 30
_PROBE = b"From: doctor@example.org\r\nSubject: A test\r\n\r\nIs each filter working?\r\n"


class PostfixPlace(NamedTuple):
    folder: Path | None
    balancers: Sequence[TcpAddress]


def examine(config_path: Path | None, postfix: PostfixPlace | None) -> Iterator[tuple[str, Note]]:
    try:
        config = load_config(config_path)
    except PostlionError as error:
        yield from (("settings", problem(line)) for line in str(error).splitlines())
        return
    checks: dict[str, Callable[[Config], Iterator[Note]]] = {
        "settings": partial(_settings, config_path),
        "model": _model,
        "state": _state_dir,
        "store": _database,
        "gateway": _listeners,
        "next hop": _next_hop,
    }
    if postfix:
        checks["postfix"] = partial(_postfix, postfix)
    for part, check in checks.items():
        try:
            # Two services may share a transport, and so its faults.
            yield from ((part, note) for note in dict.fromkeys(check(config)))
        except PostlionError as error:
            yield part, problem(str(error))


def _settings(path: Path | None, config: Config) -> Iterator[Note]:
    if path or DEFAULT_PATH.exists():
        yield ok(f"{path or DEFAULT_PATH} is valid")
    else:
        yield ok(f"there is no {DEFAULT_PATH}, so the defaults apply")
    server_context(config.tls)
    if config.shadow:
        yield warning("shadow is on, so no mail is tagged or refused", "remove it after the trial")
    for network in config.allowed_clients:
        if network.prefixlen == 0:
            yield problem(
                f"allowed_clients holds {network}: whoever reaches the listener can relay mail",
                "list only the addresses of Postfix",
            )


def _model(config: Config) -> Iterator[Note]:
    chain = Chain(config)
    version = ModelStore(config.state_dir).active()
    retrain = "postlion train /home/*/Maildir"
    if version is None:
        yield warning("the starter model is in use, which tags but never rejects", retrain)
    else:
        days = (datetime.now(UTC) - datetime.fromisoformat(version.report["trained"])).days
        if days >= _STALE_DAYS:
            yield warning(f"model {version.name} is {days} days old", retrain)
        else:
            yield ok(f"model {version.name} loads")
    for finding in asyncio.run(chain.judge(Envelope(), _PROBE)).findings:
        if finding.failed:
            yield problem(
                f"{finding.filter} cannot score a test message ({finding.reason})",
                "start what it depends on, or take it out of `chain`",
            )


def _state_dir(config: Config) -> Iterator[Note]:
    folder = config.state_dir
    if not folder.is_dir():
        yield warning(f"state_dir {folder} does not exist", "create it for the service's user")
        return
    if not os.access(folder, os.W_OK):
        yield problem(f"you cannot write to {folder}", "run this as its owner, or as root")
        return
    owner = folder.stat().st_uid
    if strangers := [p.name for p in folder.iterdir() if owner and p.lstat().st_uid != owner]:
        yield problem(
            f"{', '.join(sorted(strangers))} in {folder} belongs to another user than the folder",
            f"chown -R --reference={folder} {folder}",
        )
    yield ok(f"state_dir {folder} can be written")


def _database(config: Config) -> Iterator[Note]:
    database = Database(config)
    if database.exists():
        yield ok(f"{database.name} answers, with {Quarantine(database).count():,} in quarantine")


def _listeners(config: Config) -> Iterator[Note]:
    for name, address in config.listen:
        if address is None:
            continue
        try:
            _connect(address).close()
            yield ok(f"listen.{name} ({address}) takes connections")
        except OSError as error:
            yield problem(
                f"listen.{name} ({address}) takes no connections: {error.strerror or error}",
                "systemctl restart postlion",
            )


def _connect(address: Address) -> socket.socket:
    if not isinstance(address, Path):
        return socket.create_connection((address.host, address.port), _PATIENCE)
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE)
        connection.connect(str(address))
        return connection.dup()


def _next_hop(config: Config) -> Iterator[Note]:
    hop = config.next_hop
    if config.listen.smtp is None and config.thresholds.quarantine is None:
        return  # The milter alone needs no next hop, unless there is held mail to release.
    if isinstance(hop, Path):
        yield warning(f"mail goes to the Maildir {hop}", "after the trial, set next_hop to Postfix")
    elif reaches(hop, config.listen.smtp) and hop.host in ("localhost", "127.0.0.1", "::1"):
        yield problem(f"mail loops: {hop} is postlion itself", "set next_hop to Postfix")
    else:
        yield asyncio.run(_greet(config))


async def _greet(config: Config) -> Note:
    assert not isinstance(config.next_hop, Path)
    relay = Relay(config.next_hop, socket.gethostname(), _PATIENCE, client_context(config.tls))
    try:
        (await relay.connect()).close()
    except OSError as error:
        cause = "Connection refused" if isinstance(error, ConnectionRefusedError) else str(error)
        return problem(
            f"{config.next_hop} takes no mail: {cause or 'it does not answer'}",
            "start Postfix with a file of deploy/postfix/; for the milter alone, drop listen.smtp",
        )
    return ok(f"{config.next_hop} speaks SMTP")


def _postfix(place: PostfixPlace, config: Config) -> Iterator[Note]:
    if not (program := find_postconf()):
        yield warning("postconf was not found", "run this on Postfix's host, or give --no-postfix")
        return
    yield from PostfixReview(config, read_postconf(program, place.folder), place.balancers).notes()
