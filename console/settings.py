"""Where the console listens, and how digests are sent.

Every command reads these, so this module imports nothing of the web.
"""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from postlion.filters.sender.addresses import Network, Party
from postlion.gateway.settings import ListenAddress, SiteSettings
from postlion.store.settings import Settings

Language = Literal["en", "zh"]


class ConsoleOptions(Settings):
    listen: ListenAddress = Field(
        "127.0.0.1:10080",
        validate_default=True,
        description="The console's `HOST:PORT` or `unix:PATH`. It speaks plain HTTP.",
    )
    url: str | None = Field(
        None,
        description="Its address in a browser, such as `https://spam.example.org`, for digests.",
    )
    proxies: list[Network] = Field(
        [], description="The web servers in front of it, whose `X-Forwarded-For` is believed."
    )
    session_hours: float = Field(
        12, strict=True, gt=0, description="Hours for which a login lasts."
    )

    @field_validator("url")
    @classmethod
    def _is_a_site(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        is_whole = url.rstrip("/") == f"{parts.scheme}://{parts.netloc}" and " " not in url
        if not (parts.scheme in ("http", "https") and parts.hostname and is_whole):
            raise ValueError(
                f"{url!r} is not a site's address; use one with no path, such as "
                "https://spam.example.org"
            )
        return url.rstrip("/")


class DigestOptions(Settings):
    sender: str | None = Field(
        None,
        pattern=r"^[!-~]+@[a-zA-Z0-9.-]+$",
        description="The address in a digest's From. null: postmaster at the recipient's domain.",
    )
    language: Language = Field("en", description="`en` or `zh`.")
    languages: dict[Party, Language] = Field(
        {}, description="Another language for an address or a whole domain."
    )
    link_days: float = Field(7, strict=True, gt=0, description="Days for which a link works.")


class ConsoleSettings(SiteSettings):
    """The console releases and scores mail, so it reads all that a gateway does."""

    console: ConsoleOptions = Field(default_factory=ConsoleOptions)
    digest: DigestOptions = Field(default_factory=DigestOptions)
