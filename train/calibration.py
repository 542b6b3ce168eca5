"""Turn margins into log-odds in bits, for ham and spam taken as equally common."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from postlion.train.examples import Flags, Floats

_LN2 = np.log(2)
_WRONG_LABELS = 0.002  # No folder is perfect, and a few misfiled messages must not flatten scores.
_MOST_CLASS_WEIGHT = 5.0  # A handful of one class must not speak for thousands.


def balanced(is_spam: Flags, importance: Floats) -> Floats:
    totals = np.bincount(is_spam, importance, minlength=2)
    class_weights = (totals.sum() / 2 / totals.clip(1e-9)).clip(max=_MOST_CLASS_WEIGHT)
    weights: Floats = importance * class_weights[is_spam.astype(int)]
    return weights


def fit_log_odds(
    inputs: Floats, is_spam: Flags, weights: Floats, prior: Floats, leeway: Floats
) -> Floats:
    """Logistic regression: a gain of 0 or more for each column of inputs, then a bias.

    With little mail the result stays near the prior, each value within about its leeway.
    """
    columns = np.column_stack([inputs, np.ones(len(inputs))])
    signed = columns * np.where(is_spam, _LN2, -_LN2)[:, None]

    def loss(steps: Floats) -> tuple[float, Floats]:
        right = expit(signed @ (prior + steps * leeway))
        likelihood = _WRONG_LABELS + (1 - 2 * _WRONG_LABELS) * right
        slope = weights * (1 - 2 * _WRONG_LABELS) * right * (1 - right) / likelihood
        return steps @ steps / 2 - weights @ np.log(likelihood), steps - slope @ signed * leeway

    bounds = [*((least, None) for least in -prior[:-1] / leeway[:-1]), (None, None)]
    best = minimize(loss, np.zeros(len(prior)), jac=True, bounds=bounds, method="L-BFGS-B")
    fitted: Floats = prior + best.x * leeway
    return fitted
