"""A reported message's fingerprint: a sample of its pitch, by which its variants are known.

A variant is a message that contains most of the sample. So links, names and footers are left out
here, once for each report, and the mail that is scored needs no such cleaning.
"""

import re
from itertools import accumulate

import numpy as np

from postlion.filters.campaigns.skeleton import (
    Hashes,
    hashed_runs,
    own_words,
    passes_mail_on,
    skeleton,
)
from postlion.filters.features import FEATURES_VERSION
from postlion.mail.message import Message

# Raise the second number on changing what a message yields, here or in skeleton.py.
VERSION = FEATURES_VERSION * 1_000 + 1

SAMPLE, OPENING_SAMPLE = 40, 24
_SUBJECT_BYTES = 60
FINGERPRINT = np.dtype(
    [
        ("version", "<u4"),
        ("hashes", "<u4", SAMPLE + OPENING_SAMPLE),  # The lowest of the pitch, then of its opening.
        ("is_telling", "?"),  # False for a text too short to tell from others.
        ("passes_mail_on", "?"),
        ("subject", f"S{_SUBJECT_BYTES}"),
    ]
)

# In runs of the skeleton, of which an English word gives about five and a Chinese character three.
_SHORTEST, _OPENING, _LONGEST = 48, 140, 600
# Links, addresses and codes. In Chinese text, any Latin word is likelier a name or a contact.
_VARYING = re.compile(r"(?:https?:|www\.)[!-~]*|[a-z0-9._%+=/-]{0,64}[@0-9][!-~]*")
_VARYING_IN_CHINESE = re.compile(r"[a-z0-9][!-~]*")
_BREAK = re.compile(r"\n\W*\n")
_GREETING = re.compile(
    r"\A\W*(?:(?:dear|hi|hello|hey)\b[^\n,:!]{0,30}[\n,:!]|[尊亲][敬爱]的[^\n,:!]{0,8}[\n,:!])"
)
_FOOTER = re.compile(
    r"^-- ?$|^_{20,}\s+.* mailing list$|^.{0,80}(?:"
    r"this (?:e-? ?mail|message|communication)\b.{0,120}(?:confidential|intended (?:only|solely))"
    r"|confidentiality notice|disclaimer ?:|sent from my|groups sponsor|email is sponsored"
    r")|免责声明|保密声明|本邮件及其?附件|[此本该]邮件.{0,20}(?:保密|机密|系统自动)",
    re.M,
)
# Spam also opens with these, so they mark a footer only near the end.
_NOTICE = re.compile(r"^.{0,80}(?:to unsubscribe|you (?:are receiving|received) this)", re.M)
_NOTICE_WITHIN = 800


def fingerprint(message: Message) -> bytes:
    paragraphs = [_runs(text, message.is_chinese) for text in _BREAK.split(_pitch(message))]
    runs = np.concatenate(paragraphs)[:_LONGEST]
    # The opening stops at a paragraph's end if it can, since a footer may come next.
    ends = accumulate(map(len, paragraphs))
    end = min(next((end for end in ends if end >= _SHORTEST), _OPENING), _OPENING)
    whole, opening = np.unique(runs), np.unique(runs[:end])
    is_telling = len(whole) >= _SHORTEST and len(opening) >= OPENING_SAMPLE
    is_telling = is_telling and not message.is_cover_note
    hashes = np.append(whole[:SAMPLE], opening[:OPENING_SAMPLE]) if is_telling else 0
    subject = " ".join((message.subject or message.text)[:_SUBJECT_BYTES].split()).encode()
    record = (VERSION, hashes, is_telling, passes_mail_on(message), subject[:_SUBJECT_BYTES])
    return np.array(record, FINGERPRINT).tobytes()


def is_current(stored: bytes) -> bool:
    return stored.startswith(VERSION.to_bytes(4, "little"))


def _pitch(message: Message) -> str:
    text = _GREETING.sub("", own_words(message))
    footers = (_FOOTER.search(text), _NOTICE.search(text, len(text) - _NOTICE_WITHIN))
    return text[: min([read_of(message) // 2, *(footer.start() for footer in footers if footer)])]


def _runs(text: str, is_chinese: bool) -> Hashes:
    """No run spans a part that varies, since a variant would break it."""
    pieces = (_VARYING_IN_CHINESE if is_chinese else _VARYING).split(text)
    return np.concatenate([hashed_runs(skeleton(piece, is_chinese)) for piece in pieces])


def read_of(message: Message) -> int:
    """The characters that are searched for a sample: twice those that a sample is taken from."""
    return 600 if message.is_chinese else 2_000
