"""Find the pitch in a text that is padded with innocent words."""

import numpy as np

from postlion.filters.grams import TextGrams
from postlion.filters.linear import LanguageModel

LONG_TEXT = 3000  # Characters. Shorter texts are judged whole.
_SHORTEST, _LONGEST = 40, 4000


def worst_passage(grams: TextGrams, language: LanguageModel) -> slice:
    """The opening or closing stretch whose evidence, for its length, is most like spam."""
    longest = min(_LONGEST, grams.length // 2)
    root_lengths = np.sqrt(np.arange(_SHORTEST, longest + 1))
    opening = language.evidence(grams.slots[:, :longest]).cumsum()[_SHORTEST - 1 :] / root_lengths
    closing = (
        language.evidence(grams.slots[:, -longest:])[::-1].cumsum()[_SHORTEST - 1 :] / root_lengths
    )
    if opening.max() >= closing.max():
        return slice(0, _SHORTEST + int(opening.argmax()))
    return slice(grams.length - _SHORTEST - int(closing.argmax()), grams.length)
