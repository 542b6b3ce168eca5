"""History, quarantine, and what several gateways share."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Text, text

revision = "2"
down_revision = "1"

TIME_ID = BigInteger().with_variant(Integer, "sqlite")
TO_REVIEW = text("(is_novel OR is_unsure)")


def upgrade() -> None:
    op.create_table(
        "history",
        Column("id", TIME_ID, primary_key=True, autoincrement=False),
        Column("action", Text, nullable=False),
        Column("score", Double, nullable=False),
        Column("required", Double, nullable=False),
        Column("is_novel", Boolean, nullable=False),
        Column("is_unsure", Boolean, nullable=False),
        Column("subject", Text, nullable=False),
        Column("author", Text, nullable=False),
        Column("sender", Text, nullable=False),
        Column("recipients", Text, nullable=False),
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
        Column("findings", Text, nullable=False),
        Index("ix_history_action", "action", "id"),
        Index("ix_history_review", "id", sqlite_where=TO_REVIEW, postgresql_where=TO_REVIEW),
    )
    op.create_table(
        "history_keys",
        Column("key", BigInteger, primary_key=True),
        Column("history_id", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "history_bodies",
        Column("id", TIME_ID, primary_key=True, autoincrement=False),
        Column("raw", LargeBinary, nullable=False),
    )
    op.create_table(
        "hourly_counts",
        Column("hour", Integer, primary_key=True),
        Column("action", Text, primary_key=True),
        Column("score", Integer, primary_key=True),
        Column("messages", Integer, nullable=False),
        Column("novel", Integer, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "quarantine",
        Column("id", Text, primary_key=True),
        Column("held_at", Double, nullable=False, index=True),
        Column("identity", LargeBinary(16), nullable=False, index=True),
        Column("score", Double, nullable=False),
        Column("subject", Text, nullable=False),
        Column("author", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("findings", Text, nullable=False),
        Column("envelope", Text, nullable=False),
        Column("raw", LargeBinary, nullable=False),
    )
    op.create_table(
        "quarantine_recipients",
        Column("quarantine_id", Text, primary_key=True),
        Column("position", Integer, primary_key=True),
        Column("address", Text, nullable=False, index=True),
        Column("path", Text, nullable=False),
        Column("claimed_at", Double, nullable=False),
    )
    op.create_table(
        "model_files",
        Column("version", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "markers",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
