"""Trimming, the T of TSVM-NB: drop an example whose nearest neighbour has the other label."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.metrics import pairwise_distances_chunked
from sklearn.preprocessing import normalize

from postlion.train.examples import Examples, Flags, Floats, Indices
from postlion.train.nbsvm import log_count_ratios

_MOST_NEIGHBOURS = 20_000  # Comparing with a sample keeps the cost linear.
_MOST_SUSPECTS = 0.1  # As a share of all examples.
_CONFIDENTLY_WRONG = -0.25  # An SVM's margin is 1.
_LEAST_RATIO = 1.0  # Weaker features are most of the cost and little of the distance.
_RELATED = 1.37  # The distance between unit vectors at a cosine of 0.06.


def neighbour_sample(rows: Indices) -> Indices:
    return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_NEIGHBOURS])


def nearest_neighbours(
    vectors: csr_matrix, rows: Indices, others: csr_matrix, other_rows: Indices
) -> tuple[Indices, Floats]:
    """For each vector, the row of the Euclidean nearest other one, and its distance."""

    def nearest(distances: Floats, start: int) -> tuple[Indices, Floats]:
        distances[rows[start : start + len(distances), None] == other_rows] = np.inf
        return other_rows[distances.argmin(axis=1)], distances.min(axis=1)

    chunks = pairwise_distances_chunked(vectors, others, reduce_func=nearest, working_memory=64)
    found, distances = zip(*chunks, strict=True)
    return np.concatenate(found), np.concatenate(distances)


def misfiled(examples: Examples, held_out_margins: Floats) -> Flags:
    """Stricter than the paper, to spare rare but correct mail.

    The neighbour must really resemble the example, and a model that never saw the example
    must disagree with its label as well.
    """
    clearance = np.where(examples.is_spam, held_out_margins, -held_out_margins)
    worst = np.argsort(clearance)[: int(_MOST_SUSPECTS * len(examples))]
    suspects = worst[clearance[worst] < _CONFIDENTLY_WRONG]
    trimmed = np.zeros(len(examples), bool)
    if len(suspects):
        # Suspects stay out of the ratios, where they would make their own rare words look telling.
        trusted = np.setdiff1d(np.arange(len(examples)), suspects)
        ratios = log_count_ratios(examples, trusted)
        ratios[np.abs(ratios) < _LEAST_RATIO] = 0
        others = neighbour_sample(np.arange(len(examples)))
        vectors, other_vectors = (normalize(examples.matrix(r, ratios)) for r in (suspects, others))
        has_features = other_vectors.getnnz(axis=1) > 0
        if has_features.any():
            neighbours, distances = nearest_neighbours(
                vectors, suspects, other_vectors[has_features], others[has_features]
            )
            differs = examples.is_spam[neighbours] != examples.is_spam[suspects]
            trimmed[suspects] = differs & (distances < _RELATED) & (vectors.getnnz(axis=1) > 0)
    return trimmed
