"""The figures by which a filter is judged."""

from typing import Any

import numpy as np

from postlion.train.examples import Flags, Floats


def misranked_percent(scores: Floats, is_spam: Flags) -> float:
    """1−ROCA: the share of ham and spam pairs in the wrong order, ties counting half."""
    ham, spam = np.sort(scores[~is_spam]), scores[is_spam]
    below = (np.searchsorted(ham, spam, "left") + np.searchsorted(ham, spam, "right")) / 2
    return float(100 * (1 - below.mean() / len(ham)))


def matthews_correlation(flagged: Flags, is_spam: Flags) -> float:
    if flagged.all() or not flagged.any():
        return 0.0
    return float(np.corrcoef(flagged, is_spam)[0, 1])


def summarise(scores: Floats, is_spam: Flags, threshold: float) -> dict[str, Any]:
    flagged = scores >= threshold
    has_both = bool(is_spam.any() and not is_spam.all())
    return {
        "ham": int((~is_spam).sum()),
        "spam": int(is_spam.sum()),
        "ham_tagged": int((flagged & ~is_spam).sum()),
        "spam_caught": int((flagged & is_spam).sum()),
        "misranked_percent": misranked_percent(scores, is_spam) if has_both else None,
    }
