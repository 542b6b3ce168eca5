"""The labelled mail as the networks read it: normalised text, fetched only for the rows sampled."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from postlion.mail.message import Message
from postlion.train.examples import Examples, Flags, Indices

_LONGEST = 4_096  # No network reads further.


def opening(message: Message | None) -> str:
    return message.normalised.text[:_LONGEST] if message else ""


def sample(rows: Indices, most: int) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])


class Labelled(NamedTuple):
    texts: list[str]
    is_spam: Flags


class Texts:
    def __init__(self, examples: Examples) -> None:
        self._examples = examples
        self._read: dict[int, str] = {}

    def of(self, rows: Iterable[int]) -> list[str]:
        return [self._text(row) for row in rows]

    def labelled(self, rows: Indices) -> Labelled:
        return Labelled(self.of(rows), self._examples.is_spam[rows])

    def _text(self, row: int) -> str:
        if row not in self._read:
            self._read[row] = opening(self._examples.reread(row))
        return self._read[row]
