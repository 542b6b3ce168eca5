"""Gather what a reader is shown from a message's parts."""

import re
from dataclasses import dataclass, field
from io import IncrementalNewlineDecoder
from itertools import islice

from postlion.mail.headers import decode_field
from postlion.mail.html import render
from postlion.mail.limits import Budget, Limit
from postlion.mail.links import Link, links_in_text
from postlion.mail.mime import Part

# Clients show small text files inline. A larger one is a file like any other.
_LARGEST_INLINE_FILE = 64_000
_READABLE_FILES = (b"text/plain", b"text/html")
_PREHEADER_CHARACTERS = 250
_BLANK_RUN = re.compile(r"\s{50,}")


@dataclass(slots=True)
class Content:
    text: str = ""
    hidden: str = ""
    links: list[Link] = field(default_factory=list)
    pictures: int = 0
    markup: set[str] = field(default_factory=set)


def read_content(parts: list[Part], budget: Budget) -> Content:
    content = _read([part for part in parts if not part.passed_over], budget)
    if not content.text and any(part.passed_over for part in parts):
        # With no words in the HTML, the plain part is all that an inbox can preview.
        plain = _read([part for part in parts if part.passed_over], budget)
        content.text = plain.text
        content.links += plain.links
    return content


def _read(parts: list[Part], budget: Budget) -> Content:
    content = Content()
    texts: list[str] = []
    hidden: list[str] = []
    for part in parts:
        if part.is_forwarded_message:
            texts.append(decode_field(part.fields[b"subject"][0]))
        elif _is_displayed(part, is_first=not texts):
            text = part.text(budget)
            if part.media_type == b"text/html":
                page = render(text, budget)
                text = page.text
                hidden += (page.preheader[_PREHEADER_CHARACTERS:], page.hidden)
                content.links += (Link(*link) for link in page.links)
                content.pictures += page.pictures
                content.markup |= page.markup
            texts.append(IncrementalNewlineDecoder(None, translate=True).decode(text, True).strip())
    text = "\n".join(filter(None, texts))
    most = Limit.CHARACTERS.most
    if len(text) > most and len("".join(text[:most].split())) < most // 2:
        text = _BLANK_RUN.sub("\n", text)  # Blank space must not push the words past the limit.
    content.text = text[: budget.take(Limit.CHARACTERS, len(text))]
    content.hidden = " ".join(filter(None, hidden))[:most]
    # An address that is only a link's label leads nowhere, and may be borrowed from a bank.
    labels = {link.shown for link in content.links}
    written = islice(links_in_text(content.text), Limit.LINKS.most + 1)
    content.links += (link for link in written if link.url not in labels)
    del content.links[budget.take(Limit.LINKS, len(content.links)) :]
    return content


def _is_displayed(part: Part, is_first: bool) -> bool:
    if not part.is_text:
        return False
    disposition = part.fields.get(b"content-disposition", (b"",))[0]
    if not disposition.lower().startswith(b"attachment"):
        return True
    if part.media_type not in _READABLE_FILES:
        return False
    return is_first or len(part.content) <= _LARGEST_INLINE_FILE
