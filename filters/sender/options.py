"""The options of the filters that ask who sent a message."""

import re
import socket
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from postlion.filters.sender.addresses import Domain, Network, Party
from postlion.store.settings import Settings

_SERVER = re.compile(r"(?:\[(.+)\]|([\d.]+)):(\d{1,5})")


def _name_server(text: str) -> str:
    match = _SERVER.fullmatch(text)
    try:
        ip_address(match[1] or match[2] if match else text)
    except ValueError:
        pass
    else:
        if not match or 0 < int(match[3]) < 65536:
            return text
    raise ValueError(f"{text!r} is not a name server; use an IP address, or 127.0.0.1:5353")


class DnsSettings(Settings):
    servers: list[Annotated[str, AfterValidator(_name_server)]] = Field(
        [], description="Resolvers, as `IP` or `IP:PORT`. Empty: those in /etc/resolv.conf."
    )
    timeout: float = Field(
        3,
        strict=True,
        gt=0,
        description="Seconds for all of a message's look-ups; at most 80% of `filter_timeout`.",
    )


class AuthOptions(Settings):
    """SPF, DKIM, DMARC and ARC. It queries DNS, unless `trust` names an upstream verifier."""

    filter: Literal["auth"] = "auth"
    authserv_id: Domain | None = Field(
        None, description="Our name in Authentication-Results. null: the host's name."
    )
    trust: list[Domain] = Field(
        [], description="Verify nothing, and believe the Authentication-Results with these names."
    )
    trusted_sealers: list[Domain] = Field(
        [], description="Forwarders whose ARC seal is believed when it says that DMARC passed."
    )
    points: float = Field(
        4,
        strict=True,
        ge=0,
        description="For failing DMARC under `p=reject`. Lesser failures get a share of it.",
    )

    @property
    def own_id(self) -> str:
        return self.authserv_id or socket.gethostname().lower()


class Blocklist(Settings):
    zone: Domain = Field(description="The list's DNS zone.")
    points: float = Field(3, strict=True, description="For a listing. Negative for an allow list.")
    codes: list[Network] = Field(
        ["127.0.0.0/23"],
        validate_default=True,
        description="The answers that mean a listing. Error answers never do.",
    )
    may_reject: bool = Field(
        False, strict=True, description="Whether a listing counts towards the reject threshold."
    )


_ZoneOrList = Annotated[
    Blocklist, BeforeValidator(lambda entry: {"zone": entry} if isinstance(entry, str) else entry)
]


class DnsblOptions(Settings):
    """DNS blocklists of client addresses and of link domains. It queries DNS."""

    filter: Literal["dnsbl"] = "dnsbl"
    addresses: list[_ZoneOrList] = Field(
        [], description="Lists of client addresses. An entry is a zone, or `{zone: …, …}`."
    )
    domains: list[_ZoneOrList] = Field([], description="Lists of the domains that links lead to.")

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not (self.addresses or self.domains):
            raise ValueError("dnsbl names no list; give it `addresses` or `domains`")
        return self


class ImpersonationOptions(Settings):
    """Senders who imitate the site's domains or people. Idle until either is given."""

    filter: Literal["impersonation"] = "impersonation"
    domains: list[Domain] = Field(
        [], description="Every domain that the site owns. Subdomains are included."
    )
    people: dict[str, list[Party]] = Field(
        {}, description="Each name to guard, with the outside addresses or domains that may use it."
    )
    points: float = Field(4.5, strict=True, ge=0, description="For an imitation.")
