"""What training and grouping keep of one spam."""

import sys
from collections.abc import Sequence
from datetime import UTC, date
from email.utils import parseaddr, parsedate_to_datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple, Self

from postlion.filters.campaigns.bilstm import words_of
from postlion.filters.grams import TextGrams
from postlion.mail.folders import Role, readable_name, role_of
from postlion.mail.headers import decode_field
from postlion.mail.mailboxes import list_labelled
from postlion.mail.message import Message
from postlion.mail.stored import StoredMessage
from postlion.train.duplicates import signature
from postlion.train.progress import Progress
from postlion.train.reading import open_message

_SHOWN = 100  # Characters of a subject or an address.
_MOST_DOMAINS = 10
_FIRST_SPAM = date(1978, 5, 1)


class Specimen(NamedTuple):
    words: list[str]
    signature: bytes  # Near-duplicates share part of it.
    category: str = ""
    source: str = ""
    subject: str = ""
    sender: str = ""
    domains: tuple[str, ...] = ()
    day: date | None = None

    @classmethod
    def of_text(cls, normalised: str, category: str = "") -> Self:
        words = list(map(sys.intern, words_of(normalised)))
        return cls(words, signature(TextGrams(" ".join(words))), category)

    @classmethod
    def of_mail(cls, stored: StoredMessage, message: Message) -> Self:
        category = _junk_subfolder(stored.folder)
        return cls.of_message(message)._replace(category=category, source=stored.source)

    @classmethod
    def of_message(cls, message: Message) -> Self:
        domains = dict.fromkeys(site.domain for site in message.sites.values() if site.domain)
        return cls.of_text(message.normalised.text)._replace(
            subject=" ".join((message.subject or message.text)[:_SHOWN].split()),
            sender=parseaddr(message.header(b"from")[: 3 * _SHOWN])[1].lower()[:_SHOWN],
            domains=tuple(domains)[:_MOST_DOMAINS],
            day=_day(message),
        )


def read_spam(paths: Sequence[Path], subject_tag: str, progress: Progress) -> list[Specimen]:
    """Under a path that has junk, the junk. Under any other, all the mail that is not trashed."""
    listed: dict[str, StoredMessage] = {}
    for path in paths:
        mail = list_labelled([path])
        role = Role.SPAM if any(stored.role is Role.SPAM for stored in mail) else Role.HAM
        listed |= {stored.source: stored for stored in mail if stored.role is role}
    if not listed:
        return []
    specimens, advance = [], progress("Reading mail", len(listed))
    for stored in listed.values():
        if message := open_message(stored, subject_tag):
            specimens.append(Specimen.of_mail(stored, message))
        advance(1)
    return specimens


@cache
def _junk_subfolder(folder: str) -> str:
    """Of `.Junk.Loans`, `Junk/Loans` or `Junk.sbd/Loans`, it is Loans. Empty for Junk itself."""
    levels: list[str] = []
    for name in map(readable_name, Path(folder).absolute().parts):
        if name == "Maildir":  # What came before was a user's name, which may well be "spam".
            levels.clear()
        elif name not in ("cur", "new"):
            levels += name.split(".") if name.lower().startswith((".", "inbox.")) else [name]
    junk = [at for at, level in enumerate(levels) if role_of(level, Role.HAM) is Role.SPAM]
    return "/".join(levels[junk[-1] + 1 :]).removesuffix(".mbox") if junk else ""


def _day(message: Message) -> date | None:
    """In UTC. The last hop's stamp comes first, since spam lies about its Date."""
    stamps = [field.rpartition(b";")[2] for field in message.fields.get(b"received", [])[:1]]
    for stamp in (*stamps, *message.fields.get(b"date", [])[:1]):
        try:
            moment = parsedate_to_datetime(decode_field(stamp))
            day = (moment.astimezone(UTC) if moment.tzinfo else moment).date()
        except (ValueError, OverflowError):
            continue
        if day >= _FIRST_SPAM:
            return day
    return None
