"""`dnsbl`: ask the site's DNS lists (RFC 5782) about the client and about the links' domains."""

import logging
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Address, ip_network

from postlion.filters.sender.addresses import ascii_domain, client_ip
from postlion.filters.sender.options import Blocklist, DnsblOptions
from postlion.filters.sender.resolver import Resolver
from postlion.filters.verdict import AsyncFilter, Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

log = logging.getLogger(__name__)

_SHORTEST_KEY = 20
MOST_DOMAINS = 20
_INTERNAL = [
    ip_network(network)
    for network in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.1", "::1", "fc00::/7")
]


class Dnsbl(AsyncFilter):
    name = "dnsbl"

    def __init__(self, options: DnsblOptions, resolver: Resolver) -> None:
        self._options = options
        self._resolver = resolver
        self._refusing: set[str] = set()

    async def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        lookups = self._resolver.begin()
        questions = [*self._about_client(envelope), *self._about_links(message)]
        for _, _, name in questions:
            lookups.start(name, "A")
        listings: dict[int, tuple[Blocklist, str]] = {}  # A list counts once, however many links.
        for blocklist, subject, name in questions:
            for code in map(IPv4Address, await lookups.get(name, "A") or ()):
                if _is_error(code):
                    self._report_refusal(blocklist, code)
                elif any(code in network for network in blocklist.codes):
                    reason = f"{subject} is on {_without_key(blocklist)} ({code})"
                    listings.setdefault(id(blocklist), (blocklist, reason))
        if not listings:
            return None
        lists, reasons = zip(*listings.values(), strict=True)
        return Finding(
            self.name,
            float(sum(blocklist.points for blocklist in lists)),
            "; ".join(reasons),
            tag_only=not any(blocklist.may_reject for blocklist in lists),
        )

    def _about_client(self, envelope: Envelope) -> Iterator[tuple[Blocklist, str, str]]:
        client = client_ip(envelope.client_address)
        if client and not any(client in network for network in _INTERNAL):
            backwards = client.reverse_pointer.rsplit(".", 2)[0]
            for blocklist in self._options.addresses:
                yield blocklist, f"the client {client}", f"{backwards}.{blocklist.zone}"

    def _about_links(self, message: Message) -> Iterator[tuple[Blocklist, str, str]]:
        if self._options.domains:
            linked = dict.fromkeys(site.domain for site in message.sites.values())
            for domain in filter(None, map(ascii_domain, list(linked)[:MOST_DOMAINS])):
                for blocklist in self._options.domains:
                    yield blocklist, f"the link domain {domain}", f"{domain}.{blocklist.zone}"

    def _report_refusal(self, blocklist: Blocklist, code: IPv4Address) -> None:
        if blocklist.zone not in self._refusing:
            self._refusing.add(blocklist.zone)
            name = _without_key(blocklist)
            log.warning("%s answers %s, an error: check the zone and your resolver", name, code)


def _without_key(blocklist: Blocklist) -> str:
    """A paid list's zone begins with the customer's key. In a short zone, its length tells."""
    labels = blocklist.zone.split(".")[-3:]
    return ".".join(label for label in labels if len(label) < _SHORTEST_KEY)


def _is_error(code: IPv4Address) -> bool:
    """Lists refuse a query with one of these, and a lapsed zone answers with a real address."""
    first, second, third, last = code.packed
    is_refusal = (second, third) == (255, 255) or last == 255 or (second, third, last) == (0, 0, 1)
    return first != 127 or is_refusal
