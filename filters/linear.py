"""The fast path's fitted model: for each language, one weight a slot, already in bits."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from postlion.filters.features import Features
from postlion.filters.grams import SLOTS, Slots
from postlion.store.models import StoredModel

Variant = Literal["default", "paper"]
LANGUAGES = ("English and others", "Chinese")  # Indexed by Message.is_chinese.


class LanguageModel(NamedTuple):
    weights: NDArray[np.int16]
    unit: float  # Bits for each step of a weight.
    bias: float
    passage_penalty: float  # Taken from a passage's score, for having been picked as the worst.
    rejects_from: float | None  # None until enough of the site's own ham supports rejecting.

    def total(self, slots: Slots) -> float:
        return int(np.add.reduce(self.weights.take(slots))) * self.unit

    def evidence(self, columns: Slots) -> NDArray[np.int32]:
        """The weight of the features that start at each place in a text."""
        sums: NDArray[np.int32] = self.weights.take(columns).sum(axis=0, dtype=np.int32)
        return sums

    def parts(self, features: Features) -> list[float]:
        """The points of the text, the signals and the headers."""
        return [self.total(s) * scale for s, scale in zip(features, features.scales(), strict=True)]


@dataclass(frozen=True)
class LinearModel:
    variant: Variant
    languages: tuple[LanguageModel, ...]

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        weights = stored.arrays["weights"]
        if weights.shape != (len(LANGUAGES), SLOTS):
            raise ValueError(f"the weights have the shape {weights.shape}")
        languages = zip(weights, stored.values["languages"], strict=True)
        return cls(stored.values["variant"], tuple(LanguageModel(w, **v) for w, v in languages))

    def to_stored(self, is_common: NDArray[np.bool_]) -> StoredModel:
        languages = [language._asdict() for language in self.languages]
        weights = np.stack([values.pop("weights") for values in languages])
        arrays = {"weights": weights, "common": np.packbits(is_common)}
        return StoredModel({"variant": self.variant, "languages": languages}, arrays)


def common_slots(stored: StoredModel) -> NDArray[np.bool_]:
    """For each slot, whether it is common in ham."""
    return np.unpackbits(stored.arrays["common"]).astype(bool)
