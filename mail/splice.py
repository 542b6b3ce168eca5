"""Change a message's headers in place, leaving every other byte as it came.

Parsing and serialising would not round-trip, and would break DKIM signatures.
Lines end in CRLF here: repair bare line ends first, or a forged header could hide behind one.
"""

import base64
import re
from collections.abc import Callable, Iterable

VERDICT_PREFIX = b"x-spam-"
RESULTS_NAME = b"authentication-results"
MAX_LINE_BYTES = 998  # RFC 5322 §2.1.1

_VALUE = rb"[^\r]*+(?:\r\n[ \t][^\r]*+)*+"
_VERDICT_FIELD = re.compile(rb"\r\n" + VERDICT_PREFIX + _VALUE, re.IGNORECASE)
_RESULTS_FIELD = re.compile(rb"\r\n%b[ \t]*:(%b)" % (RESULTS_NAME, _VALUE), re.IGNORECASE)
_SUBJECT_FIELD = re.compile(rb"\r\nsubject[ \t]*:(" + _VALUE + rb")", re.IGNORECASE)


def replace_verdict(
    raw: bytes,
    headers: Iterable[tuple[bytes, bytes]],
    subject_tag: str = "",
    is_forged: Callable[[bytes], bool] | None = None,
) -> tuple[bytes, memoryview]:
    """Put these headers on top, drop earlier X-Spam-* ones, and tag the subject if asked.

    `is_forged` is shown each Authentication-Results value, and picks those to drop.
    Return the new head and the rest apart, so that a large body is not copied.
    """
    end = _head_length(raw)
    head = _VERDICT_FIELD.sub(b"", b"\r\n" + raw[:end])
    if is_forged:
        head = _RESULTS_FIELD.sub(lambda field: b"" if is_forged(field[1]) else field[0], head)
    added = b"".join(b"%b: %b\r\n" % header for header in headers)
    if subject_tag:
        if subject := _SUBJECT_FIELD.search(head):
            tagged = tag_subject(subject[1], subject_tag)
            head = head[: subject.start(1)] + tagged + head[subject.end(1) :]
        else:
            added += b"Subject:%b\r\n" % tag_subject(b"", subject_tag)
    if raw.startswith((b" ", b"\t")):
        added += b"\r\n"  # Otherwise the first line would continue our last header.
    return added + head[2:], memoryview(raw)[end:]


def tag_subject(value: bytes, tag: str) -> bytes:
    """Return a Subject's value, which is all that follows the colon, with the tag in front."""
    subject = value.lstrip()
    if tag.isascii():
        mark = tag.encode()
    else:
        # Readers drop the space between two encoded words (RFC 2047 §6.2), so it goes inside.
        mark = _encoded_words(tag + " " if subject.startswith(b"=?") else tag)
    if subject.startswith(mark):
        return value
    if not subject:
        return b" " + mark
    first_line = b"Subject: %b %b" % (mark, subject.partition(b"\r")[0])
    return b" " + mark + (b"\r\n " if len(first_line) > MAX_LINE_BYTES else b" ") + subject


def _head_length(raw: bytes) -> int:
    if raw.startswith(b"\r\n"):
        return 0
    blank_line = raw.find(b"\r\n\r\n")
    return len(raw) if blank_line < 0 else blank_line + 2


def _encoded_words(text: str) -> bytes:
    step = 11  # Characters of four bytes each that fit RFC 2047's 75 bytes a word.
    pieces = (text[start : start + step].encode() for start in range(0, len(text), step))
    return b" ".join(b"=?utf-8?b?%b?=" % base64.b64encode(piece) for piece in pieces)
