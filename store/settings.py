"""Where state is kept, and the base of every package's settings."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PlainValidator, ValidationInfo

_STORE_URL = re.compile(r"postgres(?:ql)?://(?:[^:@/]*(?::([^@/]*))?@)?([^@?\s]*)(\?\S*)?")
_PASSWORD_PARAMETER = re.compile(r"password=([^&]+)")


class Settings(BaseModel):
    """A mistyped key is an error, and each field's description is its documentation."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        hide_input_in_errors=True,  # It may hold a password.
    )


def beside_config(path: Path, info: ValidationInfo) -> Path:
    """Relative paths start at the YAML file, so that the working directory never matters."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    return folder / path.expanduser()


ConfigPath = Annotated[Path, AfterValidator(beside_config)]


@dataclass(frozen=True)
class StoreUrl:
    """Prints without its user, password and parameters."""

    shown: str
    whole: str = field(repr=False)
    passwords: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        return self.shown

    def without_passwords(self, text: str) -> str:
        for password in self.passwords:
            text = text.replace(password, "***").replace(unquote(password), "***")
        return text


def _store_url(value: object) -> StoreUrl | None:
    if value is None or isinstance(value, StoreUrl):
        return value
    if not (isinstance(value, str) and (match := _STORE_URL.fullmatch(value))):
        raise ValueError(
            "use postgresql://USER:PASSWORD@HOST/DATABASE, or null for SQLite; "
            "in a password, write @ as %40 and / as %2F"
        )
    passwords = filter(None, [match[1], *_PASSWORD_PARAMETER.findall(match[3] or "")])
    return StoreUrl(f"postgresql://{match[2]}", value, tuple(passwords))


class HistorySettings(Settings):
    days: float = Field(
        30, strict=True, ge=0, le=3650, description="How long verdicts are kept. 0: record none."
    )
    body_days: float = Field(
        0, strict=True, ge=0, le=3650, description="How long whole messages are kept beside them."
    )


class QuarantineSettings(Settings):
    days: float = Field(
        30, strict=True, gt=0, le=3650, description="How long held mail waits before it is deleted."
    )


class StoreSettings(Settings):
    state_dir: ConfigPath = Field(
        Path("/var/lib/postlion"), description="The folder that holds models and the SQLite file."
    )
    store: Annotated[StoreUrl | None, PlainValidator(_store_url)] = Field(
        None, description="A `postgresql://` URL that several gateways share. null: SQLite."
    )
    history: HistorySettings = Field(default_factory=HistorySettings)
    quarantine: QuarantineSettings = Field(default_factory=QuarantineSettings)
