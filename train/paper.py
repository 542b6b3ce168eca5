"""TSVM-NB as published (Cao, Wang, Yuan and Zhao, 2017), in the paper's five steps."""

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.naive_bayes import MultinomialNB

from postlion.filters.grams import SLOTS, name_slots
from postlion.train.examples import Examples, Flags, Indices
from postlion.train.nbsvm import Classifier, information_gain
from postlion.train.trimming import nearest_neighbours, neighbour_sample

WORDS = 3_000
_CHINESE_STOP_WORDS = (
    "的 地 得 了 着 过 是 在 和 与 及 或 而 也 都 就 又 还 把 被 给 对 从 向 于 以 为 之 其 这 那 "
    "我 你 他 她 它 我们 你们 他们 一个 这个 那个 但是 因为 所以 如果 吗 呢 吧 啊"
)
STOP_WORDS = ENGLISH_STOP_WORDS | set(_CHINESE_STOP_WORDS.split())


def best_words(examples: Examples, rows: Indices) -> Indices:
    """Steps 1 and 2: the slots of the words with the most information gain, stop words aside."""
    totals = np.bincount(examples.is_spam[rows], minlength=2).astype(float)
    gain = information_gain(examples.class_counts(rows), totals)
    gain[name_slots(STOP_WORDS)] = 0
    return np.argpartition(-gain, WORDS)[:WORDS]


def word_vectors(examples: Examples, rows: Indices, words: Indices) -> csr_matrix:
    return examples.matrix(rows)[:, words]


def untangled(vectors: csr_matrix, is_spam: Flags) -> Flags:
    """Step 4: keep the vectors whose nearest neighbour has the same label."""
    positions = np.arange(len(is_spam))
    others = neighbour_sample(positions)
    neighbours, _ = nearest_neighbours(vectors, positions, vectors[others], others)
    kept: Flags = is_spam[neighbours] == is_spam
    return kept if len(set(is_spam[kept])) == 2 else np.ones_like(kept)


def fit_paper(examples: Examples, rows: Indices, start: Indices | None = None) -> Classifier:
    words = best_words(examples, rows)
    vectors, is_spam = word_vectors(examples, rows, words), examples.is_spam[rows]
    # Step 3 fits naive Bayes once. Trimming uses nothing from that fit, so only step 5's is made.
    kept = untangled(vectors, is_spam)
    bayes = MultinomialNB().fit(vectors[kept], is_spam[kept])
    weights = np.zeros(SLOTS, np.float32)
    weights[words] = bayes.feature_log_prob_[1] - bayes.feature_log_prob_[0]
    weights[np.setdiff1d(words, words[vectors.indices])] = 0
    return Classifier(weights, float(np.diff(bayes.class_log_prior_)[0]), rows[kept])
