"""Fit the network in the paper's order: vocabulary, Word2Vec, then the labels with Adadelta."""

import copy
import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from gensim.models import Word2Vec
from sklearn.metrics import f1_score
from torch import nn

from postlion.filters.campaigns.bilstm import Batch, Ids, Vocabulary, by_length
from postlion.filters.layers import Array
from postlion.train.campaigns.lessons import Lessons
from postlion.train.campaigns.network import Network, Recipe

EPOCHS = 20
_PATIENCE = 4
_MOST_WORDS, _DIMENSIONS = 50_000, 80
_FEWEST_TEXTS = 2  # A word of one text alone is left unknown, so that the unknown word is learnt.
_BATCH = 64
_FEWEST_STEPS, _MOST_STEPS = 20, 150  # In an epoch, whatever the number of texts.
_WORDS_FOR_WORD2VEC = 3_000_000  # Over all its passes.


class Fitted(NamedTuple):
    network: Network
    vocabulary: Vocabulary
    f1: float | None  # On the validation texts, if there were enough texts to spare some.


def fit(
    lessons: Lessons, recipe: Recipe, advance: Callable[[int], None] = lambda epochs: None
) -> Fitted:
    torch.manual_seed(recipe.seed)
    chance = np.random.default_rng(recipe.seed)
    vocabulary = choose_vocabulary(lessons.words)
    if recipe.word2vec:
        embeddings = word_vectors(vocabulary, lessons.words, recipe.seed)
    else:
        embeddings = _random_vectors(vocabulary, recipe.seed)
    texts = [vocabulary.encode(words) for words in lessons.words]
    labels = lessons.labels
    training, validation = lessons.split()
    network = Network(embeddings, int(labels.max()) + 1, recipe)
    optimiser = torch.optim.Adadelta(network.parameters(), rho=0.95)
    best_f1, best_epoch, best = None, 0, network
    for epoch in range(EPOCHS):
        network.train()
        for rows in _batches(training, texts, lessons.weights(training), chance):
            optimiser.zero_grad()
            scores = network.output(network(Batch.of([texts[row] for row in rows]))[-1])
            loss = nn.functional.cross_entropy(scores, torch.from_numpy(labels[rows]))
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 5.0)
            optimiser.step()
        advance(1)
        if not len(validation):
            continue
        last_layer = pool(network, [texts[row] for row in validation])[-1]
        guesses = network.output(torch.from_numpy(last_layer)).argmax(dim=1)
        f1 = float(f1_score(labels[validation], guesses, average="weighted"))
        if best_f1 is None or f1 >= best_f1:
            best_f1, best_epoch, best = f1, epoch, copy.deepcopy(network)
        if epoch - best_epoch >= _PATIENCE:
            break
    return Fitted(best.eval(), vocabulary, best_f1)


def choose_vocabulary(texts: Sequence[Sequence[str]]) -> Vocabulary:
    def commonest(pieces: Sequence[Sequence[str]]) -> Vocabulary:
        counts = Counter(piece for text in pieces for piece in dict.fromkeys(text))
        return Vocabulary([w for w, n in counts.most_common(_MOST_WORDS) if n >= _FEWEST_TEXTS])

    whole_words = commonest(texts)
    return commonest([whole_words.spell(words) for words in texts])


def word_vectors(vocabulary: Vocabulary, texts: Sequence[Sequence[str]], seed: int) -> Array:
    """Skip-gram with negative sampling, on one thread so that a run can be repeated."""
    sentences = [vocabulary.spell(words) for words in texts]
    passes = min(math.ceil(_WORDS_FOR_WORD2VEC / sum(map(len, sentences))), 10)
    learnt = Word2Vec(
        sentences, vector_size=_DIMENSIONS, sg=1, min_count=1, epochs=passes, workers=1, seed=seed
    ).wv
    vectors = _random_vectors(vocabulary, seed)
    for number, word in enumerate(vocabulary.words, 1):
        vectors[number] = learnt[word]
    return vectors


def _random_vectors(vocabulary: Vocabulary, seed: int) -> Array:
    shape = (len(vocabulary.words) + 1, _DIMENSIONS)
    return np.random.default_rng(seed).normal(0, 0.1, shape).astype(np.float32)


def pool(network: Network, texts: Sequence[Ids]) -> list[Array]:
    """As BiLstm.pooled, for any recipe."""
    network.eval()
    with torch.no_grad():
        rows, layers = zip(*((r, network(batch)) for r, batch in by_length(texts)), strict=True)
    order = np.concatenate(rows).argsort()
    return [torch.cat(parts).numpy()[order] for parts in zip(*layers, strict=True)]


def _batches(
    rows: Ids, texts: Sequence[Ids], weights: Array, chance: np.random.Generator
) -> list[Ids]:
    """Drawn by weight. Texts of about one length go together, which halves the padding."""
    steps = int(np.clip(len(rows) // _BATCH, _FEWEST_STEPS, _MOST_STEPS))
    drawn = chance.choice(rows, steps * _BATCH, p=weights / weights.sum())
    lengths = np.array([len(texts[row]) for row in drawn]) * chance.uniform(0.5, 1.5, len(drawn))
    return list(chance.permutation(drawn[lengths.argsort()].reshape(steps, _BATCH)))
