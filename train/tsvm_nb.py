"""Fit the fast path: cross-validate, trim, calibrate beside the starter, fold into one table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from postlion.filters.grams import EMPTY_SLOT, SLOTS
from postlion.filters.linear import LanguageModel, LinearModel
from postlion.filters.passages import LONG_TEXT
from postlion.filters.tsvm_nb import TsvmNb
from postlion.store.models import Version
from postlion.train.calibration import balanced, fit_log_odds
from postlion.train.duplicates import assign_folds, near_duplicate_groups
from postlion.train.examples import Examples, Flags, Floats, Indices
from postlion.train.nbsvm import Classifier, fit_nbsvm
from postlion.train.paper import fit_paper
from postlion.train.seen import honest_scores
from postlion.train.trimming import misfiled

FOLDS = 5
STEPS = 2 * (FOLDS + 1)  # How often `fit_fast_path` reports progress.
HAM_TO_REJECT = 1_000  # With none of these scoring as high, under 0.3% of ham does (95% sure).

_WORTH_TRIMMING = (
    0.006  # In cleaner mail, what looks misfiled is mostly just hard, and teaches most.
)
_BITS_PER_MARGIN = 8.0  # What an SVM's margin is usually worth, before the site's mail says more.
_COMMON_SHARE, _FEWEST_FOR_COMMON = 0.05, 5
_PASSAGE_SAMPLE = 1_000
_PASSAGE_HAM_QUANTILE, _PASSAGE_HAM_SCORE = 0.997, 4.0


@dataclass(frozen=True)
class CrossValidation:
    classifier: Classifier  # Fitted on all the mail that was kept.
    by_fold: list[Classifier]  # Each fitted without its fold.
    margins: Floats  # Each from the classifier that never saw the message.


@dataclass(frozen=True)
class FastPathFit:
    model: LinearModel
    held_out_scores: Floats
    folds: Indices
    trimmed: Flags


def fit_fast_path(
    examples: Examples,
    starter: Version | None,
    advance: Callable[[int], None] = lambda steps: None,
    trim: bool = True,
) -> FastPathFit:
    folds = split(examples)
    trimmed = np.zeros(len(examples), bool)
    validation = cross_validate(examples, folds, ~trimmed, advance)
    suspects = trimmed
    if trim and examples.variant == "default":
        suspects = misfiled(examples, validation.margins)
    if suspects.mean() > _WORTH_TRIMMING:
        trimmed = suspects
        validation = cross_validate(examples, folds, ~trimmed, advance)

    base = None
    starter_scores = np.zeros(len(examples))
    if starter and examples.variant == "default":
        base = LinearModel.from_stored(starter.models[TsvmNb.name])
        starter_scores = honest_scores(starter, examples)

    scores = np.zeros(len(examples))
    blends = []
    for is_chinese in (False, True):
        rows = examples.is_chinese == is_chinese
        inputs = np.column_stack([validation.margins, starter_scores])
        blend = _fit_blend(examples, inputs, rows & ~trimmed, has_starter=base is not None)
        scores[rows] = inputs[rows] @ blend[:2] + blend[2]
        blends.append(blend)

    by_fold = [
        fold_together(examples, classifier, base, blends) for classifier in validation.by_fold
    ]
    model = fold_together(examples, validation.classifier, base, blends)
    is_ham = ~examples.is_spam & ~suspects
    languages = tuple(
        language._replace(
            passage_penalty=passage_penalty(examples, rows, folds, by_fold, language),
            rejects_from=float(scores[rows].max()) if rows.sum() >= HAM_TO_REJECT else None,
        )
        for language, rows in zip(
            model.languages,
            (is_ham & ~examples.is_chinese, is_ham & examples.is_chinese),
            strict=True,
        )
    )
    return FastPathFit(LinearModel(examples.variant, languages), scores, folds, trimmed)


def common_in_ham(examples: Examples, rows: Flags) -> Flags:
    """The slots that so many of these messages hold that sharing one means nothing."""
    is_common = np.zeros(SLOTS, bool)
    for is_chinese in (False, True):
        ham = np.flatnonzero(rows & ~examples.is_spam & (examples.is_chinese == is_chinese))
        least = max(_COMMON_SHARE * len(ham), _FEWEST_FOR_COMMON)
        is_common |= examples.class_counts(ham)[0] >= least
    return is_common


def split(examples: Examples) -> Indices:
    groups = near_duplicate_groups([example.signature for example in examples.all])
    for members in (examples.is_spam, ~examples.is_spam):
        if len(np.unique(groups[members])) < 2:  # One run of copies: it cannot be held out whole.
            groups[members] = len(groups) + np.flatnonzero(members)
    return assign_folds(groups, examples.is_spam, FOLDS)


def cross_validate(
    examples: Examples,
    folds: Indices,
    kept: Flags,
    advance: Callable[[int], None] = lambda steps: None,
) -> CrossValidation:
    fit = fit_paper if examples.variant == "paper" else fit_nbsvm
    whole = fit(examples, np.flatnonzero(kept))
    advance(1)
    by_fold = []
    margins = np.zeros(len(examples))
    for fold in range(FOLDS):
        rows, held_out = np.flatnonzero(kept & (folds != fold)), np.flatnonzero(folds == fold)
        if len(set(examples.is_spam[rows])) == 2:
            classifier = fit(examples, rows, whole.support)
        else:
            classifier = Classifier(np.zeros_like(whole.weights), 0.0, rows)
        margins[held_out] = examples.margins(held_out, classifier.weights) + classifier.bias
        by_fold.append(classifier)
        advance(1)
    return CrossValidation(whole, by_fold, margins)


def _fit_blend(examples: Examples, inputs: Floats, rows: Flags, has_starter: bool) -> Floats:
    """The gains of the site's margin and of the starter's score, and a bias.

    The less the site has of its rarer class in a language, the more the starter decides there.
    """
    is_spam = examples.is_spam[rows]
    rarer = np.bincount(is_spam, minlength=2).min()
    trust = rarer / (rarer + 100)
    if examples.variant == "paper":
        prior, leeway = [0.3, 0, 0], [0.3, 1, 2]
    elif has_starter:
        # Mail of one class alone has a say too, as when all of a site's Chinese is spam.
        surplus = len(is_spam) - 2 * rarer
        heard = max(trust, surplus / (surplus + 20) / 2)
        prior = [_BITS_PER_MARGIN * heard, 1 - trust, 0]
        leeway = [0.1 + 4 * np.sqrt(heard), 0.02 + 0.5 * trust, 0.2 + 2 * trust]
    else:
        prior, leeway = [_BITS_PER_MARGIN / 2, 0, 0], [4, 1, 2]
    weights = balanced(is_spam, examples.importance[rows])
    return fit_log_odds(inputs[rows], is_spam, weights, np.array(prior), np.array(leeway))


def fold_together(
    examples: Examples, classifier: Classifier, base: LinearModel | None, blends: list[Floats]
) -> LinearModel:
    languages = []
    for index, (gain, starter_gain, bias) in enumerate(blends):
        weights, bias = gain * classifier.weights, bias + gain * classifier.bias
        penalty = 0.0
        if base:
            starter = base.languages[index]
            weights = weights + starter_gain * starter.unit * starter.weights
            bias += starter_gain * starter.bias
            penalty = min(starter_gain, 1) * starter.passage_penalty
        languages.append(language_model(weights, bias, penalty))
    return LinearModel(examples.variant, tuple(languages))


def language_model(weights: NDArray[np.floating], bias: float, penalty: float) -> LanguageModel:
    unit = float(np.abs(weights).max()) / np.iinfo(np.int16).max or 1.0
    steps = np.rint(weights / unit).astype(np.int16)
    steps[EMPTY_SLOT] = 0
    return LanguageModel(steps, unit, float(bias), float(penalty), None)


def passage_penalty(
    examples: Examples,
    ham: Flags,
    folds: Indices,
    by_fold: list[LinearModel],
    language: LanguageModel,
) -> float:
    """Large enough that the worst passage of the site's long ham is hardly ever tagged."""
    long_ham = [
        row for row in np.flatnonzero(ham).tolist() if examples.all[row].length >= LONG_TEXT
    ]
    scores = []
    for row in np.random.default_rng(0).permutation(long_ham)[:_PASSAGE_SAMPLE]:
        message = examples.reread(row) if examples.variant == "default" else None
        if message and (passage := TsvmNb(by_fold[folds[row]]).passage(message)):
            scores.append(passage.points + passage.language.passage_penalty)
    needed = np.quantile(scores, _PASSAGE_HAM_QUANTILE) - _PASSAGE_HAM_SCORE if scores else 0
    return float(max(language.passage_penalty, needed))
