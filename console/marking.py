"""Find, in the text as it was written, the words that the filters' reasons name."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from postlion.mail.characters import latin_twin
from postlion.mail.normalise import normalise

# History keeps each reason as its sentence, so that is where the words of the time are.
_LISTED = re.compile(r"(?:like (spam|ham)|disguised words): (?!no telling words)([^(;]+)")
_DISGUISE = r"[\W_]{0,3}"


class Piece(NamedTuple):
    text: str
    leaning: str  # "spam", "ham", or empty for a word that decided nothing.


def deciding_words(reasons: Iterable[str]) -> dict[str, str]:
    """Each word in its normalised form, and its leaning."""
    return {
        word: leaning or "spam"
        for reason in reasons
        for leaning, words in _LISTED.findall(reason)
        for word in words.strip().split(", ")
        if word
    }


def marked(text: str, words: Mapping[str, str]) -> list[Piece]:
    """The whole text, cut where a deciding word starts or ends."""
    if not words:
        return [Piece(text, "")]
    longest_first = sorted(words, key=len, reverse=True)
    pattern = "|".join(f"({_pattern(word)})" for word in longest_first)
    pieces, done = [], 0
    for match in re.finditer(pattern, _folded(text)):
        leaning = words[longest_first[(match.lastindex or 1) - 1]]
        pieces += [
            Piece(text[done : match.start()], ""),
            Piece(text[slice(*match.span())], leaning),
        ]
        done = match.end()
    return [piece for piece in (*pieces, Piece(text[done:], "")) if piece.text]


def _pattern(word: str) -> str:
    spaced = _DISGUISE.join(map(re.escape, _folded(word)))
    return f"(?<![a-z]){spaced}(?![a-z])" if word.isascii() else spaced


def _folded(text: str) -> str:
    """One character for each, so that a place in it is the same place in the text."""
    return text.translate({ord(character): _plain(character) for character in set(text)})


@lru_cache(maxsize=1 << 14)
def _plain(character: str) -> str:
    plain = normalise(latin_twin(character)).text
    return plain if len(plain) == 1 else character
