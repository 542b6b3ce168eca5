"""The categorised text messages in five groups, split so that near-duplicates stay together."""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import vstack
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.model_selection import StratifiedGroupKFold

from postlion.mail.normalise import normalise
from postlion.train.campaigns.specimens import Specimen

NEAR_DUPLICATE = 0.6  # Jaccard similarity of runs of four characters.
GROUPS = {"IL:Escort_service": "escort", "IL:Political_propaganda": "political"}
PREFIXES = {"AD": "adverts", "FR": "fraud", "IL": "gambling and fakes"}


def read_texts(corpora: Path) -> list[Specimen]:
    lines = (corpora / "texts/sms-categories.tsv").read_text().splitlines()
    return [
        Specimen.of_text(normalise(text).text, GROUPS.get(label) or PREFIXES[label[:2]])
        for label, text in (line.split("\t", 1) for line in lines)
    ]


def similar_pairs(texts: list[str], least: float, run: int = 4):
    """A sparse matrix of Jaccard similarities: exact, and owing nothing to postlion's hashes."""
    runs = CountVectorizer(analyzer="char", ngram_range=(run, run), binary=True, dtype=np.int32)
    matrix = runs.fit_transform(texts)
    sizes, transposed, blocks = matrix.getnnz(axis=1), matrix.T.tocsr(), []
    for start in range(0, len(texts), 500):
        shared = (matrix[start : start + 500] @ transposed).tocoo()
        jaccard = shared.data / (sizes[shared.row + start] + sizes[shared.col] - shared.data)
        shared.data = jaccard * (jaccard >= least)
        shared.eliminate_zeros()
        blocks.append(shared.tocsr())
    return vstack(blocks).tocoo()


def families(specimens: list[Specimen]) -> np.ndarray:
    pairs = similar_pairs(["".join(s.words) for s in specimens], NEAR_DUPLICATE)
    return connected_components(pairs, directed=False)[1]


def split(specimens: list[Specimen], validation: bool) -> tuple[list[Specimen], list[Specimen]]:
    """Of four folds, the first is the test side. Settings are chosen on the second."""
    folds = StratifiedGroupKFold(4, shuffle=True, random_state=0).split(
        specimens, [s.category for s in specimens], families(specimens)
    )
    parts = [[specimens[row] for row in rows] for _, rows in folds][validation:]
    return [specimen for part in parts[1:] for specimen in part], parts[0]


def scores(truth, clusters) -> tuple[str, str]:
    """Accuracy under the best one-to-one matching of clusters to categories, and NMI."""
    table = contingency_matrix(truth, clusters)
    accuracy = table[linear_sum_assignment(table, maximize=True)].sum() / table.sum()
    return f"{accuracy:.1%}", f"{normalized_mutual_info_score(truth, clusters):.3f}"
