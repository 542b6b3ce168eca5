"""SDA, the light deep path: TF-IDF of selected words under three sigmoid layers."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from postlion.filters.layers import Array, sigmoid
from postlion.mail.words import tokenise
from postlion.store.models import StoredModel

CHARACTERS_READ = 2_000


def words_of(text: str) -> list[str]:
    return tokenise(text[:CHARACTERS_READ])


class Vocabulary:
    def __init__(self, words: Sequence[str], idf: Array) -> None:
        self.words = list(words)
        self.idf = idf
        self._columns = {word: column for column, word in enumerate(words)}

    def tf_idf(self, words: Iterable[str]) -> tuple[NDArray[np.intp], Array]:
        """The known words' columns, and their sublinear TF-IDF scaled to unit length."""
        counts = Counter(map(self._columns.get, words))
        counts.pop(None, 0)
        columns = np.fromiter(counts, np.intp, len(counts))
        values = np.log(np.fromiter(counts.values(), np.float32, len(counts))) + 1
        values *= self.idf.take(columns)
        return columns, values / np.float32(math.sqrt(values @ values) or 1)


class Layer(NamedTuple):
    weights: Array  # Inputs by outputs.
    bias: Array


class Sda(NamedTuple):
    vocabulary: Vocabulary
    layers: Sequence[Layer]  # The hidden ones, then the output.

    def margin(self, text: str) -> float | None:
        """The output before its sigmoid. None if no word is known, as only biases would speak."""
        columns, values = self.vocabulary.tf_idf(words_of(text))
        if not len(columns):
            return None
        first, *others = self.layers
        sums = values @ first.weights.take(columns, axis=0) + first.bias
        for layer in others:
            sums = sigmoid(sums) @ layer.weights + layer.bias
        return float(sums[0])

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        arrays, words = stored.arrays, stored.values["words"]
        layers = [
            Layer(arrays[f"weights{n}"], arrays[f"bias{n}"]) for n in range(stored.values["layers"])
        ]
        shapes = list(pairwise([len(words), *(len(layer.bias) for layer in layers)]))
        if len(arrays["idf"]) != len(words) or [x.weights.shape for x in layers] != shapes:
            raise ValueError("sda's arrays do not fit together")
        return cls(Vocabulary(words, arrays["idf"]), layers)

    def to_stored(self) -> StoredModel:
        arrays = {"idf": self.vocabulary.idf}
        for n, layer in enumerate(self.layers):
            arrays |= {f"weights{n}": layer.weights, f"bias{n}": layer.bias}
        return StoredModel({"words": self.vocabulary.words, "layers": len(self.layers)}, arrays)
