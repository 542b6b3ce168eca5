"""BiLSTM-K-means beside the paper's comparisons, and the routes without categories.

python bench/campaigns/clustering.py CORPORA [--validation]
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import normalize

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpora import row
from texts import read_texts, scores, split

from postlion.train.campaigns import fitting
from postlion.train.campaigns.grouping import group
from postlion.train.campaigns.lessons import plan_lessons
from postlion.train.campaigns.network import Recipe
from postlion.train.campaigns.vectors import Terms, likelihoods

COMPARED = {
    "random word vectors": Recipe(word2vec=False),
    "LSTM": Recipe(directions=1),
    "GRU": Recipe("gru", directions=1),
    "RNN": Recipe("rnn", directions=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--validation", action="store_true", help="leave the test side unread")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    training, test = split(read_texts(arguments.corpora), arguments.validation)
    truth = [specimen.category for specimen in test]
    print(f"{len(training):,} texts to train on, {len(test):,} to group")

    def clustered(points) -> str:
        return " / ".join(scores(truth, KMeans(5, n_init=10, random_state=0).fit_predict(points)))

    def layers(name: str, fitted: fitting.Fitted) -> None:
        first, last = fitting.pool(fitted.network, [fitted.vocabulary.encode(w) for w in words])
        output = fitted.network.output(torch.from_numpy(last)).detach().numpy()
        row(name, clustered(first), clustered(last), clustered(likelihoods(output)))

    def command(name: str, network) -> None:
        """Purity is the share of texts in their campaign's commonest category."""
        chosen = group(test, network, None).campaign_of_each
        purity = contingency_matrix(truth, chosen).max(axis=0).sum() / len(truth)
        five = " / ".join(scores(truth, group(test, network, 5).campaign_of_each))
        row(f"`group`, {name}", f"-k 5: {five}", f"{chosen.max() + 1} chosen", f"{purity:.1%} pure")

    words, lessons = [specimen.words for specimen in test], plan_lessons(training)
    start = time.process_time()
    fitted = fitting.fit(lessons, Recipe())
    print(f"training took {time.process_time() - start:.0f} s")
    command("trained on categories", fitted.network.export(fitted.vocabulary, lessons.categories))
    command("untrained", None)
    runs = plan_lessons([specimen._replace(category="") for specimen in training])
    on_runs = fitting.fit(runs, Recipe())
    command("trained on near-duplicates", on_runs.network.export(on_runs.vocabulary, []))

    row("Accuracy / NMI", "First layer", "Second layer", "Category likelihoods")
    layers("BiLSTM", fitted)
    vectors = fitting.word_vectors(fitted.vocabulary, lessons.words, 0)
    means = np.array([vectors[fitted.vocabulary.encode(text)].mean(axis=0) for text in words])
    row("mean Word2Vec, no network", clustered(normalize(means)))
    row("TF-IDF", clustered(Terms.of(words).weights))
    fitting.word_vectors = lambda *_: vectors  # Every recipe would learn the same ones again.
    for name, recipe in COMPARED.items():
        layers(name, fitting.fit(lessons, recipe))


if __name__ == "__main__":
    main()
