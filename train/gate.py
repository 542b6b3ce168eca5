"""Keep a clearly worse model from replacing the active one.

The two are compared on the new mail, and on a sample that the active version kept with the labels
it had then: a mailbox whose labels have been spoiled could not show that by itself. A model's own
training mail gets the score that it had when it was held out.
"""

import math
from typing import NamedTuple

import numpy as np

from postlion.store.models import StoredModel, Version
from postlion.train import seen
from postlion.train.examples import Example, Examples, Flags
from postlion.train.metrics import misranked_percent

NAME = "yardstick"
_SAMPLE_OF_EACH_CLASS = 300
_CLEAR_SIGMAS, _CLEAR_SHARE = 3.0, 0.01
_HARDLY_BETTER_THAN_CHANCE = 25.0  # 1−ROCA in %.


class Comparison(NamedTuple):
    messages: int
    old_mistakes: int
    new_mistakes: int
    sigmas: float  # Positive when the new model is worse; a sign test on their disagreements.
    new_misranked: float

    @property
    def is_clear(self) -> bool:
        gap = abs(self.new_mistakes - self.old_mistakes)
        return abs(self.sigmas) >= _CLEAR_SIGMAS and gap >= _CLEAR_SHARE * self.messages

    def describe(self, mail: str) -> str:
        return (
            f"on {self.messages:,} {mail} it makes {self.new_mistakes:,} mistakes, "
            f"and the active model {self.old_mistakes:,}"
        )


def yardstick(examples: Examples) -> StoredModel:
    """Features only: no text is kept."""
    shuffled = np.random.default_rng(0).permutation(len(examples))
    rows = np.concatenate(
        [shuffled[examples.is_spam[shuffled] == c][:_SAMPLE_OF_EACH_CLASS] for c in (0, 1)]
    )
    chosen = [examples.all[row] for row in rows]
    arrays = {
        "slots": np.concatenate([example.slots for example in chosen]),
        "sizes": np.array([example.sizes for example in chosen]),
        "digests": np.array([example.text_digest for example in chosen], np.uint64),
        "is_chinese": examples.is_chinese[rows],
        "is_spam": examples.is_spam[rows],
    }
    return StoredModel({"variant": examples.variant}, arrays)


def objection(active: Version, new: Version, examples: Examples, tag: float) -> str | None:
    """Why the new version should not become active, if it should not."""
    kept = active.models[NAME]
    if kept.values["variant"] != examples.variant:
        return None  # The operator asked for another method, and the features differ.
    digests = [example.text_digest for example in examples.all]
    fresh = _compare(active, new, examples, np.isnan(seen.held_out_scores(active, digests)), tag)
    if fresh.is_clear and fresh.sigmas > 0:
        return fresh.describe("new messages")
    sample = _examples_of(kept)
    earlier = _compare(active, new, sample, np.ones(len(sample), bool), tag)
    mail_has_changed = fresh.is_clear and earlier.new_misranked < _HARDLY_BETTER_THAN_CHANCE
    if earlier.is_clear and earlier.sigmas > 0 and not mail_has_changed:
        return earlier.describe("messages from the last training")
    return None


def _examples_of(kept: StoredModel) -> Examples:
    arrays = kept.arrays
    each = np.split(arrays["slots"], arrays["sizes"].sum(axis=1).cumsum()[:-1])
    facts = (arrays[name].tolist() for name in ("sizes", "is_chinese", "digests"))
    examples = [
        Example(slots, tuple(sizes), is_chinese, 0, digest, b"")
        for slots, sizes, is_chinese, digest in zip(each, *facts, strict=True)
    ]
    return Examples(examples, arrays["is_spam"].tolist(), lambda _: None, kept.values["variant"])


def _compare(old: Version, new: Version, examples: Examples, rows: Flags, tag: float) -> Comparison:
    is_spam = examples.is_spam[rows]
    old_scores, new_scores = (seen.honest_scores(version, examples)[rows] for version in (old, new))
    old_wrong, new_wrong = (old_scores >= tag) != is_spam, (new_scores >= tag) != is_spam
    old_mistakes, new_mistakes = int(old_wrong.sum()), int(new_wrong.sum())
    sigmas = (new_mistakes - old_mistakes) / math.sqrt((old_wrong != new_wrong).sum() or 1)
    misranked = misranked_percent(new_scores, is_spam) if len(set(is_spam)) == 2 else 0.0
    return Comparison(len(is_spam), old_mistakes, new_mistakes, sigmas, misranked)
