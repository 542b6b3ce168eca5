"""Held mail: the original bytes, the envelope, and the recipients who have not been sent it yet.

A release first claims its recipients, so that two releases cannot both send to one. The claim of a
release that died runs out, since a duplicate is better than a loss.
"""

import json
import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, func, insert, select, update

from postlion import PostlionError
from postlion.mail.envelope import Envelope, MailPath
from postlion.store.database import Database
from postlion.store.records import Record, StoredFinding, unpack_findings
from postlion.store.schema import quarantine, quarantine_recipients
from postlion.store.text import storable

CLAIM_SECONDS = 900
_mail, _waiting = quarantine.c, quarantine_recipients.c
_SUMMARY = [column for column in _mail if column.name not in ("identity", "raw")]


class NotHeldError(PostlionError):
    """The message has been released, deleted or claimed, or was never there."""


class Held(NamedTuple):
    id: str
    held_at: float
    score: float
    subject: str
    author: str  # The From header.
    size: int
    findings: list[StoredFinding]
    envelope: Envelope  # As it was sent, so its text may not print. Only waiting recipients.

    @property
    def sender(self) -> str:
        return storable(self.envelope.sender.address) if self.envelope.sender else ""

    @property
    def recipients(self) -> list[str]:
        return [storable(path.address) for path in self.envelope.recipients]


class Claim(NamedTuple):
    id: str
    at: float
    recipients: dict[int, MailPath]  # By position in the envelope.


class Quarantine:
    def __init__(self, database: Database) -> None:
        self._database = database

    def hold(self, record: Record, envelope: Envelope, identity: bytes, raw: bytes) -> str | None:
        """Return the new ID once the message is durable, or None if it is a release coming back."""
        held_id = secrets.token_hex(8)
        recipients = [
            {"position": n, "address": _key(path.address), "path": json.dumps(path)}
            for n, path in enumerate(envelope.recipients)
        ]
        row = {
            "id": held_id,
            "held_at": record.time,
            "identity": identity,
            "score": record.score,
            "subject": record.subject,
            "author": record.author,
            "size": len(raw),
            "findings": record.packed_findings,
            "envelope": json.dumps(asdict(replace(envelope, recipients=[]))),
            "raw": raw,
        }
        being_released = select(_waiting.address).where(
            _waiting.quarantine_id == _mail.id,
            _mail.identity == identity,
            _waiting.claimed_at > time.time() - CLAIM_SECONDS,
        )
        with self._database.transaction() as connection:
            if {r["address"] for r in recipients} <= set(connection.scalars(being_released)):
                return None
            connection.execute(insert(quarantine), row)
            waiting = insert(quarantine_recipients).values(quarantine_id=held_id, claimed_at=0)
            connection.execute(waiting, recipients)
        return held_id

    def entries(
        self,
        recipient: str = "",
        limit: int = 100,
        before: float | None = None,
        since: float | None = None,
    ) -> list[Held]:
        """Newest first. For the next page, give the last one's `held_at` as `before`."""
        where = [] if before is None else [_mail.held_at < before]
        if since is not None:
            where.append(_mail.held_at > since)
        if recipient:
            theirs = select(_waiting.quarantine_id).where(_waiting.address == _key(recipient))
            where.append(_mail.id.in_(theirs))
        return self._select(where, limit)

    def count(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).select_from(quarantine)) or 0

    def recipients(self) -> list[str]:
        """All who have mail waiting, in lower case."""
        with self._database.reading() as connection:
            return sorted(connection.scalars(select(_waiting.address).distinct()))

    def get(self, held_id: str) -> Held:
        """Raise NotHeldError if there is none, as do the methods below."""
        if found := self._select([_mail.id == storable(held_id)], 1):
            return found[0]
        raise _not_held(held_id)

    def raw(self, held_id: str) -> bytes:
        with self._database.reading() as connection:
            raw: bytes | None = connection.scalar(
                select(_mail.raw).where(_mail.id == storable(held_id))
            )
        if raw is None:
            raise _not_held(held_id)
        return raw

    def delete(self, held_id: str, recipients: Collection[str] = ()) -> None:
        """For these recipients, or for all. The message goes with its last recipient."""
        with self._database.transaction() as connection:
            if not _remove(connection, held_id, _chosen(held_id, recipients)):
                raise _not_held(held_id, recipients)

    def claim(self, held_id: str, recipients: Collection[str] = ()) -> Claim:
        """Take all of these recipients, or all who are free. `settle` must follow."""
        now = time.time()
        free = update(quarantine_recipients).where(
            _chosen(held_id, recipients), _waiting.claimed_at < now - CLAIM_SECONDS
        )
        with self._database.transaction() as connection:
            _lock(connection, held_id)
            rows = connection.execute(free.values(claimed_at=now).returning(*_waiting)).all()
            missing = set(map(_key, recipients)) - {row.address for row in rows}
            if missing or not rows:
                if connection.scalar(select(exists().where(_chosen(held_id, missing)))):
                    raise NotHeldError(
                        f"{storable(held_id)} is being released already; if that was cut short, "
                        f"try again in {CLAIM_SECONDS // 60} minutes"
                    )
                raise _not_held(held_id, missing)
        paths = {row.position: MailPath(*json.loads(row.path)) for row in rows}
        return Claim(held_id, now, dict(sorted(paths.items())))

    def settle(self, claim: Claim, sent: Sequence[int]) -> None:
        """Those at the positions `sent` have the message. The others go back to waiting."""
        of_message = _chosen(claim.id, ())
        with self._database.transaction() as connection:
            _remove(connection, claim.id, of_message & _waiting.position.in_(sent))
            rest = update(quarantine_recipients).where(of_message, _waiting.claimed_at == claim.at)
            connection.execute(rest.values(claimed_at=0))

    def _select(self, where: list[ColumnElement[bool]], limit: int) -> list[Held]:
        query = select(*_SUMMARY).where(*where).order_by(_mail.held_at.desc()).limit(limit)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
            paths: dict[str, list[MailPath]] = {row.id: [] for row in rows}
            waiting = select(quarantine_recipients).where(_waiting.quarantine_id.in_(paths))
            for recipient in connection.execute(waiting.order_by(_waiting.position)):
                paths[recipient.quarantine_id].append(MailPath(*json.loads(recipient.path)))
        return [
            Held._make(
                (*row[:-2], unpack_findings(row.findings), _envelope(row.envelope, paths[row.id]))
            )
            for row in rows
        ]


def _key(address: str) -> str:
    return storable(address).lower()[:320]  # PostgreSQL cannot index very long text.


def _chosen(held_id: str, recipients: Collection[str]) -> ColumnElement[bool]:
    of_message = _waiting.quarantine_id == storable(held_id)
    return of_message & _waiting.address.in_(map(_key, recipients)) if recipients else of_message


def _lock(connection: Connection, held_id: str) -> None:
    """Otherwise two who remove the last two recipients would each leave the message behind."""
    connection.execute(select(_mail.id).where(_mail.id == storable(held_id)).with_for_update())


def _remove(connection: Connection, held_id: str, recipients: ColumnElement[bool]) -> int:
    _lock(connection, held_id)
    removed = connection.execute(delete(quarantine_recipients).where(recipients)).rowcount
    unwanted = ~exists().where(_chosen(held_id, ()))
    connection.execute(delete(quarantine).where(_mail.id == storable(held_id), unwanted))
    return removed


def _envelope(packed: str, recipients: list[MailPath]) -> Envelope:
    fields = json.loads(packed)
    sender = fields["sender"] and MailPath(*fields["sender"])
    return Envelope(**fields | {"sender": sender, "recipients": recipients})


def _not_held(held_id: str, recipients: Collection[str] = ()) -> NotHeldError:
    whom = f" for {', '.join(sorted(recipients))}" if recipients else ""
    return NotHeldError(
        storable(f"the quarantine holds no message {held_id}{whom}; ")
        + "it may have been released or deleted, or have expired. `quarantine list` shows the IDs"
    )
