"""The tables. A change here needs a migration in store/migrations/versions."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    text,
)

metadata = MetaData()

TIME_ID = BigInteger().with_variant(Integer, "sqlite")  # There, INTEGER makes it the row's own ID.
TO_REVIEW = text("(is_novel OR is_unsure)")

corrections = Table(
    "corrections",
    metadata,
    Column("id", Integer, primary_key=True),  # Never reused, so it also gives their order.
    Column("identity", LargeBinary(16), nullable=False, index=True),
    Column("is_spam", Boolean, nullable=False),
    Column("teacher", String(255), nullable=False, index=True),  # Empty for the operator.
    Column("taught_at", Double, nullable=False),
    # Before the mail, so that reading every fingerprint does not page through every message.
    Column("fingerprint", LargeBinary, nullable=False),
    Column("raw", LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)

# An id is the time of the verdict in nanoseconds, so the key also serves for order and retention.
history = Table(
    "history",
    metadata,
    Column("id", TIME_ID, primary_key=True, autoincrement=False),
    Column("action", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("required", Double, nullable=False),
    Column("is_novel", Boolean, nullable=False),
    Column("is_unsure", Boolean, nullable=False),
    Column("subject", Text, nullable=False),
    Column("author", Text, nullable=False),  # The From header.
    Column("sender", Text, nullable=False),
    Column("recipients", Text, nullable=False),  # One a line.
    Column("client", Text, nullable=False),
    Column("helo", Text, nullable=False),
    Column("queue_id", Text, nullable=False),
    Column("next_queue_id", Text, nullable=False),
    Column("message_id", Text, nullable=False),
    Column("quarantine_id", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("model", Text, nullable=False),
    Column("gateway", Text, nullable=False),
    Column("via", Text, nullable=False),
    Column("reply", Text, nullable=False),
    Column("findings", Text, nullable=False),  # JSON.
    Index("ix_history_action", "action", "id"),
    Index("ix_history_review", "id", sqlite_where=TO_REVIEW, postgresql_where=TO_REVIEW),
)

# Finds a verdict by any of its IDs and addresses. An index on each of those would write a page
# for each of them; these keys start with the time, so a batch writes only a few pages.
history_keys = Table(
    "history_keys",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("history_id", BigInteger, primary_key=True),
    sqlite_with_rowid=False,
)

history_bodies = Table(
    "history_bodies",
    metadata,
    Column("id", TIME_ID, primary_key=True, autoincrement=False),
    Column("raw", LargeBinary, nullable=False),
)

hourly_counts = Table(
    "hourly_counts",
    metadata,
    Column("hour", Integer, primary_key=True),  # Since 1970.
    Column("action", Text, primary_key=True),
    Column("score", Integer, primary_key=True),  # The lower edge of a band.
    Column("messages", Integer, nullable=False),
    Column("novel", Integer, nullable=False),
    sqlite_with_rowid=False,
)

quarantine = Table(
    "quarantine",
    metadata,
    Column("id", Text, primary_key=True),
    Column("held_at", Double, nullable=False, index=True),
    Column("identity", LargeBinary(16), nullable=False, index=True),
    Column("score", Double, nullable=False),
    Column("subject", Text, nullable=False),
    Column("author", Text, nullable=False),
    Column("size", Integer, nullable=False),
    Column("findings", Text, nullable=False),  # JSON.
    Column("envelope", Text, nullable=False),  # JSON, without the recipients.
    Column("raw", LargeBinary, nullable=False),
)

# Those who have not been sent the message yet.
quarantine_recipients = Table(
    "quarantine_recipients",
    metadata,
    Column("quarantine_id", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("address", Text, nullable=False, index=True),  # In lower case.
    Column("path", Text, nullable=False),  # JSON: the address and parameters as they were sent.
    Column("claimed_at", Double, nullable=False),  # When a release began; 0 if none is under way.
)

model_files = Table(
    "model_files",
    metadata,
    Column("version", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# What gateways poll: the active model's name, and a value that changes with the corrections.
markers = Table(
    "markers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
