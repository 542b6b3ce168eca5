"""Addresses, domains and networks in one spelling, whether from the settings or from mail."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator, PlainValidator

_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
_LONGEST_DOMAIN = 253


def ascii_domain(name: str) -> str:
    """As DNS spells it. Empty for what is no domain name."""
    if len(name) > _LONGEST_DOMAIN:
        return ""
    name = name.lower().removesuffix(".")
    if not name.isascii():
        try:
            name = name.encode("idna").decode()
        except UnicodeError:
            return ""
    return name if len(name) <= _LONGEST_DOMAIN and _DOMAIN.fullmatch(name) else ""


def domain_of(address: str) -> str:
    _, at_sign, domain = address.rpartition("@")
    return ascii_domain(domain) if at_sign else ""


def with_parents(domain: str) -> Iterator[str]:
    while domain:
        yield domain
        domain = domain.partition(".")[2]


def entries_covering(address: str) -> list[str]:
    """The settings' entries that would apply to this address, the most specific first."""
    if not (domain := domain_of(address)):
        return []
    local = address.rpartition("@")[0].lower()
    mailboxes = dict.fromkeys([local, local.partition("+")[0]])
    return [*(f"{mailbox}@{domain}" for mailbox in mailboxes), *with_parents(domain)]


def client_ip(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address


def parse_network(value: object) -> IPv4Network | IPv6Network:
    try:
        # Brackets are dropped so that entries can be copied from Postfix's mynetworks.
        return ip_network(re.sub(r"[\[\]]", "", str(value)), strict=False)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a network; use an IP address or a range such as 192.0.2.0/24"
        ) from None


def _parse_domain(text: str) -> str:
    if domain := ascii_domain(text):
        return domain
    raise ValueError(f"{text!r} is not a domain; use one such as example.org")


def parse_party(text: str) -> str:
    local, _, name = text.strip().rpartition("@")
    if (domain := ascii_domain(name)) and not re.search(r"[\s*<>]", local):
        return f"{local.lower()}@{domain}" if local else domain
    raise ValueError(f"{text!r} is not an address or a domain; use li@example.org or example.org")


Network = Annotated[IPv4Network | IPv6Network, PlainValidator(parse_network)]
Domain = Annotated[str, AfterValidator(_parse_domain)]
Party = Annotated[str, AfterValidator(parse_party)]  # An address, or a domain and all under it.
