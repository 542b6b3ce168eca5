"""Fit a deep filter's correction to the content score, and find out whether it is any help."""

import numpy as np

from postlion.filters.deep import Correction
from postlion.train.calibration import fit_log_odds
from postlion.train.examples import Flags, Floats

_LEAST_EVIDENCE = 4.0  # Bits of likelihood. A useless margin gains this one time in a hundred.
_LEAST_OF_EACH_CLASS = 5
_PRIOR = np.array([1.0, 0.0, 0.0])  # The score so far stands.
_LEEWAY = np.array([0.4, 4.0, 2.0])
_WORST_SURPRISE = 9.0  # Bits. Beyond this, the label is likelier wrong than the score.


def fit_correction(
    scores: Floats, margins: Floats, is_spam: Flags, weights: Floats
) -> Correction | None:
    """Neither model may have seen this mail. None unless the margins add to what the scores say."""
    if np.bincount(is_spam, minlength=2).min() < _LEAST_OF_EACH_CLASS or margins.std() == 0:
        return None
    weights = weights / weights.mean()  # Evidence is counted in messages.

    def fit(opinions: Floats) -> tuple[Floats, float]:
        inputs = np.column_stack([scores, opinions])
        gains = fit_log_odds(inputs, is_spam, weights, _PRIOR, _LEEWAY)
        clearance = (inputs @ gains[:2] + gains[2]) * np.where(is_spam, 1, -1)
        return gains, float(weights @ np.logaddexp2(0, -clearance).clip(max=_WORST_SURPRISE))

    mean, spread = float(margins.mean()), float(margins.std())
    gains, surprise = fit((margins - mean) / spread)
    # The rival is recalibrated too, so that the network is credited only with what it knows.
    _, surprise_without = fit(np.zeros(len(margins)))
    if surprise_without - surprise < _LEAST_EVIDENCE:
        return None
    score_gain, margin_gain, bias = gains.tolist()
    return Correction(score_gain, margin_gain / spread, bias - margin_gain * mean / spread)
