"""Support vector data description with a linear kernel: the smallest sphere, with slack.

The dual problem weighs the points: each weight lies between 0 and 1 / (ν n), they sum to 1, and the
centre is the weighted mean. It is solved by sequential minimal optimisation.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postlion.train.examples import Floats

_TOLERANCE = 1e-5  # Relative, in squared distance.
_MOST_STEPS = 20_000


class Sphere(NamedTuple):
    centre: Floats
    radius: float


def smallest_sphere(points: NDArray[np.floating], outliers: float) -> Sphere:
    """At most the share `outliers`, which is ν, is left outside."""
    mean = points.mean(axis=0, dtype=float)
    centred = points - mean
    lengths = np.vecdot(centred, centred)
    most = min(1 / (outliers * len(points)), 1.0)
    weights = np.zeros(len(points))
    weights[np.argsort(-lengths)] = (1 - most * np.arange(len(points))).clip(0, most)
    centre = weights @ centred
    for _ in range(_MOST_STEPS):
        squared = lengths - 2 * (centred @ centre) + centre @ centre
        # At the optimum, no point that could take weight is further out than one that has some.
        taker = np.where(weights < most, squared, -np.inf).argmax()
        giver = np.where(weights > 0, squared, np.inf).argmin()
        excess = squared[taker] - squared[giver]
        if excess <= _TOLERANCE * squared[taker]:
            break
        step = centred[taker] - centred[giver]
        moved = min(excess / (2 * step @ step), most - weights[taker], weights[giver])
        weights[taker] = min(weights[taker] + moved, most)
        weights[giver] -= moved
        centre += moved * step
    return Sphere(mean + centre, float(np.sqrt(max(squared[taker], 0))))
