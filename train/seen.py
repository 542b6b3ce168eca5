"""Which texts a model learned from, and what each scored when it was held out.

A model's score of its own training mail flatters it. This lets later work use the honest one.
"""

from collections.abc import Sequence

import numpy as np

from postlion.filters.linear import LinearModel
from postlion.filters.tsvm_nb import TsvmNb
from postlion.store.models import StoredModel, Version
from postlion.train.examples import Examples, Floats

NAME = "seen"


def remember(digests: Sequence[int], held_out_scores: Floats, compact: bool = False) -> StoredModel:
    keys = np.array(digests, np.uint64).astype(np.uint32 if compact else np.uint64)
    keys, first = np.unique(keys, return_index=True)
    scores = held_out_scores[first].astype(np.float16 if compact else np.float32)
    return StoredModel({}, {"digests": keys, "scores": scores})


def held_out_scores(version: Version, digests: Sequence[int]) -> Floats:
    """NaN for a text that the version never saw."""
    seen = version.models[NAME].arrays
    keys = np.array(digests, np.uint64).astype(seen["digests"].dtype)
    at = seen["digests"].searchsorted(keys).clip(max=len(seen["digests"]) - 1)
    return np.where(seen["digests"][at] == keys, seen["scores"][at].astype(float), np.nan)


def honest_scores(version: Version, examples: Examples) -> Floats:
    """The version's fast-path scores, with its own training mail as it was when held out."""
    scores = held_out_scores(version, [example.text_digest for example in examples.all])
    model = LinearModel.from_stored(version.models[TsvmNb.name])
    for is_chinese, language in enumerate(model.languages):
        rows = np.flatnonzero(np.isnan(scores) & (examples.is_chinese == is_chinese))
        scores[rows] = examples.margins(rows, language.weights * language.unit) + language.bias
    return scores
