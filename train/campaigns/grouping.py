"""Sort spam into campaigns with K-means. A family of near-duplicates is one point, never split."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances, silhouette_score

from postlion import PostlionError
from postlion.filters.campaigns.bilstm import BiLstm, Ids
from postlion.filters.layers import Array
from postlion.train.campaigns.specimens import Specimen
from postlion.train.campaigns.vectors import Placed, Terms, place
from postlion.train.duplicates import near_duplicate_groups

_COUNTS_TRIED = (*range(2, 17), 18, 20, 23, 26, 30, 35, 40, 50, 60, 80)
_SAMPLED = 2_500
_NEARLY_BEST = 0.97
_STARTS, _STARTS_IN_A_LARGE_JOB, _LARGE_JOB = 10, 2, 200_000  # Points times clusters.


class Grouping(NamedTuple):
    specimens: Sequence[Specimen]
    families: Ids  # For each specimen. The rest has one row for each family.
    campaigns: Ids  # From 0, the largest first.
    terms: Terms
    placed: Placed

    @property
    def campaign_of_each(self) -> Ids:
        return self.campaigns[self.families]

    @property
    def category_of_each(self) -> list[str | None]:
        return [self.placed.categories[family] for family in self.families]


def group(specimens: Sequence[Specimen], network: BiLstm | None, count: int | None) -> Grouping:
    """Without a count, it is chosen from the data."""
    if not specimens:
        raise PostlionError("there is no spam to group")
    families = near_duplicate_groups([specimen.signature for specimen in specimens])
    _, firsts, sizes = np.unique(families, return_index=True, return_counts=True)
    if count and count > len(sizes):
        raise PostlionError(
            f"-k {count} is too many: near-duplicates stay together, which leaves "
            f"{len(sizes):,} to group"
        )
    texts = [specimens[row].words for row in firsts]
    importance = np.sqrt(sizes, dtype=np.float32)
    terms = Terms.of(texts)
    placed = place(texts, terms.topics(importance), network)
    count = count or _choose_count(placed, families)
    starts = _STARTS if count * len(sizes) < _LARGE_JOB else _STARTS_IN_A_LARGE_JOB
    clusters = _k_means(placed.points, importance, count, starts)
    rank = np.argsort(-np.bincount(clusters, sizes), kind="stable").argsort()
    return Grouping(specimens, families, rank[clusters], terms, placed)


def _choose_count(placed: Placed, families: Ids) -> int:
    """The fewest clusters whose silhouette is nearly the best, on a sample of the messages.

    The silhouette is of the wording alone. Otherwise the categories would always win.
    """
    sample = np.random.default_rng(0).permutation(families)[:_SAMPLED]
    chosen, member_of, sizes = np.unique(sample, return_inverse=True, return_counts=True)
    points, distances = placed.points[chosen], pairwise_distances(placed.wording[sample])
    fewest = len({placed.categories[family] for family in chosen})
    silhouettes = {}
    for count in _COUNTS_TRIED:
        if fewest <= count <= min(len(chosen), len(sample) - 1):
            clusters = _k_means(points, np.sqrt(sizes), count, _STARTS_IN_A_LARGE_JOB)[member_of]
            if len(set(clusters)) > 1:
                silhouettes[count] = silhouette_score(distances, clusters, metric="precomputed")
    if not silhouettes:
        return len(chosen) if len(chosen) <= _COUNTS_TRIED[0] else fewest
    best = max(silhouettes.values())
    return next(k for k, value in silhouettes.items() if value >= min(_NEARLY_BEST * best, best))


def _k_means(points: Array, weights: Array, count: int, starts: int) -> Ids:
    # Texts can differ and still be one point, which only leaves fewer clusters than were asked for.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        k_means = KMeans(count, n_init=starts, random_state=0)
        clusters: Ids = k_means.fit_predict(points, sample_weight=weights)
    return clusters
