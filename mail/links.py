"""Where a message's links lead, and how they lie about it."""

import re
from collections.abc import Iterator
from encodings import punycode
from functools import cache, lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from postlion.mail.characters import latin_twin

_URL_TAIL = r"[^\s<>\"'`\u2010-\u206f\u3000-\u9fff\uff00-\uffef]++"
_AFTER_SCHEME = re.compile(f"://{_URL_TAIL}")
_BARE_WWW = re.compile(rf"www\.(?<![\w/.]www\.){_URL_TAIL}", re.A)
_SCHEME_BEFORE = re.compile(r"(?:https?|ftp)$", re.I)
_AUTHORITY = re.compile(r"(?:(?:https?|ftp):[/\\]*+|//|(?=www\.))([^/\\?#\s]{1,600})", re.I)
_SHOWN_HOST = re.compile(r"(?:https?://)?((?:[\w-]++\.)++[a-z]{2,24})(?:[/:?]\S*)?", re.I)
# Browsers also take an address in hexadecimal, in octal, or as one number.
_ADDRESS = re.compile(r"\[.*|(?:(?:0x[0-9a-f]++|\d++)\.?){1,4}")


class Link(NamedTuple):
    url: str
    shown: str = ""


class Site(NamedTuple):
    domain: str  # The registered domain; empty for a bare address.
    tricks: tuple[str, ...]


def links_in_text(text: str) -> Iterator[Link]:
    # str.find is many times quicker than a pattern's own search.
    for marker, pattern in (("://", _AFTER_SCHEME), ("www.", _BARE_WWW)):
        at = 0
        while (at := text.find(marker, at)) >= 0:
            match = pattern.match(text, at)
            scheme = _SCHEME_BEFORE.search(text, max(0, at - 5), at)
            if match and (scheme or marker == "www."):
                yield Link((scheme[0] if scheme else "") + match[0].rstrip(".,;:!?)]"))
            at = match.end() if match else at + len(marker)


def site_of(link: Link) -> Site | None:
    """None for what is no web link, such as mailto: or a fragment."""
    authority = _AUTHORITY.match(link.url)
    if not authority:
        return None
    site = _site(authority[1])
    if "." in link.shown and (shown := _SHOWN_HOST.fullmatch(link.shown[:300])):
        claimed = _suffixes().privatesuffix(shown[1], accept_unknown=False)
        if claimed and claimed != site.domain:
            return Site(site.domain, (*site.tricks, "shows-another-domain"))
    return site


@lru_cache(maxsize=2048)
def _site(authority: str) -> Site:
    _, at_sign, host = authority.rpartition("@")
    tricks: tuple[str, ...] = ("name-before-host",) if at_sign else ()
    host = unquote(host).lower().partition(":")[0].rstrip(".")
    if _ADDRESS.fullmatch(host):
        return Site("", (*tricks, "bare-address"))
    host = ".".join(map(_displayed_label, host.split(".")))
    if not host.isascii() and "".join(map(latin_twin, host)).isascii():
        tricks += ("look-alike-domain",)
    return Site(registered_domain(host), tricks)


def _displayed_label(label: str) -> str:
    if not label.startswith("xn--") or not label.isascii() or len(label) > 63:
        return label
    try:
        return punycode.punycode_decode(label[4:].encode(), "strict").encode().decode()
    except UnicodeError:
        return label


def registered_domain(host: str) -> str:
    domain: str = _suffixes().privatesuffix(host) or host
    return domain


@cache
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_encoded_idn=False)
