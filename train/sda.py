"""Fit the stacked denoising autoencoder: select words, pre-train layer by layer, fine-tune."""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch
from scipy.sparse import csr_matrix, vstack
from torch import Tensor, nn

from postlion.filters.sda import Layer, Sda, Vocabulary, words_of
from postlion.filters.settings import SdaOptions
from postlion.train.examples import Flags, Indices
from postlion.train.fine_tuning import (
    Task,
    batch_count,
    device,
    fine_tune,
    shuffled_batches,
    to_array,
)
from postlion.train.nbsvm import information_gain
from postlion.train.paper import STOP_WORDS
from postlion.train.texts import Labelled, sample

if TYPE_CHECKING:
    from postlion.train.progress import Progress

WORDS = 3_000
HIDDEN = (350, 500, 30)
PRETRAINING_PASSES = 10

_MASKED = 0.3
_INPUT_GAIN = 8.0  # A unit-length vector would hardly move a sigmoid.
_BATCH = 64
_PRETRAINING_BATCH = 128
_LEARNING_RATE = 2e-3


def select_words(documents: Sequence[list[str]], is_spam: Flags) -> Vocabulary:
    """Those with the most information gain, stop words aside."""
    holders: tuple[Counter[str], ...] = (Counter(), Counter())
    for words, label in zip(documents, is_spam.tolist(), strict=True):
        holders[label].update(set(words))
    # A network needs an input, even if the mail has no words.
    words = sorted((holders[0].keys() | holders[1].keys()) - STOP_WORDS) or [""]
    counts = np.array([[held[word] for word in words] for held in holders], np.float32)
    gain = information_gain(counts, np.bincount(is_spam, minlength=2).astype(float))
    best = np.argsort(-gain, kind="stable")[:WORDS]
    idf = np.log((1 + len(documents)) / (1 + counts.sum(axis=0)[best])) + 1
    return Vocabulary([words[column] for column in best], idf.astype(np.float32))


def vectorise(vocabulary: Vocabulary, documents: Sequence[list[str]]) -> csr_matrix:
    shape = (len(documents), len(vocabulary.words))
    if not documents:
        return csr_matrix(shape, dtype=np.float32)
    columns, values = zip(*map(vocabulary.tf_idf, documents), strict=True)
    starts = np.cumsum([0, *map(len, columns)])
    return csr_matrix((np.concatenate(values), np.concatenate(columns), starts), shape)


class Autoencoders(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.linears = [nn.Linear(*shape) for shape in pairwise((words, *HIDDEN, 1))]
        self.layers = nn.ModuleList(self.linears)
        for layer in self.linears[1:]:
            nn.init.xavier_uniform_(layer.weight, gain=4)  # Glorot's range for sigmoids.

    def inputs(self, vectors: csr_matrix) -> Tensor:
        return torch.from_numpy((vectors * _INPUT_GAIN).toarray()).to(self.linears[0].weight)

    def forward(self, vectors: csr_matrix) -> Tensor:
        values = self.inputs(vectors)
        for layer in self.linears[:-1]:
            values = layer(values).sigmoid()
        margins: Tensor = self.linears[-1](values)[:, 0]
        return margins

    def served(self, vocabulary: Vocabulary) -> Sda:
        first, *others = [Layer(to_array(x.weight.T), to_array(x.bias)) for x in self.linears]
        return Sda(vocabulary, [first._replace(weights=first.weights * _INPUT_GAIN), *others])


def pretrain(network: Autoencoders, vectors: csr_matrix, advance: Callable[[int], None]) -> None:
    """Greedily, without labels: each layer learns to restore what the one below gives it."""
    count = vectors.shape[0]

    def word_inputs(rows: Indices) -> Tensor:
        return network.inputs(vectors[rows])

    inputs: Callable[[Indices], Tensor] = word_inputs
    for depth, layer in enumerate(network.linears[:-1]):
        # TF-IDF is not confined to a sigmoid's range, so the first decoder is linear.
        _denoise(layer, inputs, count, nn.Sigmoid() if depth else nn.Identity(), advance)
        with torch.no_grad():
            batches = np.array_split(np.arange(count), batch_count(count, _PRETRAINING_BATCH))
            inputs = torch.cat([layer(inputs(rows)).sigmoid() for rows in batches]).__getitem__


def _denoise(
    layer: nn.Linear,
    inputs: Callable[[Indices], Tensor],
    count: int,
    output: nn.Module,
    advance: Callable[[int], None],
) -> None:
    decoder_bias = nn.Parameter(layer.weight.new_zeros(layer.in_features))
    optimiser = torch.optim.Adam([*layer.parameters(), decoder_bias], _LEARNING_RATE, fused=True)
    for _ in range(PRETRAINING_PASSES):
        for rows in shuffled_batches(count, _PRETRAINING_BATCH):
            clean = inputs(rows)
            code = layer(clean * (torch.rand_like(clean) >= _MASKED)).sigmoid()
            restored = output(code @ layer.weight + decoder_bias)
            optimiser.zero_grad()
            torch.autograd.backward(nn.functional.mse_loss(restored, clean, reduction="sum"))
            optimiser.step()
            advance(layer.weight.numel() * len(rows))


def train_autoencoders(
    options: SdaOptions,
    training: Labelled,
    validation: Labelled,
    unlabelled: Sequence[str],
    progress: "Progress",
    seed: int = 0,
) -> tuple[Autoencoders, Vocabulary]:
    torch.manual_seed(seed)
    documents = [words_of(text) for text in training.texts]
    vocabulary = select_words(documents, training.is_spam)
    vectors = vectorise(vocabulary, documents)
    network = Autoencoders(len(vocabulary.words)).to(device())

    own = vectors[sample(np.arange(len(documents)), options.pretraining_messages)]
    unsorted = vstack([own, vectorise(vocabulary, [words_of(t) for t in unlabelled])], "csr")
    if count := unsorted.shape[0]:
        work = PRETRAINING_PASSES * count * sum(x.weight.numel() for x in network.linears[:-1])
        pretrain(network, unsorted, progress(f"Pre-training sda on {count:,} messages", work))

    held_out = vectorise(vocabulary, [words_of(text) for text in validation.texts])
    fine_tune(
        network,
        torch.optim.Adam(network.parameters(), _LEARNING_RATE, fused=True),
        Task(lambda rows: network(vectors[rows]), training.is_spam),
        Task(lambda rows: network(held_out[rows]), validation.is_spam),
        options.epochs,
        _BATCH,
        progress("Fine-tuning sda", options.epochs * batch_count(len(documents), _BATCH)),
    )
    return network, vocabulary
