"""The tables of the console and the digests. A change here needs a migration."""

from sqlalchemy import Column, Double, LargeBinary, Table, Text

from postlion.store.schema import TIME_ID, metadata

accounts = Table(
    "accounts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("password_hash", Text, nullable=False),
)

logins = Table(
    "logins",
    metadata,
    Column("ticket_hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("ends_at", Double, nullable=False),
)

login_attempts = Table(
    "login_attempts",
    metadata,
    Column("client", Text, nullable=False),
    Column("name_hash", Text, nullable=False),  # What was typed may well be a password.
    Column("made_at", Double, nullable=False),
)

signing_keys = Table(
    "signing_keys",
    metadata,
    Column("purpose", Text, primary_key=True),
    Column("secret", Text, nullable=False),
)

# Joins a verdict that was corrected in the console to its correction.
history_identities = Table(
    "history_identities",
    metadata,
    Column("id", TIME_ID, primary_key=True, autoincrement=False),
    Column("identity", LargeBinary(16), nullable=False),
)

# Held mail that a digest has listed, or is listing now.
announcements = Table(
    "announcements",
    metadata,
    Column("quarantine_id", Text, primary_key=True),
    Column("address", Text, primary_key=True),
    Column("retry_at", Double),  # In case the sending is cut short. NULL once it is done.
)
