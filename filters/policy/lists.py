"""`lists`: allow and block lists for the site, for a domain, or for one recipient.

The narrowest scope that lists the sender decides, and within it the most specific entry. The
recipients share one answer, so the mildest of theirs is given.
"""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv6Address
from typing import NamedTuple

from postlion.filters.policy.options import ListEntry, SenderLists
from postlion.filters.sender.addresses import client_ip, entries_covering
from postlion.filters.sender.author import authors, sole_author
from postlion.filters.verdict import Finding, Mark
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

POINTS = 100.0  # More than content can give, and less than a virus.
_SITE = ""


class _Match(NamedTuple):
    specificity: tuple[int, int]
    entry: str


class _Entries:
    def __init__(self, entries: Sequence[ListEntry]) -> None:
        self._parties = {entry for entry in entries if isinstance(entry, str)}
        self._networks = [entry for entry in entries if not isinstance(entry, str)]

    def best(self, parties: list[str], client: IPv4Address | IPv6Address | None) -> _Match | None:
        """An address beats a domain, a domain a network, and a narrow one a wide one."""
        matches = [_Match((1 + ("@" in p), len(p)), p) for p in parties if p in self._parties]
        if client and not matches:
            matches = [_Match((0, n.prefixlen), str(n)) for n in self._networks if client in n]
        return max(matches, default=None)


class Lists:
    name = "lists"

    def __init__(self, site: SenderLists, recipients: Mapping[str, SenderLists]) -> None:
        self._scopes = {
            scope: (_Entries(lists.allow), _Entries(lists.block))
            for scope, lists in {_SITE: site, **recipients}.items()
            if lists.allow or lists.block
        }

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        client = client_ip(envelope.client_address)
        claims = [author.address for author in authors(message)]
        claims += [envelope.sender.address] if envelope.sender else []
        claimed = [entry for address in claims for entry in entries_covering(address)]
        author = sole_author(message)
        shown = entries_covering(author.address) if author else []
        is_doubted = any(
            Mark.UNAUTHENTIC in f.marks or (f.filter == "auth" and f.failed) for f in earlier
        )

        def decide(scopes: tuple[str, ...]) -> Finding | None:
            withheld = None
            for scope in scopes:
                allow, block = self._scopes[scope]
                allowed = allow.best([] if is_doubted else shown, client)
                blocked = block.best(claimed, client)
                where = f"list of {scope or 'the site'}"
                if blocked and not (allowed and allowed.specificity > blocked.specificity):
                    return Finding(self.name, POINTS, f"{blocked.entry} is on the block {where}")
                if allowed:
                    return Finding(self.name, -POINTS, f"{allowed.entry} is on the allow {where}")
                if is_doubted and (unproven := allow.best(shown, None)):
                    reason = f"{unproven.entry} is on the allow {where}, but From is not authentic"
                    withheld = Finding(self.name, 0.0, reason)
            return withheld

        addresses = [recipient.address for recipient in envelope.recipients] or [""]
        answers = [decide(scopes) for scopes in dict.fromkeys(map(self._scopes_of, addresses))]
        mildest = min(answers, key=lambda finding: finding.points if finding else 0)
        if mildest is None and any(finding and finding.points for finding in answers):
            return Finding(self.name, 0.0, "some recipients block the sender, but not all")
        return mildest

    def _scopes_of(self, recipient: str) -> tuple[str, ...]:
        return tuple(s for s in (*entries_covering(recipient), _SITE) if s in self._scopes)
