"""The log of corrections."""

from alembic import op
from sqlalchemy import Boolean, Column, Double, Integer, LargeBinary, String

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "corrections",
        Column("id", Integer, primary_key=True),
        Column("identity", LargeBinary(16), nullable=False, index=True),
        Column("is_spam", Boolean, nullable=False),
        Column("teacher", String(255), nullable=False, index=True),
        Column("taught_at", Double, nullable=False),
        Column("fingerprint", LargeBinary, nullable=False),
        Column("raw", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
