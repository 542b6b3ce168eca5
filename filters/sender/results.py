"""Authentication-Results (RFC 8601): reading, writing, and knowing one that claims our name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from postlion.filters.sender.addresses import ascii_domain
from postlion.filters.sender.syntax import QUOTED, without_comments
from postlion.mail.splice import RESULTS_NAME

_CLAUSE = re.compile(rf'(?:{QUOTED}|[^;"])++', re.S)
_PAIR = re.compile(rf'(?<![\w./-])([\w.-]++)(?:/\d++)?\s*+=\s*+((?:{QUOTED}|[^\s"])++)', re.S)
_NAME = re.compile(r"[\w.-]+")
_IDENTITIES = {
    "spf": ("smtp.mailfrom", "smtp.helo"),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
}
_POLICY = re.compile(r"\bp=(reject|quarantine|none)\b", re.I)


class Result(NamedTuple):
    method: str  # spf, dkim, dmarc or arc
    outcome: str  # pass, fail, softfail, neutral, none, temperror or permerror
    domain: str = ""  # Always a well-formed ASCII name, so it is safe in a header.
    policy: str = ""  # What a DMARC record asks for.
    by_helo: bool = False

    def __str__(self) -> str:
        text = f"{self.method}={self.outcome}"
        if self.policy:
            text += f" (p={self.policy})"
        if self.domain and self.method in _IDENTITIES:
            text += f" {_IDENTITIES[self.method][self.by_helo]}={self.domain}"
        return text


def write_results(authserv_id: str, results: Iterable[Result]) -> tuple[bytes, bytes]:
    return RESULTS_NAME.title(), ";\r\n\t".join([authserv_id, *map(str, results)]).encode()


def read_results(value: bytes) -> tuple[str, list[Result]]:
    """The name of whoever wrote the header, and its results."""
    text = value.decode("latin-1")
    writer, *clauses = _CLAUSE.findall(without_comments(text).lower()) or [""]
    results = []
    for clause in clauses:
        if not (pairs := _PAIR.findall(clause)):
            continue
        (method, outcome), properties = pairs[0], dict(pairs[1:])
        identity = next(filter(None, map(properties.get, _IDENTITIES.get(method, ()))), "")
        domain = ascii_domain(identity.rpartition("@")[2].strip('"'))
        policy = _POLICY.search(text) if method == "dmarc" else None
        results.append(Result(method, outcome[:20], domain, policy[1].lower() if policy else ""))
    return next(iter(_names(writer)), ""), results


def claims_name(authserv_id: str, value: bytes) -> bool:
    """True if either a careful or a careless reader might take the header for ours."""
    text = value.decode("latin-1").lower()
    readings = (text, without_comments(text).replace("\\", ""))
    return any(authserv_id in _names(reading.partition(";")[0]) for reading in readings)


def _names(text: str) -> list[str]:
    return [name.removesuffix(".") for name in _NAME.findall(text)]
