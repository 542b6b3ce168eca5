"""The console's accounts and keys, and what digests have listed."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

revision = "3"
down_revision = "2"

TIME_ID = BigInteger().with_variant(Integer, "sqlite")


def upgrade() -> None:
    op.create_table(
        "accounts",
        Column("name", Text, primary_key=True),
        Column("password_hash", Text, nullable=False),
    )
    op.create_table(
        "logins",
        Column("ticket_hash", Text, primary_key=True),
        Column("name", Text, nullable=False),
        Column("ends_at", Double, nullable=False),
    )
    op.create_table(
        "login_attempts",
        Column("client", Text, nullable=False),
        Column("name_hash", Text, nullable=False),
        Column("made_at", Double, nullable=False),
    )
    op.create_table(
        "signing_keys",
        Column("purpose", Text, primary_key=True),
        Column("secret", Text, nullable=False),
    )
    op.create_table(
        "history_identities",
        Column("id", TIME_ID, primary_key=True, autoincrement=False),
        Column("identity", LargeBinary(16), nullable=False),
    )
    op.create_table(
        "announcements",
        Column("quarantine_id", Text, primary_key=True),
        Column("address", Text, primary_key=True),
        Column("retry_at", Double),
    )
