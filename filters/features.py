"""How a message becomes the fast path's input. Training and scoring both come through here.

Changing what any message yields, here or in postlion.mail, means raising FEATURES_VERSION.
"""

import math
import re
from functools import cache
from typing import NamedTuple

from postlion.filters.grams import (
    Slots,
    TextGrams,
    byte_gram_slots,
    distinct,
    header_slots,
    name_slots,
)
from postlion.mail.delivery import SENDERS_HEADERS, SENDERS_MARKS
from postlion.mail.message import Message

FEATURES_VERSION = 1

OPENING, CLOSING = 2500, 1000  # Characters.
_FEWEST_WORDS = 200  # An opening with fewer may be blank space, put there to fill it.
_BLANK_RUN = re.compile(r"\s\s+")
_FIELD_BYTES, _HEADER_BYTES = 400, 150  # Before and after blanks are dropped, so folding is moot.
_BLANKS = b" \t\r\n"
_URL_BYTES, _ALL_URL_BYTES = 60, 400
_CHARSET = re.compile(rb';\s{0,9}charset\s*=\s*"?[\w.:-]*"?', re.I)
_SIGNER = re.compile(rb"\bd=([\w.-]{1,100})")
_MOST_MARKUP = 100
_SIZE_SLOTS = 3  # One slot among hundreds would be too faint to learn from.


class Features(NamedTuple):
    """Each group is scaled by itself, so that a long text does not drown its headers."""

    text: Slots
    signals: Slots
    headers: Slots

    def scales(self) -> tuple[float, float, float]:
        return (
            1 / math.sqrt(len(self.text) + 1),
            0.4 / math.sqrt(len(self.signals) + 10),
            1 / math.sqrt(len(self.headers) + 30),
        )


def features_of(message: Message) -> tuple[TextGrams, Features]:
    return message.derived(_compute)


def _compute(message: Message) -> tuple[TextGrams, Features]:
    grams = _read_text(message)
    return grams, _encode(message, grams)


def _read_text(message: Message) -> TextGrams:
    """A long text is read at its ends: that is where a reader looks, and where a pitch stands."""
    text = message.normalised.text
    if len(text) > OPENING + CLOSING:
        text = _BLANK_RUN.sub(" ", text) if len(text[:OPENING].split()) < _FEWEST_WORDS else text
        text = text[:OPENING] + text[OPENING:].rstrip()[-CLOSING:]
    return TextGrams(text)


def _encode(message: Message, grams: TextGrams) -> Features:
    urls = " ".join(dict.fromkeys(url[:_URL_BYTES] for url in message.sites))
    names = name_slots([*signals(message), *_markup(message)])
    return Features(
        text_slots(grams.slots),
        distinct(names, byte_gram_slots(urls[:_ALL_URL_BYTES].lower().encode()))
        if urls
        else distinct(names),
        distinct(header_slots(_senders_headers(message))),
    )


def text_slots(*columns: Slots) -> Slots:
    length = sum([part.shape[1] for part in columns])
    return distinct(*columns, size_slots(int(2 * math.log2(length))))


@cache
def size_slots(half_octaves: int) -> Slots:
    return name_slots(f"size:{half_octaves}:{copy}" for copy in range(_SIZE_SLOTS))


def word_slots(message: Message) -> Slots:
    """The paper's input: one slot for each of the message's words, in order."""
    return name_slots(message.tokens)


def signals(message: Message) -> list[str]:
    """What the content shows apart from its words."""
    found: list[str] = []
    for site in set(message.sites.values()):
        found += site.tricks
        if site.domain:
            found += (f"domain:{site.domain}", f"tld:{site.domain.rpartition('.')[2]}")
    for contact in message.contacts:
        found.append(f"contact:{contact.kind}")
    for name in message.attachments:
        found.append(f"file:{name.rpartition('.')[2].lower()[:10]}")
    if message.content.pictures and len(message.text) < 100:
        found.append("pictures-without-text")
    return sorted(set(found))


def _markup(message: Message) -> list[str]:
    content = message.content
    if not content.markup:
        return []
    counts = [
        f"links:{len(message.sites).bit_length()}",
        f"pictures:{content.pictures.bit_length()}",
    ]
    return counts + sorted(content.markup)[:_MOST_MARKUP]


def _senders_headers(message: Message) -> bytes:
    """Charsets and transfer encodings are left out, since a hop may change them."""
    lines = []
    for name, values in message.fields.items():
        if name in SENDERS_HEADERS:
            value = _CHARSET.sub(b"", values[0]) if name == b"content-type" else values[0]
            lines.append(
                b"%b:%b" % (name, value[:_FIELD_BYTES].translate(None, _BLANKS)[:_HEADER_BYTES])
            )
        elif name in SENDERS_MARKS:
            lines.append(name)
        elif name == b"dkim-signature":
            lines += (b"signer:" + signer for signer in _SIGNER.findall(values[-1])[:1])
    lines += {part.media_type: None for part in message.parts}
    return b" ".join(lines)
