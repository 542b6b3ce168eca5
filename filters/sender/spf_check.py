"""SPF (RFC 7208), evaluated by pyspf over our own resolver.

pyspf blocks on each look-up. So it runs on the answers at hand, is stopped at the first that is
missing, and runs again once that has come. Its limit of ten terms bounds the rounds.
"""

import re
from typing import Any

import spf

from postlion.filters.sender.addresses import ascii_domain, client_ip, domain_of
from postlion.filters.sender.resolver import Lookups, Records
from postlion.filters.sender.results import Result
from postlion.mail.envelope import Envelope

_INCLUDE = re.compile(rb" (?:\+?include:|redirect=)([\w.-]++)(?!\S)", re.I)
_MOST_TERMS = 10
_LONGEST_POLICY = 4096  # Bytes. Each round reads the policy again, on the event loop.


class _Missing(Exception):
    """Its arguments are the name and the type of the record."""


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, client: str, sender: str, helo: str) -> None:
        super().__init__(i=client, s=sender, h=helo)
        self.answers: dict[tuple[str, str], Records | None] = {}
        self._is_validating = False

    def validated_ptrs(self) -> Any:
        self._is_validating = True
        names = super().validated_ptrs()
        self._is_validating = False
        return names

    def dns(self, name: str, qtype: str, cnames: None = None, ignore_void: bool = False) -> Records:
        if (name, qtype) not in self.answers:
            raise _Missing(name, qtype)
        if (records := self.answers[name, qtype]) is None:
            if self._is_validating:
                return []  # §5.5: the client's name is merely not validated.
            raise spf.TempError("no answer from DNS")
        if not records and not ignore_void:
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("too many look-ups found nothing")
        if qtype == "TXT" and any(len(text) > _LONGEST_POLICY for text in policies(records)):
            raise spf.PermError("the record is too long")
        return [(text,) for text in records] if qtype == "TXT" else list(records)

    def get_explanation(self, spec: Any) -> None:
        """Nobody is shown the domain's explanation, so it is not worth a look-up."""


def policies(records: Records) -> list[bytes]:
    return [text for text in records if spf.RE_SPF.match(text)]


async def check_spf(envelope: Envelope, lookups: Lookups) -> Result | None:
    """None when the client is not known, as for a file."""
    client = client_ip(envelope.client_address)
    if client is None or envelope.sender is None:
        return None
    sender = envelope.sender.address
    domain = domain_of(sender) if sender else ascii_domain(envelope.helo)
    if "." not in domain:
        return Result("spf", "none")
    mailbox = f"{sender.rpartition('@')[0] or 'postmaster'}@{domain}"
    answers: dict[tuple[str, str], Records | None] = {}
    started = 0
    while True:
        query = _Query(str(client), mailbox, envelope.helo)
        query.answers = answers
        try:
            outcome = query.check()[0]
            break
        except _Missing as missing:
            name, kind = missing.args
        except (ValueError, IndexError, OverflowError):  # What pyspf makes of some broken records.
            outcome = "permerror"
            break
        records = answers[name, kind] = await lookups.get(name, kind)
        if kind == "TXT":
            included = _INCLUDE.findall(b" ".join(policies(records or [])))
            for other in included[: _MOST_TERMS - started]:
                lookups.start(other.decode(), "TXT")
                started += 1
    if outcome in ("fail", "softfail") and None in answers.values():
        outcome = "temperror"  # The look-up that failed might have matched.
    return Result("spf", outcome, domain, by_helo=not sender)
