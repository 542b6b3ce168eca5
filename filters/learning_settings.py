"""How corrections reach the filter, and how far one user's may go."""

from pydantic import Field

from postlion.store.settings import ConfigPath, Settings


class CorrectionSettings(Settings):
    spool: ConfigPath | None = Field(
        None, description="The folder where Dovecot leaves users' reports. null: none is read."
    )
    shared_accounts: list[str] = Field(
        ["vmail"],
        description="System accounts that hold many users' mail, and so may name the user.",
    )
    per_user: int = Field(
        200, strict=True, ge=0, description="How many of one user's latest reports are in force."
    )
