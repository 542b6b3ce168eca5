"""The geometry of the evaluation report's charts, on a canvas of 400 by 240."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from postlion.train.examples import Flags, Floats, Indices

_WIDTH, _HEIGHT = 400, 240
_WIDEST_SCORE, _BINS = 40, 40
_DECADES = 4  # Error rates are drawn from 0.01% to 100%, and no errors at the lowest.


def histogram(scores: Floats, is_spam: Flags, tag: float) -> dict[str, Any]:
    edges = np.linspace(-_WIDEST_SCORE, _WIDEST_SCORE, _BINS + 1)
    clipped = scores.clip(edges[0], edges[-1])
    counts = {
        label: np.histogram(clipped[is_spam == index], edges)[0]
        for index, label in enumerate(("ham", "spam"))
    }
    return bars_by_score(edges, counts, tag)


def bars_by_score(edges: Floats, counts: Mapping[str, Indices], tag: float) -> dict[str, Any]:
    """Counts are on a logarithmic scale, since the few near the threshold matter most."""
    top = math.ceil(math.log10(max(2, *map(max, counts.values()))))

    def x(score: float) -> float:
        return round(float(np.interp(score, edges[[0, -1]], [0, _WIDTH])), 1)

    def y(count: float) -> float:
        return round(_HEIGHT * (top - math.log10(count)) / (top + 0.3), 1)

    return {
        "bars": [
            (label, x(edge), _WIDTH / len(row) - 1, y(count))
            for label, row in counts.items()
            for edge, count in zip(edges, row, strict=False)
            if count
        ],
        "x_ticks": [(x(score), f"{score:g}") for score in edges[:: len(edges) // 7]],
        "y_ticks": [(y(10**power), f"{10**power:,}") for power in range(top + 1)],
        "tag": x(tag),
    }


def trade_off(scores: Floats, is_spam: Flags, tag: float) -> dict[str, Any] | None:
    ham, spam = np.sort(scores[~is_spam]), np.sort(scores[is_spam])
    if not len(ham) or not len(spam):
        return None

    def along(share: float) -> float:
        return 1 + math.log10(max(share, 10**-_DECADES)) / _DECADES

    def point(threshold: float) -> tuple[int, int]:
        tagged = 1 - ham.searchsorted(threshold) / len(ham)
        missed = spam.searchsorted(threshold) / len(spam)
        return round(_WIDTH * along(tagged)), round(_HEIGHT * (1 - along(missed)))

    shares = [10.0**-power for power in range(_DECADES + 1)]
    return {
        "curve": list(dict.fromkeys(map(point, [*np.unique(scores), math.inf]))),
        "x_ticks": [(_WIDTH * along(share), f"{100 * share:g}%") for share in shares],
        "y_ticks": [(_HEIGHT * (1 - along(share)), f"{100 * share:g}%") for share in shares],
        "tag": point(tag),
    }
