"""The default TSVM-NB's classifier: a linear SVM over features scaled by naive Bayes ratios."""

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from postlion.filters.grams import CONTENT_SLOTS
from postlion.train.examples import Examples, Floats, Indices

Counts = NDArray[np.float32]  # Of ham and of spam that hold each slot.

_SMOOTHING = 0.5
_COST = 4.0
_BAYES_SHARE = 0.04
_LEAST_GAIN = 0.2  # Nats over the whole training set: drops what both classes share alike.
_FIRST_WORKING_SET = 4_000
_MOST_WORKING_SLOTS = 25_000_000  # liblinear and its input need 28 bytes for each.
_ROUNDS = 4
_NEAR_MARGIN = 1.15


class Classifier(NamedTuple):
    weights: NDArray[np.float32]
    bias: float
    support: Indices  # The examples that shaped it, from which a similar fit can start.


def information_gain(counts: Counts, totals: NDArray[np.number]) -> Floats:
    """How much each slot's presence says about the class, in nats over all messages."""
    used = np.flatnonzero(counts.any(axis=0))
    present = counts[:, used].astype(float)
    shares = totals[:, None] / totals.sum()
    gain = np.zeros(counts.shape[1])
    for cell in (present, (totals[:, None] - present).clip(0)):
        gain[used] += xlogy(cell, cell / (shares * cell.sum(axis=0) + 1e-12)).sum(axis=0)
    return gain


def log_count_ratios(examples: Examples, rows: Indices) -> NDArray[np.float32]:
    counts = examples.class_counts(rows)
    mass = counts.sum(axis=1, keepdims=True) + 1
    rates = counts / mass + 2 * _SMOOTHING / mass.sum()
    totals = np.bincount(examples.is_spam[rows], examples.importance[rows], minlength=2)
    ratios: NDArray[np.float32] = np.log(rates[1] / rates[0])
    ratios[information_gain(counts, totals) < _LEAST_GAIN] = 0
    return ratios


def fit_nbsvm(examples: Examples, rows: Indices, start: Indices | None = None) -> Classifier:
    """Only examples near the boundary shape an SVM, so it is solved on those, found in rounds."""
    ratios = log_count_ratios(examples, rows)
    is_spam = examples.is_spam[rows]
    signs = np.where(is_spam, 1, -1)
    chance = np.random.default_rng(0).random(len(rows))
    working = chance * len(rows) < _FIRST_WORKING_SET
    if start is not None and not working.all():
        working = np.isin(rows, start)
    for _ in range(_ROUNDS):
        slots = examples.slot_counts[rows][working].sum()
        is_capped = slots > _MOST_WORKING_SLOTS
        working &= chance * slots < _MOST_WORKING_SLOTS
        working[[is_spam.argmin(), is_spam.argmax()]] = True
        weights, bias = _solve(examples, rows[working], ratios)
        clearance = signs * (examples.margins(rows, weights) + bias)
        overlooked = (clearance < 0.9) & ~working
        is_solved = overlooked.sum() <= 0.02 * working.sum()
        working = clearance < _NEAR_MARGIN
        if is_solved or is_capped:
            break
    # An SVM leans on few features. A little of plain Bayes holds up better as spam changes.
    weights[:CONTENT_SLOTS] += _BAYES_SHARE * ratios[:CONTENT_SLOTS]
    return Classifier(weights, bias, rows[working])


def _solve(
    examples: Examples, rows: Indices, ratios: NDArray[np.float32]
) -> tuple[NDArray[np.float32], float]:
    svm = LinearSVC(C=_COST, dual=True, tol=0.05, max_iter=60, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(examples.matrix(rows, ratios), examples.is_spam[rows], examples.importance[rows])
    return (svm.coef_[0] * ratios).astype(np.float32), float(svm.intercept_[0])
