"""What the network is taught: categories where a site has them, else its spam's near-duplicates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from postlion import PostlionError
from postlion.filters.campaigns.bilstm import Ids
from postlion.filters.layers import Array
from postlion.train.campaigns.specimens import Specimen
from postlion.train.duplicates import near_duplicate_groups

UNLABELLED = -1  # Only Word2Vec reads such a text.
_MOST_CATEGORIES = 200
_SMALLEST_RUN, _MOST_RUNS = 3, 500
_HELD_OUT = 8  # One in so many of each class.


class Lessons(NamedTuple):
    words: list[list[str]]
    labels: Ids
    families: Ids  # A family stays on one side of the validation split.
    categories: list[str]  # By label. Empty where the labels are runs of near-duplicates.

    def split(self) -> tuple[Ids, Ids]:
        """The training and validation rows. A class with few families trains on them all."""
        is_held = np.zeros(len(self.labels), bool)
        for label in range(self.labels.max() + 1):
            is_member = self.labels == label
            families = np.random.default_rng(0).permutation(np.unique(self.families[is_member]))
            is_held |= np.isin(self.families, families[: len(families) // _HELD_OUT])
        is_labelled = self.labels != UNLABELLED
        return np.flatnonzero(is_labelled & ~is_held), np.flatnonzero(is_labelled & is_held)

    def weights(self, rows: Ids) -> Array:
        """Large families and large classes are damped, or the rest would hardly be met."""
        labels, families = self.labels[rows], self.families[rows]
        weights = np.bincount(families)[families] ** -0.5
        damped: Array = weights * np.bincount(labels, weights)[labels] ** -0.5
        return damped


def plan_lessons(specimens: Sequence[Specimen]) -> Lessons:
    specimens = [specimen for specimen in specimens if specimen.words]
    if not specimens:
        raise PostlionError("there is no text to learn from")
    words = [specimen.words for specimen in specimens]
    families = near_duplicate_groups([specimen.signature for specimen in specimens])
    categories = sorted({specimen.category for specimen in specimens} - {""})
    if len(categories) > _MOST_CATEGORIES:
        raise PostlionError(
            f"there are {len(categories):,} categories, and at most {_MOST_CATEGORIES} can be "
            "learnt; is the category in the first column, and the text in the second?"
        )
    if len(categories) < 2:
        # Validation then asks whether a run's other members are recognised.
        return Lessons(words, _runs_as_labels(families), np.arange(len(words)), [])
    numbers = {category: number for number, category in enumerate(categories)}
    labels = np.array([numbers.get(specimen.category, UNLABELLED) for specimen in specimens])
    return Lessons(words, labels, families, categories)


def _runs_as_labels(families: Ids) -> Ids:
    sizes = np.bincount(families)
    largest = np.argsort(-sizes, kind="stable")[:_MOST_RUNS]
    runs = largest[sizes[largest] >= _SMALLEST_RUN]
    if len(runs) < 2:
        raise PostlionError(
            f"this spam has neither two categories nor two runs of {_SMALLEST_RUN} near-duplicates "
            "to learn from; `postlion campaigns group` also works without training"
        )
    labels = np.full(len(sizes), UNLABELLED)
    labels[runs] = np.arange(len(runs))
    return labels[families]
