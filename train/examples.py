"""Labelled mail, reduced to what the fast path learns from."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from postlion.filters.features import Features, features_of, word_slots
from postlion.filters.grams import SLOTS, Slots, distinct
from postlion.filters.linear import Variant
from postlion.mail.message import Message
from postlion.train.duplicates import signature

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_BATCH = 500


def text_digest(message: Message) -> int:
    return int.from_bytes(hashlib.blake2b(message.normalised.text.encode(), digest_size=8).digest())


@dataclass(slots=True)
class Example:
    slots: Slots  # The groups of Features, end to end.
    sizes: tuple[int, ...]
    is_chinese: bool
    length: int
    text_digest: int
    signature: bytes

    @classmethod
    def of(cls, message: Message, variant: Variant = "default") -> Self:
        text = message.normalised.text
        grams, features = features_of(message)
        if variant == "paper":
            nothing = features.text[:0]
            features = Features(distinct(word_slots(message)), nothing, nothing)
        return cls(
            np.concatenate(features),
            tuple(map(len, features)),
            message.is_chinese,
            len(text),
            text_digest(message),
            signature(grams),
        )

    @property
    def features(self) -> Features:
        text, signals, _ = self.sizes
        return Features(
            self.slots[:text], self.slots[text : text + signals], self.slots[text + signals :]
        )


class Examples:
    """Kept as one array a message, since a single matrix would need three times the memory."""

    def __init__(
        self,
        examples: Sequence[Example],
        is_spam: Sequence[bool],
        reread: Callable[[int], Message | None],
        variant: Variant = "default",
        importance: Sequence[float] | None = None,
    ) -> None:
        self.variant = variant
        self.all = examples
        self.reread = reread  # None if the message has since gone.
        self.is_spam: Flags = np.array(is_spam, bool)
        self.is_chinese: Flags = np.array([example.is_chinese for example in examples], bool)
        self.importance: Floats = np.array(importance or [1.0] * len(examples))
        self._sizes = np.array([example.sizes for example in examples], int).reshape(-1, 3)
        self._scales = np.array([example.features.scales() for example in examples], np.float32)
        if variant == "paper":
            self._scales[:] = 1
        self.slot_counts = self._sizes.sum(axis=1)

    def __len__(self) -> int:
        return len(self.all)

    def matrix(
        self, rows: Indices, column_scales: NDArray[np.floating] | None = None
    ) -> csr_matrix:
        slots = np.concatenate([self.all[row].slots for row in rows]).view(np.int32)
        values = np.repeat(self._scales[rows].ravel(), self._sizes[rows].ravel())
        starts = np.append(0, self.slot_counts[rows].cumsum()).astype(np.int32)
        matrix = csr_matrix((values, slots, starts), shape=(len(rows), SLOTS))
        if column_scales is not None:
            matrix.data *= column_scales.take(slots)
            matrix.eliminate_zeros()
        return matrix

    def margins(self, rows: Indices, weights: NDArray[np.floating]) -> Floats:
        weights = weights.astype(np.float32)
        return np.concatenate(
            [np.zeros(0), *(self.matrix(batch) @ weights for batch in _batches(rows))]
        )

    def class_counts(self, rows: Indices) -> NDArray[np.float32]:
        """For ham and then spam, the total importance of the messages that hold each slot."""
        counts = np.zeros((2, SLOTS), np.float32)
        for is_spam in (0, 1):
            for batch in _batches(rows[self.is_spam[rows] == is_spam]):
                matrix = self.matrix(batch)
                matrix.data[:] = 1
                counts[is_spam] += self.importance[batch].astype(np.float32) @ matrix
        return counts


def _batches(rows: Indices) -> list[Indices]:
    return [rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH)]
