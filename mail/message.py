"""A message as its reader sees it. Each view is computed once, when a filter first asks."""

from collections.abc import Callable
from hashlib import blake2b
from typing import Any, TypeVar

from propcache.api import cached_property  # The standard one takes a lock that all messages share.

from postlion.mail.contacts import Contact, find_contacts
from postlion.mail.content import Content, read_content
from postlion.mail.delivery import without_subject_tags
from postlion.mail.headers import Fields, decode_field
from postlion.mail.limits import Budget
from postlion.mail.links import Site, site_of
from postlion.mail.mime import Part, read_message
from postlion.mail.normalise import Normalised, counts_as_chinese, normalise
from postlion.mail.words import tokenise

T = TypeVar("T")

_CONTACTS_WITHIN = 2000  # Characters. Beyond them lie quotations and code.
_TELLING_LENGTH = 10  # Below this, two messages can differ in nothing but their pictures.
_COVER_NOTE_BYTES = 200


class Message:
    def __init__(self, raw: bytes, subject_tag: str = "") -> None:
        self.raw = raw
        self.budget = Budget()
        self._subject_tag = subject_tag
        self._derived: dict[object, Any] = {}

    @cached_property
    def _structure(self) -> tuple[Fields, list[Part]]:
        raw = self.raw if b"\n" in self.raw else self.raw.replace(b"\r", b"\n")
        return read_message(raw, self.budget)

    @property
    def fields(self) -> Fields:
        return self._structure[0]

    @property
    def parts(self) -> list[Part]:
        return self._structure[1]

    def header(self, name: bytes) -> str:
        """The first header of this lower-case name, decoded; empty if there is none."""
        value = self.fields.get(name, (b"",))[0]
        return decode_field(value, b"" if value.isascii() else self.parts[0].charset)

    @cached_property
    def subject(self) -> str:
        return without_subject_tags(self.header(b"subject"), self._subject_tag)

    @cached_property
    def content(self) -> Content:
        return read_content(self.parts, self.budget)

    @property
    def text(self) -> str:
        return self.content.text

    @cached_property
    def sites(self) -> dict[str, Site]:
        """Each web link's address, and where it leads."""
        sites: dict[str, Site] = {}
        for link in self.content.links:
            if (site := site_of(link)) and (site.tricks or link.url not in sites):
                sites[link.url] = site
        return sites

    @property
    def attachments(self) -> list[str]:
        return [part.file_name for part in self.parts if part.file_name]

    @cached_property
    def normalised(self) -> Normalised:
        """The subject on the first line, then the text."""
        return normalise(f"{self.subject}\n{self.text}")

    @property
    def is_chinese(self) -> bool:
        return counts_as_chinese(self.normalised.han, len(self.normalised.text))

    @cached_property
    def identity(self) -> bytes:
        """The same for every copy of a message, whatever delivery has added to each."""
        shown = [self.header(b"from"), self.subject, self.text, *self.sites, *self.attachments]
        if len(self.text) < _TELLING_LENGTH:
            shown.append(self.header(b"message-id"))
        return blake2b("\0".join(shown).encode(), digest_size=16).digest()

    @property
    def is_reply(self) -> bool:
        return b"in-reply-to" in self.fields or "\n>" in self.text

    @property
    def is_cover_note(self) -> bool:
        """A line or two above a file. Whoever reports such mail means the file, not the words."""
        return bool(self.attachments) and len(self.text.encode()) < _COVER_NOTE_BYTES

    def derived(self, compute: Callable[["Message"], T]) -> T:
        """For a view that a later layer defines, and that several filters need."""
        if compute not in self._derived:
            self._derived[compute] = compute(self)
        result: T = self._derived[compute]
        return result

    @cached_property
    def tokens(self) -> list[str]:
        return tokenise(self.normalised.text)

    @cached_property
    def contacts(self) -> list[Contact]:
        """Only Chinese text is searched: these are its ways of giving a contact."""
        return find_contacts(self.normalised.text[:_CONTACTS_WITHIN]) if self.normalised.han else []
