"""A reported message's fingerprint: a sample of its pitch, by which its variants are known.

A variant is a message that contains most of the sample. So links, names and footers are left out
here, once for each report, and the mail that is scored needs no such cleaning.
"""

import re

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
_GREETING = re.compile(
    r"\A\W*(?:(?:dear|hi|hello|hey)\b[^\n,:!]{0,30}[\n,:!]|[尊亲][敬爱]的[^\n,:!]{0,8}[\n,:!])"
)
_FOOTER = re.compile(
    r"^-- ?$|^_{20,}\s+.* mailing list$|^.{0,80}(?:"
    r"to unsubscribe|you (?:are receiving|received) this|yahoo ?! groups sponsor|email is sponsored"
    r"|this (?:e-? ?mail|message|communication)\b.{0,120}(?:confidential|intended (?:only|solely))"
    r"|confidentiality notice|disclaimer ?:|sent from my"
    r")|免责声明|保密声明|本邮件及其?附件|[此本该]邮件.{0,20}(?:保密|机密|系统自动)",
    re.M,
)


def fingerprint(message: Message) -> bytes:
    runs = _runs_of_pitch(message)[:_LONGEST]
    whole, opening = np.unique(runs), np.unique(runs[:_OPENING])
    is_telling = len(opening) >= _SHORTEST
    hashes = np.append(whole[:SAMPLE], opening[:OPENING_SAMPLE]) if is_telling else 0
    subject = " ".join((message.subject or message.text)[:_SUBJECT_BYTES].split()).encode()
    record = (VERSION, hashes, is_telling, passes_mail_on(message), subject[:_SUBJECT_BYTES])
    return np.array(record, FINGERPRINT).tobytes()


def is_current(stored: bytes) -> bool:
    return stored.startswith(VERSION.to_bytes(4, "little"))


def _runs_of_pitch(message: Message) -> Hashes:
    """No run spans a part that varies, since a variant would break it."""
    text = _GREETING.sub("", own_words(message))
    if footer := _FOOTER.search(text):
        text = text[: footer.start()]
    is_chinese = message.is_chinese
    pieces = (_VARYING_IN_CHINESE if is_chinese else _VARYING).split(text[: read_of(message) // 2])
    return np.concatenate([hashed_runs(skeleton(piece, is_chinese)) for piece in pieces])


def read_of(message: Message) -> int:
    """The characters that are searched for a sample: twice those that a sample is taken from."""
    return 600 if message.is_chinese else 2_000
