"""What `postlion evaluate` reports, as plain data."""

from typing import Any

import numpy as np
from scipy.stats import beta

from postlion.filters.linear import LANGUAGES
from postlion.filters.settings import Thresholds
from postlion.filters.verdict import Action
from postlion.train.examples import Flags, Floats
from postlion.train.metrics import matthews_correlation, misranked_percent
from postlion.train.scoring import Scored

WORST_OF_EACH_CLASS = 10


def evaluation(scored: Scored, thresholds: Thresholds) -> dict[str, Any]:
    actions, is_spam = np.array(scored.actions), scored.is_spam
    flagged = actions != Action.ACCEPT.value
    groups = {"all": np.ones_like(is_spam)}
    groups |= {name: scored.is_chinese == index for index, name in enumerate(LANGUAGES)}
    classes = {"ham": ~is_spam, "spam": is_spam}
    worst = []
    for label, members in classes.items():
        wrong = np.flatnonzero(members & (flagged != is_spam))
        for row in wrong[np.argsort(scored.scores[wrong] * (1 if label == "spam" else -1))][
            :WORST_OF_EACH_CLASS
        ]:
            worst.append(
                {"label": label, "score": float(scored.scores[row]), "source": scored.sources[row]}
            )
    return {
        "model": scored.model,
        "thresholds": {"tag": thresholds.tag, "reject": thresholds.reject},
        "cross_validated": scored.cross_validated,
        "notes": scored.notes(),
        "confusion": {
            label: {
                action.value: int((members & (actions == action.value)).sum()) for action in Action
            }
            for label, members in classes.items()
        },
        "quality": {
            name: _quality(scored.scores[rows], flagged[rows], is_spam[rows])
            for name, rows in groups.items()
            if rows.any()
        },
        "worst": worst,
    }


def _quality(scores: Floats, flagged: Flags, is_spam: Flags) -> dict[str, Any]:
    has_both = is_spam.any() and not is_spam.all()
    return {
        "ham_tagged": _rate(flagged[~is_spam]),
        "spam_missed": _rate(~flagged[is_spam]),
        "misranked_percent": misranked_percent(scores, is_spam) if has_both else None,
        "mcc": matthews_correlation(flagged, is_spam) if has_both else None,
    }


def _rate(is_error: Flags) -> dict[str, float] | None:
    """With its exact (Clopper-Pearson) 95% interval, in percent."""
    errors, total = int(is_error.sum()), len(is_error)
    if not total:
        return None
    low = beta.ppf(0.025, errors, total - errors + 1) if errors else 0
    high = beta.ppf(0.975, errors + 1, total - errors) if errors < total else 1
    percents = {"percent": errors / total, "low": low, "high": high}
    return {"count": errors, "of": total} | {k: 100 * float(v) for k, v in percents.items()}
