"""Name the words that weighed most, as a person would recognise them."""

import re

import numpy as np
from numpy.typing import NDArray

from postlion.filters.grams import TextGrams
from postlion.mail.words import WORD, jieba

SHOWN_WORDS = 5
_CANDIDATES = 25
_CONTEXT = 4  # Characters on each side, enough to find the Chinese word around one.
_LONGEST_WORD = 30
_HAS_LETTERS = re.compile(r"[^\W\d]{2}").search


def weightiest_words(
    grams: TextGrams, weights: NDArray[np.int16], span: slice, sign: int
) -> list[str]:
    """Those that lean most towards spam, or with a sign of -1, towards ham."""
    starts = grams.word_starts
    slots = grams.slots[0].take(starts)
    if grams.has_han:  # A Chinese word weighs through its pairs of characters.
        pairs = (grams.is_han[:-1] & grams.is_han[1:]).nonzero()[0]
        starts, slots = np.append(starts, pairs), np.append(slots, grams.slots[1].take(pairs))
    leanings = np.multiply(weights.take(slots), sign, dtype=np.int32)
    if span.stop - span.start < grams.length:
        leanings *= (span.start <= starts) & (starts < span.stop)
    words: dict[str, None] = {}
    for best in leanings.argsort()[: -_CANDIDATES - 1 : -1].tolist():
        if leanings.item(best) <= 0:
            break
        word = _word_at(grams.text, grams.places.item(starts.item(best)))
        if _HAS_LETTERS(word):
            words[word] = None
            if len(words) == SHOWN_WORDS:
                break
    return list(words)


def _word_at(text: str, at: int) -> str:
    match = WORD.match(text, at, at + _LONGEST_WORD)
    if not match or not match[1]:
        return match[0] if match else ""
    start = max(0, at - _CONTEXT)
    around = jieba().tokenize(text[start : at + _CONTEXT])
    return next((word for word, _, end in around if start + end > at), "")
