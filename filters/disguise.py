"""Disguised words, disguised contacts and hidden text: honest senders have no use for them.

The points are set by judgement, and stay below the default tag threshold even together.
"""

import re
from collections.abc import Sequence

from postlion.filters.verdict import Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

_POINTS_PER_WORD = 1.0
_MOST_FOR_WORDS = 2.0
_CONTACT_POINTS = 1.0
_HIDDEN_POINTS = 1.5
_HIDDEN_WORDS = 25  # More than a menu that shows only on small screens.
_SEARCHED = 5_000
_WORD = re.compile(r"[\u4e00-\u9fff]{2}|[^\W\d_]{3,30}")
# Newsletters put invisible marks into dates, to keep phones from turning them into links.
_DATE_WORD = re.compile(
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}|[a-z]+day|tomorrow|tonight|noon"
)


class Disguise:
    name = "disguise"

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        points, reasons = 0.0, []
        words = [
            w for w in dict.fromkeys(message.normalised.disguised) if not _DATE_WORD.fullmatch(w)
        ]
        if len(words) > 1:
            points += min(_POINTS_PER_WORD * (len(words) - 1), _MOST_FOR_WORDS)
            reasons.append(f"disguised words: {', '.join(word[:30] for word in words[:5])}")
        if contacts := [contact for contact in message.contacts if contact.is_disguised]:
            points += _CONTACT_POINTS
            reasons.append(f"a disguised {contacts[0].kind} contact: {contacts[0].value}")
        if (hidden := _hidden_words(message)) >= _HIDDEN_WORDS:
            points += _HIDDEN_POINTS
            reasons.append(f"hidden text with {hidden} words that the reader never sees")
        return Finding(self.name, points, "; ".join(reasons), tag_only=True) if points else None


def _hidden_words(message: Message) -> int:
    """A responsive layout hides a second copy of its text, so only new words count."""
    if len(message.content.hidden) < 2 * _HIDDEN_WORDS:
        return 0
    words = set(_WORD.findall(message.content.hidden[:_SEARCHED].lower()))
    shown = message.normalised.text[:_SEARCHED]
    return sum(word not in shown for word in words) if len(words) >= _HIDDEN_WORDS else 0
