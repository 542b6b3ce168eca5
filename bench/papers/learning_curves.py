"""TSVM-NB against naive Bayes and an SVM, from 1,000 to 8,000 Chinese messages, as a plot."""

import argparse
import time
from pathlib import Path

import common
import numpy as np
from matplotlib.figure import Figure
from sklearn.naive_bayes import MultinomialNB
from sklearn.svm import LinearSVC

from postlion.train.examples import Example, Examples
from postlion.train.nbsvm import fit_nbsvm
from postlion.train.paper import best_words, fit_paper, word_vectors
from postlion.train.reading import open_message

SIZES = range(1_000, 8_001, 1_000)
TESTED = 2_000
MEASURES = ("Accuracy, %", "Spam recall, %", "Fitting, seconds")


def on_words(estimator):
    def method(examples: Examples, rows: np.ndarray):
        words = best_words(examples, rows)
        estimator.fit(word_vectors(examples, rows, words), examples.is_spam[rows])
        return lambda test: estimator.predict(word_vectors(examples, test, words))

    return method


def on_slots(fit):
    def method(examples: Examples, rows: np.ndarray):
        classifier = fit(examples, rows)
        return lambda test: examples.margins(test, classifier.weights) + classifier.bias > 0

    return method


METHODS = {
    "Naive Bayes": ("paper", on_words(MultinomialNB())),
    "Linear SVM": ("paper", on_words(LinearSVC(random_state=0))),
    "TSVM-NB as published": ("paper", on_slots(fit_paper)),
    "postlion's default classifier": ("default", on_slots(fit_nbsvm)),
}


def curve(method, examples: Examples, pool: int, seed: int) -> list[tuple[float, float, float]]:
    """The examples are `pool` to train on, and then those to test on."""
    random = np.random.default_rng(seed)
    order, test = random.permutation(pool), pool + random.permutation(len(examples) - pool)[:TESTED]
    truth, points = examples.is_spam[test], []
    for size in SIZES:
        start = time.process_time()
        predict = method(examples, order[:size])
        seconds = time.process_time() - start
        flagged = predict(test)
        points.append((100 * (flagged == truth).mean(), 100 * flagged[truth].mean(), seconds))
    return points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("plot", type=Path, help="the picture to write")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    training, test = (common.listed(arguments.corpora / "zh-sms" / p) for p in ("train", "test"))
    mail = training + test
    examples = {
        variant: Examples(
            [Example.of(open_message(stored, ""), variant) for stored in mail],
            common.labels(mail).tolist(),
            lambda row: None,
            variant,
        )
        for variant in ("paper", "default")
    }
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    axes = figure.subplots(1, len(MEASURES))
    common.heading("Accuracy % (spam recall %)", *(f"{size:,}" for size in SIZES))
    for (name, (variant, method)), marker in zip(METHODS.items(), "os^D", strict=True):
        runs = [curve(method, examples[variant], len(training), s) for s in range(arguments.seeds)]
        mean = np.mean(runs, axis=0)
        common.row(name, *(f"{accuracy:.1f} ({recall:.1f})" for accuracy, recall, _ in mean))
        for axis, title, values in zip(axes, MEASURES, mean.T, strict=True):
            axis.plot(SIZES, values, marker=marker, markersize=4, label=name)
            axis.set(title=title, xlabel="Training messages")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(common.CHINESE_CAVEAT, fontsize="medium")
    figure.savefig(arguments.plot, dpi=90)


if __name__ == "__main__":
    main()
