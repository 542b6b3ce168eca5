"""Build the bundled starter model, and print how it does on mail left out of its training.

python starter/build.py CORPORA
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sources import items

from postlion.filters.features import FEATURES_VERSION, size_slots
from postlion.filters.linear import LinearModel
from postlion.filters.settings import Thresholds
from postlion.filters.starter_model import FOLDER
from postlion.store.models import Version, write_version
from postlion.train import seen, tsvm_nb
from postlion.train.calibration import balanced, fit_log_odds
from postlion.train.examples import Example, Examples, text_digest
from postlion.train.metrics import summarise

# The small sets are the ones that look like today's mail.
IMPORTANCE = {
    "bare": 0.1,
    "enron": 0.3,
    "zh-sms": 0.3,
    "zh-personal": 0.3,
    "modern": 12,
    "zh-mail": 4,
    "written-zh": 4,
    "written-en": 1,
}
# Calibrated on those alone, since the large sets are so easy that they would make it reckless.
CALIBRATED_ON = ("modern", "zh-mail", "written-zh", "written-en")
LEAST_PASSAGE_PENALTY = 2.0  # Its long ham cannot stand for every site's.
# Bits taken off in each language. No real Chinese office mail was at hand, so ham gets the doubt.
CAUTION = (0.1, 2.0)
ALL_SIZE_SLOTS = np.concatenate([size_slots(size) for size in range(30)])
TAG = Thresholds().tag


def content_of(message) -> Example:
    """Headers and length tell which corpus a message came from, and little else."""
    example = Example.of(message)
    text, signals, _ = example.features
    text = text[~np.isin(text, ALL_SIZE_SLOTS)]
    return replace(
        example, slots=np.concatenate([text, signals]), sizes=(len(text), len(signals), 0)
    )


def fit_language(chosen, examples, is_chinese):
    """The model for one language, and each message's score when it was held out."""
    sources = np.array([item.source for item in chosen])
    examples = Examples(
        examples,
        [item.is_spam for item in chosen],
        lambda row: chosen[row].message,
        importance=[IMPORTANCE.get(item.source, 1) for item in chosen],
    )
    folds = tsvm_nb.split(examples)
    validation = tsvm_nb.cross_validate(examples, folds, np.ones(len(examples), bool))
    rows = np.isin(sources, CALIBRATED_ON)
    is_spam = examples.is_spam[rows]
    weights = balanced(is_spam, np.ones(len(is_spam)))
    gain, bias = fit_log_odds(
        validation.margins[rows], is_spam, weights, np.array([6.0, 0]), np.array([4.0, 2])
    )
    bias -= CAUTION[is_chinese]
    blends = [np.array([gain, 0, bias])] * 2
    by_fold = [tsvm_nb.fold_together(examples, c, None, blends) for c in validation.by_fold]
    language = tsvm_nb.fold_together(examples, validation.classifier, None, blends).languages[0]
    ham = ~examples.is_spam & (sources != "enron")
    penalty = tsvm_nb.passage_penalty(examples, ham, folds, by_fold, language)
    return language._replace(
        passage_penalty=max(penalty, LEAST_PASSAGE_PENALTY)
    ), gain * validation.margins + bias


def main(corpora: Path) -> None:
    everything = list(items(corpora))
    examples = [content_of(item.message) for item in everything]
    scores = np.zeros(len(everything))
    languages = []
    for is_chinese in (False, True):
        rows = [row for row, example in enumerate(examples) if example.is_chinese == is_chinese]
        language, scores[rows] = fit_language(
            [everything[r] for r in rows], [examples[r] for r in rows], is_chinese
        )
        languages.append(language)

    sources = np.array([item.source for item in everything])
    is_spam = np.array([item.is_spam for item in everything])
    report = {
        s: summarise(scores[sources == s], is_spam[sources == s], TAG) for s in sorted(set(sources))
    }
    for source, figures in report.items():
        print(source, figures)

    labelled = Examples(examples, is_spam, lambda row: None)
    is_common = np.any(
        [tsvm_nb.common_in_ham(labelled, sources == source) for source in report], axis=0
    )
    models = {
        "tsvm-nb": LinearModel("default", tuple(languages)).to_stored(is_common),
        seen.NAME: seen.remember(
            [text_digest(item.original) for item in everything], scores, compact=True
        ),
    }
    FOLDER.mkdir(exist_ok=True)
    write_version(FOLDER, Version("starter", FEATURES_VERSION, models, report))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
