"""A text's skeleton: its letters alone, with Chinese spelt as it sounds, hashed in runs of eight.

Spaces, symbols, digits and homophones all vanish from it, and with them most disguises.
"""

import re
import string

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from postlion.mail.characters import Table
from postlion.mail.message import Message

Hashes = NDArray[np.uint32]

RUN = 8
_SPREAD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_NOT_LETTERS = bytes(set(range(128)) - set(string.ascii_lowercase.encode()))
_SOUNDS = Table(lambda character: anyascii(character).lower() if character.isalpha() else "")
_NOT_ASCII = re.compile(r"[^\x00-\x7f][^\x00-\x7f]*")
_SEARCHED = 4_000

_ANSWER = re.compile(r"(?:\[[^\]\n]{1,40}\] ?)?(?:(fwd?|转发|转寄)|re|回复|答复|回覆) ?:")
_QUOTED_LINE = re.compile(r"\n[ \t]*>.*")
_QUOTATION = re.compile(
    r"\n(?:.{0,200}(?:wrote|writes|写道) ?:[ \t]*$"
    r"|\W{0,40}(?:original ?message|(?:begin )?forwarded|原始邮件|转发的?邮件|回复的原邮件)"
    r"|(?:from|发件人|寄件者) ?:.*\n+(?:sent|date|to|subject|发送时间|日期|时间|收件人) ?:)",
    re.M,
)


def own_words(message: Message) -> str:
    """The start of the body, less what it quotes. Subjects are too easily varied to count."""
    text = message.normalised.text[:_SEARCHED]
    body = text[text.find("\n") :]
    if _ANSWER.match(text) or b"in-reply-to" in message.fields:
        quotation = _QUOTATION.search(body)
        body = body[: quotation.start()] if quotation else body
    return _QUOTED_LINE.sub("", body) if ">" in body else body


def passes_mail_on(message: Message) -> bool:
    """A forward, or a reply by both its subject and its headers. It may quote without a mark."""
    prefix = _ANSWER.match(message.normalised.text)
    return bool(prefix and (prefix[1] or b"in-reply-to" in message.fields))


def skeleton(text: str, has_chinese: bool) -> bytes:
    if has_chinese:
        text = text.translate(_SOUNDS)
    elif not text.isascii():
        text = _NOT_ASCII.sub(lambda run: run[0].translate(_SOUNDS), text)
    return text.encode().translate(None, _NOT_LETTERS)


def hashed_runs(letters: bytes) -> Hashes:
    runs = np.ndarray((max(len(letters) - RUN + 1, 0),), "<u8", letters, strides=(1,))
    hashes: Hashes = (runs * _SPREAD >> _HALF).astype(np.uint32)
    return hashes
