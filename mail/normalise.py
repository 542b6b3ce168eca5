"""Turn text into the one plain form that training and scoring share, undoing its disguises."""

import re
import unicodedata
from typing import NamedTuple

from postlion.mail.characters import (
    HAN,
    INVISIBLE,
    KANA,
    Table,
    latin_twin,
    simplified,
    undecorated,
    without_invisible,
)
from postlion.mail.gaps import close_chinese_gaps, close_latin_gaps

_ASCII = bytes(range(128))
# ASCII and the main block of Chinese characters have no plainer form.
_UNUSUAL_RUN = re.compile(r"([^\x00-\x7f\u4e00-\u9fff][^\x00-\x7f\u4e00-\u9fff]*)")
_HAN_RUN = re.compile(f"[{HAN}][{HAN}]*")
_KANA = re.compile(f"[{KANA}]")
# Greek, Cyrillic, Armenian, Cherokee and the rarer Latin letters: where look-alikes come from.
_ALPHABETS = "\u0250-\u02af\u0370-\u058f\u13a0-\u13ff\u2c80-\u2cff"
_FOREIGN_LETTER = re.compile(f"[{_ALPHABETS}]")
_ALPHABETIC_WORD = re.compile(f"[A-Za-z{_ALPHABETS}]+")
_LATIN_LETTER = re.compile("[A-Za-z]")
_FANCY_WORD = re.compile("[\u24b6-\u24e9\U0001d400-\U0001d6a3\U0001f130-\U0001f189]{3,}")
# A soft hyphen is honest, and so are joiners in scripts that need them.
_SPLIT_WORD = re.compile(
    rf"[{INVISIBLE[1:]}](?<=[A-Za-z{HAN}].)[{INVISIBLE}]{{0,5}}+(?=[A-Za-z{HAN}])"
)
_WORD_BEFORE, _WORD_AFTER = re.compile(r"[A-Za-z]+$|.$"), re.compile(r"[A-Za-z]+|.")

_UNDECORATED = Table(undecorated)
_SIMPLIFIED = Table(simplified)
_LATIN_TWINS = Table(latin_twin)
_JAPANESE_KANA_SHARE = 0.25


class Normalised(NamedTuple):
    text: str
    disguised: list[str]  # The words that were in disguise, once for each trick undone.
    han: int  # How many Chinese characters the text holds.


def normalise(text: str) -> Normalised:
    disguised: list[str] = []
    han = ""
    if not text.isascii():
        text = _plain_characters(text, disguised)
        unusual = _beyond_ascii(text)
        han = "".join(_HAN_RUN.findall(unusual))
        if han and len(_KANA.findall(unusual)) > _JAPANESE_KANA_SHARE * len(han):
            han = ""
    text = text.lower()
    if han:
        if han.translate(_SIMPLIFIED) != han:
            text = _HAN_RUN.sub(lambda run: run[0].translate(_SIMPLIFIED), text)
        text = close_chinese_gaps(text, disguised)
    return Normalised(close_latin_gaps(text, disguised), disguised, len(han))


def _beyond_ascii(text: str) -> str:
    """Searching these few characters is much quicker than searching the text."""
    return text.encode().translate(None, _ASCII).decode()


def counts_as_chinese(han: int, characters: int) -> bool:
    """Links, names and list footers often outnumber the Chinese of a Chinese message."""
    return 12 * han > characters


def _plain_characters(text: str, disguised: list[str]) -> str:
    unusual = "".join(_UNUSUAL_RUN.findall(_beyond_ascii(text)))
    disguised += (_plain_run(word).lower() for word in _FANCY_WORD.findall(unusual))
    if len(without_invisible(unusual)) < len(unusual):
        disguised += (_word_around(text, *gap.span()) for gap in _SPLIT_WORD.finditer(text))
        text = without_invisible(text)
    if (plain := _plain_run(unusual)) != unusual:
        pieces = _UNUSUAL_RUN.split(text)
        pieces[1::2] = _plain_run("\0".join(pieces[1::2])).split("\0")
        text = "".join(pieces)
    return _unmask_look_alikes(text, disguised) if _FOREIGN_LETTER.search(plain) else text


def _plain_run(run: str) -> str:
    # NFKC would make 18 characters of U+FDFA. U+0130 would gain a combining mark in lower case.
    plain = unicodedata.normalize("NFKC", run.replace("\ufdfa", " "))
    return plain.replace("İ", "I").translate(_UNDECORATED)


def _word_around(text: str, start: int, end: int) -> str:
    before = _WORD_BEFORE.search(text[max(0, start - 15) : start])
    after = _WORD_AFTER.match(text, end, end + 15)
    return (before[0] + after[0]).lower() if before and after else ""


def _unmask_look_alikes(text: str, disguised: list[str]) -> str:
    """A word is Latin in disguise if all its letters pass for Latin and some really are.

    Where such words outnumber plainly foreign ones, words made wholly of look-alikes count too.
    """
    mixed, wholly, foreign = {}, {}, 0
    for word in set(_ALPHABETIC_WORD.findall(text)):
        if word.isascii():
            continue
        if not (latin := word.translate(_LATIN_TWINS)).isascii():
            foreign += 1
        elif _LATIN_LETTER.search(word):
            mixed[word] = latin
        else:
            wholly[word] = latin
    if not mixed:
        return text
    if foreign < len(mixed):
        disguised += sorted(word.lower() for word in mixed.values() if len(word) > 3)
        mixed |= wholly
    return _ALPHABETIC_WORD.sub(lambda word: mixed.get(word[0], word[0]), text)
