"""Keep near-duplicates on one side of every validation split, or spam runs would flatter it."""

import zlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from postlion.filters.grams import TextGrams

# MinHash in bands: texts that share 90% of their runs nearly always meet, and 50% hardly ever.
_BANDS, _ROWS = 12, 8
_SHUFFLES = (
    np.random.default_rng(0).integers(1 << 31, size=(_BANDS * _ROWS, 1), dtype=np.uint32) * 2 + 1
)
_COMPARED = 2_000


def signature(grams: TextGrams) -> bytes:
    least = (grams.runs_of_four[:_COMPARED] * _SHUFFLES).min(axis=1).reshape(_BANDS, _ROWS)
    return np.array([zlib.crc32(band) for band in least], np.uint32).tobytes()


def near_duplicate_groups(signatures: Sequence[bytes]) -> NDArray[np.intp]:
    count = len(signatures)
    bands = np.frombuffer(b"".join(signatures), np.uint32).reshape(count, _BANDS)
    firsts = []
    for band in bands.T:
        _, first, member_of = np.unique(band, return_index=True, return_inverse=True)
        firsts.append(first[member_of])
    edges = (np.tile(np.arange(count), _BANDS), np.concatenate(firsts))
    graph = coo_matrix((np.ones(count * _BANDS, bool), edges), shape=(count, count))
    groups: NDArray[np.intp] = connected_components(graph, directed=False)[1].astype(np.intp)
    return groups


def assign_folds(
    groups: NDArray[np.intp], is_spam: NDArray[np.bool_], folds: int
) -> NDArray[np.intp]:
    """Whole groups go, largest first, to the fold that has the least of their class."""
    sizes = np.zeros((groups.max() + 1, 2), int)
    np.add.at(sizes, (groups, is_spam.astype(int)), 1)
    shuffled = np.random.default_rng(0).permutation(len(sizes))
    held = np.zeros((folds, 2), int)
    fold_of = np.zeros(len(sizes), np.intp)
    for group in shuffled[np.argsort(-sizes.sum(axis=1)[shuffled], kind="stable")]:
        fold_of[group] = fold = held[:, sizes[group].argmax()].argmin()
        held[fold] += sizes[group]
    return fold_of[groups]
