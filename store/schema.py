"""The tables. A change here needs a migration in store/migrations/versions."""

from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, MetaData, String, Table

metadata = MetaData()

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
