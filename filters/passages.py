"""Find the pitch in a text that is padded with innocent words."""

import numpy as np
from numpy.typing import NDArray

from postlion.filters.features import CLOSING, OPENING
from postlion.filters.grams import TextGrams
from postlion.filters.linear import LanguageModel

LONG_TEXT = 4000  # Characters. Shorter texts are judged whole.
_SHORTEST = 40
_PER_ROOT_LENGTH = 1 / np.sqrt(np.arange(1, OPENING + 1))


def worst_passage(grams: TextGrams, language: LanguageModel) -> slice:
    """The opening or closing stretch whose evidence, for its length, is most like spam."""
    evidence = language.evidence(grams.slots)
    opening_strength, opening = _worst_start(evidence[:OPENING])
    closing_strength, closing = _worst_start(evidence[::-1][:CLOSING])
    if opening_strength >= closing_strength:
        return slice(0, opening)
    return slice(grams.length - closing, grams.length)


def _worst_start(evidence: NDArray[np.int32]) -> tuple[float, int]:
    strengths = evidence.cumsum() * _PER_ROOT_LENGTH[: len(evidence)]
    shortest = min(_SHORTEST, len(evidence))
    length = shortest + int(strengths[shortest - 1 :].argmax())
    return float(strengths[length - 1]), length
