"""What the small networks' forward passes share."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

_HALF = np.float32(0.5)


def sigmoid(values: Array) -> Array:
    """By way of tanh, which cannot overflow."""
    result: Array = np.tanh(values * _HALF) * _HALF + _HALF
    return result
