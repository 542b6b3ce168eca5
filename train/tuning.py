"""Turn a budget of wrongly tagged ham into thresholds."""

import math

import numpy as np
from scipy.stats import binom

from postlion import PostlionError
from postlion.filters.settings import Thresholds
from postlion.train.examples import Floats

CONFIDENCE = 0.8  # That new mail keeps within the budget. Spending all of it would give a half.
LOWEST_TAG = 1.0  # Whatever the budget, mail that is hardly likelier spam than ham stays untagged.


def propose(ham_scores: Floats, budget: float, present: Thresholds) -> Thresholds:
    ham = np.sort(ham_scores)[::-1]
    affordable = binom.cdf(np.arange(len(ham)), len(ham), budget) <= 1 - CONFIDENCE
    if not affordable.any():
        needed = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - budget))
        raise PostlionError(
            f"too little ham to support a budget of {100 * budget:g}%: it takes at least "
            f"{needed:,} messages, and there are {len(ham):,}; add mail or raise the budget"
        )
    tag = max(_just_above(ham[affordable.sum() - 1]), LOWEST_TAG)
    quarantine = None if present.quarantine is None else max(present.quarantine, tag)
    reject = None if present.reject is None else max(present.reject, tag, _just_above(ham[0]))
    return Thresholds(tag=tag, quarantine=quarantine, reject=reject)


def _just_above(score: float) -> float:
    return (math.floor(round(score * 10, 6)) + 1) / 10
