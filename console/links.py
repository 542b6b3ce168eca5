"""The links in a digest. Each lets one recipient release one message, for a limited time."""

from hashlib import sha256
from typing import NamedTuple

from itsdangerous import URLSafeTimedSerializer

from postlion.console.keys import signing_key
from postlion.console.settings import ConsoleSettings, Language
from postlion.store.database import Database


class Permit(NamedTuple):
    held_id: str
    recipient: str
    language: Language


class Links:
    def __init__(self, settings: ConsoleSettings, database: Database) -> None:
        self._settings = settings
        self._signer = URLSafeTimedSerializer(
            signing_key(database, "links"), signer_kwargs={"digest_method": sha256}
        )

    def url(self, permit: Permit) -> str:
        return f"{self._settings.console.url}/release/{self._signer.dumps(permit)}"

    def permit(self, token: str) -> Permit:
        """Raise itsdangerous.SignatureExpired for an old link, and BadData for a false one."""
        seconds = round(self._settings.digest.link_days * 86_400)
        return Permit(*self._signer.loads(token, max_age=seconds))
