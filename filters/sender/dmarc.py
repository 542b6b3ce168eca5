"""DMARC (RFC 7489): whether SPF or DKIM passed for the domain that the reader sees in From."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from postlion.filters.sender.results import Result
from postlion.mail.links import registered_domain

_VERSION = re.compile(rb"v\s*=\s*DMARC1\s*(?:;|$)")
_POLICIES = ("reject", "quarantine", "none")


class Policy(NamedTuple):
    request: str = ""  # Empty if the domain publishes none.
    strict: tuple[str, ...] = ()  # The methods whose domain must be From's exactly.


def record_names(domain: str) -> list[str]:
    """Where a domain's policy may be, in the order of trying."""
    return [f"_dmarc.{name}" for name in dict.fromkeys([domain, registered_domain(domain)])]


def find_policy(answers: Iterable[list[bytes] | None]) -> Policy | None:
    """From the TXT answers for record_names(). None if DNS failed."""
    for is_inherited, texts in enumerate(answers):
        if texts is None:
            return None
        if records := [text for text in texts if _VERSION.match(text)]:
            return _parse(records[0], bool(is_inherited)) if len(records) == 1 else Policy()
    return Policy()


def _parse(record: bytes, is_inherited: bool) -> Policy:
    pairs = (tag.partition("=") for tag in record.decode("latin-1").lower().split(";"))
    tags = {name.strip(): value.strip() for name, _, value in pairs}
    request = (is_inherited and tags.get("sp")) or tags.get("p", "")
    if request not in _POLICIES:
        return Policy("none" if "rua" in tags else "")  # §6.6.3
    if request != "none" and (tags.get("pct", "100") != "100" or tags.get("t") == "y"):
        request = _POLICIES[_POLICIES.index(request) + 1]  # A policy on trial is a step milder.
    return Policy(request, tuple(m for m in ("spf", "dkim") if tags.get(f"a{m}") == "s"))


def aligned_outcomes(
    domain: str, results: Iterable[Result], strict: tuple[str, ...] = ()
) -> set[str]:
    """The outcomes of the SPF and DKIM checks that speak for this From domain."""
    organisation = registered_domain(domain)
    return {
        result.outcome
        for result in results
        if result.method in ("spf", "dkim") and result.domain
        if result.domain == domain
        or (result.method not in strict and registered_domain(result.domain) == organisation)
    }


def evaluate(domain: str, policy: Policy | None, results: list[Result]) -> Result:
    if policy is None:
        return Result("dmarc", "temperror", domain)
    if not policy.request:
        return Result("dmarc", "none", domain)
    outcomes = aligned_outcomes(domain, results, policy.strict)
    if "pass" in outcomes:
        outcome = "pass"
    elif "temperror" in outcomes or not any(result.method == "spf" for result in results):
        outcome = "temperror"  # The check that could not be made might have passed.
    else:
        outcome = "fail"
    return Result("dmarc", outcome, domain, policy.request)
