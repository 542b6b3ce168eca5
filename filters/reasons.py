"""Name the words that weighed most, as a person would recognise them."""

import re

import numpy as np
from numpy.typing import NDArray

from postlion.filters.grams import TextGrams
from postlion.mail.words import WORD, jieba

SHOWN_WORDS = 5
_CANDIDATES = 14
_CONTEXT = 4  # Characters on each side, enough to find the Chinese word around one.
_LONGEST_WORD = 30
_HAS_LETTERS = re.compile(r"[^\W\d]{2}").search


def weightiest_words(
    text: str, grams: TextGrams, evidence: NDArray[np.integer], within: slice
) -> list[str]:
    """The words with the greatest sum of evidence, given for each place in the slice."""
    starts = grams.word_starts
    if grams.has_han:
        starts = np.sort(np.concatenate([starts, grams.is_han.nonzero()[0]]))
    if within.stop - within.start < grams.length:
        starts = starts[(within.start <= starts) & (starts < within.stop)]
    if not len(starts):
        return []
    sums = np.add.reduceat(evidence, starts - within.start)
    best = sums.argsort()[: -_CANDIDATES - 1 : -1]
    words: dict[str, None] = {}
    for at in grams.places.take(starts.take(best[sums.take(best) > 0])).tolist():
        word = _word_at(text, at - 1)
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
