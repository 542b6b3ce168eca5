"""The space that K-means works in: what kind of spam a text is, and then how it is worded."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from postlion.filters.campaigns.bilstm import UNKNOWN, BiLstm
from postlion.filters.layers import Array

_TOPICS, _MOST_TERMS = 100, 50_000
_LEAST_KNOWN = 0.6  # Of a text's words. With fewer it is in a language that the network never met.
_ENOUGH_RUNS = 30
# Together these part the categories first, however uneven they are, and wordings after that.
_SHARPENING, _WEIGHT_OF_WORDING = 2, 0.4


class Terms(NamedTuple):
    names: Sequence[str]
    weights: Any  # TF-IDF, as a sparse matrix of texts by terms.

    @classmethod
    def of(cls, texts: Sequence[list[str]]) -> "Terms":
        counter = TfidfVectorizer(
            analyzer=lambda words: words or [""],
            sublinear_tf=True,
            max_features=_MOST_TERMS,
            dtype=np.float32,
        )
        weights = counter.fit_transform(texts)
        return cls(counter.get_feature_names_out(), weights)

    def topics(self, importance: Array) -> Array:
        """Latent semantic analysis, in which important texts count for more."""
        scaled = self.weights.multiply(np.sqrt(importance)[:, None]).tocsr()
        axes = randomized_svd(scaled, min(_TOPICS, *scaled.shape), n_iter=3, random_state=0)[2]
        topics: Array = normalize(self.weights @ axes.T)
        return topics


class Placed(NamedTuple):
    points: Array
    wording: Array  # The part of the points that does not come from categories.
    categories: Sequence[str | None]


def place(texts: Sequence[list[str]], topics: Array, network: BiLstm | None) -> Placed:
    unnamed = [None] * len(texts)
    if network is None:
        return Placed(topics, topics, unnamed)
    ids = [network.vocabulary.encode(words) for words in texts]
    known = [row for row, text in enumerate(ids) if np.mean(text != UNKNOWN) >= _LEAST_KNOWN]
    if not known:
        return Placed(topics, topics, unnamed)
    first_layer, last_layer = network.pooled([ids[row] for row in known])
    meanings = np.zeros((len(texts), first_layer.shape[1]), np.float32)
    meanings[known] = normalize(first_layer)
    if not network.categories:  # Taught only a few runs, it tells little more than the language.
        meanings *= min(network.output.shape[1] / _ENOUGH_RUNS, 1)
    wording = normalize(np.hstack([topics, meanings]))
    if not network.categories:
        return Placed(wording, wording, unnamed)
    names = [*network.categories, None]
    kinds = np.zeros((len(texts), len(names)), np.float32)
    kinds[:, -1] = 1
    kinds[known] = np.pad(likelihoods(network.scores(last_layer)), ((0, 0), (0, 1)))
    points = np.hstack([kinds, _WEIGHT_OF_WORDING * wording])
    return Placed(points, wording, [names[best] for best in kinds.argmax(axis=1)])


def likelihoods(scores: Array) -> Array:
    sharpened: Array = softmax(_SHARPENING * scores, axis=1)
    return sharpened
