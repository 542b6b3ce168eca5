"""DBN-SVDD, the novelty check (Li, Ying, Guo and Wang, 2018).

A deep belief network maps a message's mix of characters to a point. Outside the sphere that holds
the training mail, the message is novel. Words would not do as input: unknown ones leave an empty
vector, which lies near the centre.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from postlion.filters.grams import to_slots
from postlion.filters.layers import Array, sigmoid
from postlion.filters.verdict import Finding, Mark
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.models import StoredModel

INPUTS = 256
CHARACTERS_READ = 1_000

# ASCII and Chinese characters have slots of their own, so that no other script can pass for them.
# The rest go by blocks of 64 code points, which gathers each alphabet in a slot or two.
_ASCII, _BLOCKS = 128, 32
_HAN = slice(0x3400, 0xA000)
_POINTS = np.arange(0x10000, dtype=np.uint32)
_SLOT = (_ASCII + to_slots(_POINTS // 64) % _BLOCKS).astype(np.uint8)
_SLOT[_HAN] = _ASCII + _BLOCKS + to_slots(_POINTS[_HAN].copy()) % (INPUTS - _ASCII - _BLOCKS)
_SLOT[:_ASCII] = _POINTS[:_ASCII]
_SLOT[: ord(" ")] = ord(" ")
_SLOT[ord("0") : ord("9") + 1] = ord("0")


def character_mix(text: str) -> Array:
    """The square root of each slot's share of a normalised text."""
    points = np.frombuffer(text[:CHARACTERS_READ].encode("utf-32-le"), np.uint32)
    counts = np.bincount(_SLOT.take(points, mode="clip"), minlength=INPUTS).astype(np.float32)
    mix: Array = np.sqrt(counts / np.float32(len(points) or 1))
    return mix


class BeliefNetwork(NamedTuple):
    """A Gaussian-Bernoulli RBM under a Bernoulli one."""

    offset: Array
    scale: Array
    lower_weights: Array
    lower_bias: Array
    visible_bias: Array
    upper_weights: Array
    upper_bias: Array

    def encode(self, inputs: Array) -> tuple[Array, Array]:
        """The top layer, and the lower RBM's reconstruction error, for one row or for many."""
        visible = (inputs - self.offset) * self.scale
        hidden = sigmoid(visible @ self.lower_weights + self.lower_bias)
        missed = hidden @ self.lower_weights.T + self.visible_bias - visible
        code = sigmoid(hidden @ self.upper_weights + self.upper_bias)
        return code, np.sqrt(np.vecdot(missed, missed))


class NoveltyModel(NamedTuple):
    network: BeliefNetwork
    # The paper's sphere is around the code alone, which is an error_scale of 0. Sigmoids squeeze
    # even the strangest input into the unit cube, so the error is one more coordinate here.
    error_scale: float
    centre: Array
    radius: float

    def squared_distance(self, inputs: Array) -> Array:
        code, error = self.network.encode(inputs)
        code -= self.centre[:-1]
        squared: Array = np.vecdot(code, code) + (error * self.error_scale - self.centre[-1]) ** 2
        return squared

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        network = BeliefNetwork(*(stored.arrays[name] for name in BeliefNetwork._fields))
        model = cls(network, centre=stored.arrays["centre"], **stored.values)
        model.squared_distance(character_mix(""))  # Arrays that do not fit fail now.
        return model

    def to_stored(self) -> StoredModel:
        values = {"error_scale": self.error_scale, "radius": self.radius}
        return StoredModel(values, self.network._asdict() | {"centre": self.centre})


class DbnSvdd:
    name = "dbn-svdd"

    def __init__(self, model: NoveltyModel) -> None:
        self.model = model

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        distance = math.sqrt(self.model.squared_distance(character_mix(message.normalised.text)))
        if distance <= self.model.radius:
            return None
        reason = (
            "novel: its mix of characters is unlike the training mail's "
            f"(distance {distance:.1f}, usually under {self.model.radius:.1f})"
        )
        return Finding(self.name, 0.0, reason, tag_only=True, marks=(Mark.NOVEL,))
