"""BiLSTM-K-means' network in numpy: from words to a mean-pooled vector and a category."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from postlion.filters.layers import Array, sigmoid
from postlion.mail.characters import HAN
from postlion.mail.words import tokenise
from postlion.store.models import StoredModel

Ids = NDArray[np.intp]

MOST_WORDS = 160
UNKNOWN = 0
_CHARACTERS_READ = 2_000
_AT_ONCE = 128
_LINK = re.compile(r"(?:https?://|www\.)[!-~]+")
_NUMBER = re.compile(r"\d+")
_IS_CHINESE = re.compile(f"[{HAN}]").match


def words_of(normalised: str) -> list[str]:
    """Links and numbers change within a campaign, so each kind reads as one word."""
    text = _NUMBER.sub("0", _LINK.sub(" url ", normalised[:_CHARACTERS_READ]))
    return tokenise(text)[:MOST_WORDS]


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._ids = {word: number for number, word in enumerate(words, UNKNOWN + 1)}

    def spell(self, words: Sequence[str]) -> list[str]:
        """An unknown Chinese word is read by its characters: disguises make many such words."""
        pieces: list[str] = []
        for word in words:
            pieces += [word] if word in self._ids or not _IS_CHINESE(word) else word
        return pieces[:MOST_WORDS]

    def encode(self, words: Sequence[str]) -> Ids:
        return np.array([self._ids.get(piece, UNKNOWN) for piece in self.spell(words)] or [UNKNOWN])


class Batch(NamedTuple):
    ids: Ids  # Texts by steps, padded at the end.
    mirror: Ids  # The steps that read each text backwards, and leave its padding at the end.
    shares: Array  # Each step's share in its text's mean: none for padding.

    @classmethod
    def of(cls, texts: Sequence[Ids]) -> Self:
        lengths = np.array([[len(text)] for text in texts])
        steps = np.arange(lengths.max())
        is_word = steps < lengths
        ids = np.full(is_word.shape, UNKNOWN)
        ids[is_word] = np.concatenate(texts)
        mirror = np.where(is_word, lengths - 1 - steps, steps)
        return cls(ids, mirror, (is_word / lengths).astype(np.float32))


def by_length(texts: Sequence[Ids]) -> Iterator[tuple[Ids, Batch]]:
    """Batches with little padding, each with its texts' places."""
    order = np.argsort([len(text) for text in texts], kind="stable")
    for start in range(0, len(order), _AT_ONCE):
        rows = order[start : start + _AT_ONCE]
        yield rows, Batch.of([texts[row] for row in rows])


class Lstm(NamedTuple):
    """One direction of one layer. The gates are in torch's order: input, forget, cell, output."""

    inward: Array
    recurrent: Array
    bias: Array

    def run(self, inputs: Array) -> Array:
        """Steps by texts by features, in and out."""
        steps, texts, width = inputs.shape
        units = len(self.recurrent)
        sums = (inputs.reshape(-1, width) @ self.inward + self.bias).reshape(steps, texts, -1)
        outputs = np.empty((steps, texts, units), np.float32)
        hidden = cell = np.zeros((texts, units), np.float32)
        for step in range(steps):
            gates = sums[step] + hidden @ self.recurrent
            let_in, keep, _, let_out = sigmoid(gates).reshape(texts, 4, units).swapaxes(0, 1)
            cell = keep * cell + let_in * np.tanh(gates[:, 2 * units : 3 * units])
            outputs[step] = hidden = let_out * np.tanh(cell)
        return outputs


class BiLstm(NamedTuple):
    vocabulary: Vocabulary
    embeddings: Array
    layers: Sequence[tuple[Lstm, Lstm]]  # Forwards and backwards.
    categories: list[str]  # Empty if it was trained on near-duplicates.
    output: Array  # The last layer's features, then a bias, by categories.

    def pooled(self, texts: Sequence[Ids]) -> list[Array]:
        """For each layer, each text's mean over time."""
        means = [np.empty((len(texts), 2 * len(f.recurrent)), np.float32) for f, _ in self.layers]
        for rows, batch in by_length(texts):
            states = self.embeddings[batch.ids.T]
            mirror = batch.mirror.T, np.arange(len(rows))
            for mean, (forwards, backwards) in zip(means, self.layers, strict=True):
                states = np.dstack([forwards.run(states), backwards.run(states[mirror])[mirror]])
                mean[rows] = np.einsum("stf,ts->tf", states, batch.shares)
        return means

    def scores(self, last_layer: Array) -> Array:
        """For each text and category, before the softmax."""
        scores: Array = last_layer @ self.output[:-1] + self.output[-1]
        return scores

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        arrays, values = stored.arrays, stored.values

        def lstm(name: str) -> Lstm:
            return Lstm(*(arrays[f"{name}-{part}"] for part in Lstm._fields))

        if len(arrays["embeddings"]) != len(values["words"]) + 1:
            raise ValueError("its words and their vectors differ in number")
        layers = [(lstm(f"{n}-0"), lstm(f"{n}-1")) for n in range(values["layers"])]
        vocabulary = Vocabulary(values["words"])
        return cls(vocabulary, arrays["embeddings"], layers, values["categories"], arrays["output"])

    def to_stored(self) -> StoredModel:
        arrays = {"embeddings": self.embeddings, "output": self.output}
        for n, layer in enumerate(self.layers):
            for direction, lstm in enumerate(layer):
                arrays |= {f"{n}-{direction}-{part}": a for part, a in lstm._asdict().items()}
        values = {"words": self.vocabulary.words, "categories": self.categories}
        return StoredModel(values | {"layers": len(self.layers)}, arrays)
