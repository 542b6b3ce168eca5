"""Who a message says it is from.

The address is found before encoded words are decoded, so a display name can never supply it.
"""

import re
from typing import NamedTuple

from postlion.filters.sender.addresses import domain_of
from postlion.filters.sender.syntax import QUOTED, without_comments
from postlion.mail.headers import decode_field
from postlion.mail.message import Message

_NAME_PART = re.compile(rf"{QUOTED}@?|=\?[^?\s]++\?[bBqQ]\?[^?\s]*+\?=(?=[\s<]|$)", re.S)
_BRACKETED = re.compile(r"<\s*+([^<>@]++@[^<>\s]++)\s*+>")
_SEPARATORS = re.compile(r"[\s,;:<>]+")


class Author(NamedTuple):
    name: str
    address: str
    domain: str


def authors(message: Message) -> list[Author]:
    """Honest mail has one. With several, nobody knows which one the reader is shown."""
    return message.derived(_all_authors)


def _all_authors(message: Message) -> list[Author]:
    return [author for field in message.fields.get(b"from", ())[:5] for author in _read(field)]


def sole_author(message: Message) -> Author | None:
    found = authors(message)
    return found[0] if len(found) == 1 and len(message.fields[b"from"]) == 1 else None


def _drop_name(match: re.Match[str]) -> str:
    """A quoted mailbox is no name, and an unclosed quote must not hide the address."""
    return " " if match[0].endswith(('"', "?=")) else match[0]


def _read(field: bytes) -> list[Author]:
    # Latin-1 keeps every byte, for a name in an undeclared charset.
    text = field.decode("latin-1")
    bare = without_comments(_NAME_PART.sub(_drop_name, text))
    addresses = []
    for mailbox in bare.split(","):
        words = _SEPARATORS.split(mailbox)
        addresses += _BRACKETED.findall(mailbox) or [word for word in words if "@" in word]
    found = []
    for spelt in list(dict.fromkeys(addresses))[:5]:
        before, _, after = text.rpartition(spelt)
        name = decode_field((before + after).encode("latin-1")).strip('<>"() ')
        address = spelt.encode("latin-1").decode(errors="replace")
        found.append(Author(name, address, domain_of(address)))
    return found
