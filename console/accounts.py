"""Who may log in, who is logged in, and who has tried too often.

It is all in the store, so neither a restart nor a second console gives a guesser more attempts.
"""

import secrets
import threading
import time
from hashlib import sha256
from ipaddress import IPv6Address, ip_network

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError
from sqlalchemy import delete, insert, select

from postlion import PostlionError
from postlion.filters.sender.addresses import client_ip
from postlion.store.console_schema import accounts, login_attempts, logins
from postlion.store.database import Database, upsert

SHORTEST_PASSWORD = 10
LOCKOUT_MINUTES = 15
# One client alone cannot use up a name's attempts, and so cannot lock its owner out.
ATTEMPTS_OF_A_CLIENT, ATTEMPTS_ON_A_NAME = 5, 25

_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_one_at_a_time = threading.Lock()  # Attempts made together are still counted one by one.


class TooManyAttempts(Exception):
    """The password was not looked at."""


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> list[str]:
        with self._database.reading() as connection:
            return sorted(connection.scalars(select(accounts.c.name)))

    def set_password(self, name: str, password: str) -> None:
        """Creates the account if need be, ends its logins, and lifts every lock-out."""
        if not (0 < len(name) <= 64 and name.isprintable() and name == name.strip()):
            raise PostlionError(f"{name!r} is not a name; use 1 to 64 printable characters")
        if len(password) < SHORTEST_PASSWORD or not password.isprintable():
            raise PostlionError(
                f"use a password of {SHORTEST_PASSWORD} or more printable characters"
            )
        row = {"name": name, "password_hash": _hasher.hash(password)}
        with self._database.transaction() as connection:
            new = upsert(connection, accounts).values(row)
            connection.execute(new.on_conflict_do_update(index_elements=["name"], set_=row))
            connection.execute(delete(logins).where(logins.c.name == name))
            connection.execute(delete(login_attempts))

    def remove(self, name: str) -> None:
        if name not in (names := self.names()):
            raise PostlionError(f"there is no account {name!r}; there are: {', '.join(names)}")
        with self._database.transaction() as connection:
            connection.execute(delete(accounts).where(accounts.c.name == name))
            connection.execute(delete(logins).where(logins.c.name == name))

    def log_in(self, name: str, password: str, client: str, hours: float) -> str | None:
        """Return a ticket for the browser to hold, or None. Raise TooManyAttempts."""
        attempt = {"client": _origin(client), "name_hash": _digest(name)}
        with _one_at_a_time:
            if not _matches(self._count_attempt(name, attempt), password):
                return None
        ticket, now = secrets.token_urlsafe(), time.time()
        with self._database.transaction() as connection:
            connection.execute(delete(login_attempts).filter_by(**attempt))
            connection.execute(delete(logins).where(logins.c.ends_at < now))
            row = {"ticket_hash": _digest(ticket), "name": name, "ends_at": now + hours * 3600}
            connection.execute(insert(logins), row)
        return ticket

    def holder_of(self, ticket: str) -> str | None:
        query = select(logins.c.name).filter_by(ticket_hash=_digest(ticket))
        with self._database.reading() as connection:
            name: str | None = connection.scalar(query.where(logins.c.ends_at > time.time()))
        return name

    def log_out(self, ticket: str) -> None:
        with self._database.transaction() as connection:
            connection.execute(delete(logins).filter_by(ticket_hash=_digest(ticket)))

    def _count_attempt(self, name: str, attempt: dict[str, str]) -> str | None:
        """Return the name's password hash, if it has one."""
        now, made = time.time(), login_attempts.c
        since = now - 60 * LOCKOUT_MINUTES
        limits = {"client": ATTEMPTS_OF_A_CLIENT, "name_hash": ATTEMPTS_ON_A_NAME}
        with self._database.reading() as connection:  # So that a flood holds up no writer.
            for key, most in limits.items():
                recent = select(made.made_at).where(made[key] == attempt[key], made.made_at > since)
                if len(connection.execute(recent).all()) >= most:
                    raise TooManyAttempts
        with self._database.transaction() as connection:
            connection.execute(delete(login_attempts).where(made.made_at <= since))
            connection.execute(insert(login_attempts), {**attempt, "made_at": now})
            stored = select(accounts.c.password_hash).filter_by(name=name)
            password_hash: str | None = connection.scalar(stored)
        return password_hash


def _matches(password_hash: str | None, password: str) -> bool:
    if password_hash is None:
        _hasher.hash(password)  # As slow as a real check, so the delay gives no name away.
        return False
    try:
        return _hasher.verify(password_hash, password)
    except (VerificationError, InvalidHashError):
        return False


def _origin(client: str) -> str:
    """One IPv6 customer has a whole /64."""
    address = client_ip(client)
    if isinstance(address, IPv6Address):
        return str(ip_network((address, 64), strict=False))
    return str(address or "")


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()
