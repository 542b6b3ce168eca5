"""ERNIE-CapsNet alone on a balanced sample: its heads, and accuracy against time as layers go.

With the paper's corpus and encoder: ernie_capsnet.py trec06c/full/index --per-class 5000
"""

import argparse
import time
from pathlib import Path

import common
import numpy as np
import torch
from torch import Tensor, nn

from postlion.filters.ernie_capsnet import ErnieCapsNet, token_ids
from postlion.filters.settings import ErnieCapsNetOptions
from postlion.train.capsules import ACTIVATIONS, CapsuleHead, Head
from postlion.train.ernie_capsnet import Classifier, export, train_classifier


class LinearHead(Head):
    """A linear layer over the mean of the token vectors."""

    def __init__(self, inputs: int, activation: str) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 1)

    def summarise(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return (tokens * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)

    def forward(self, means: Tensor) -> Tensor:
        return self.linear(means)[:, 0]


def balanced(mail: common.Mail, most: int) -> common.Mail:
    is_spam = common.labels(mail)
    each = min(most, *np.bincount(is_spam))
    shuffled = np.random.default_rng(0).permutation(len(mail))
    return [mail[row] for label in (0, 1) for row in shuffled[is_spam[shuffled] == label][:each]]


def rounding_error(network: Classifier, served: ErnieCapsNet, texts: list[str]) -> float:
    """The mean difference between int8 and torch, as a share of the margins' standard deviation."""
    with torch.no_grad():
        exact = network.margins([token_ids(served.tokenizer, text) for text in texts]).numpy()
    return np.abs(exact - [*map(served.margin, texts)]).mean() / exact.std()


def main() -> None:
    defaults = ErnieCapsNetOptions()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mail", type=Path, help="a Maildir, or a TREC index file")
    parser.add_argument("--test", type=Path, help="default: a fifth of the sample")
    parser.add_argument("--encoder", default=defaults.encoder)
    parser.add_argument("--layers", type=int, nargs="+", default=[None])
    parser.add_argument(
        "--heads", nargs="+", choices=[*ACTIVATIONS, "linear"], default=["gelu", "squash", "linear"]
    )
    parser.add_argument("--per-class", type=int, default=5_000)
    parser.add_argument("--epochs", type=int, default=defaults.epochs)
    arguments = parser.parse_args()

    rest = balanced(common.listed(arguments.mail), arguments.per_class)
    if arguments.test:
        test = balanced(common.listed(arguments.test), 2_000)
    else:
        rest, test = common.split(rest, 0.2)
    training, validation, test = map(common.labelled, (*common.split(rest, 0.05), test))
    print(f"{arguments.encoder}: {len(training.texts):,} to train on, {len(test.texts):,} to test.")
    print("The paper has accuracy 99.45%, precision 99.50% and F1 99.40%, on TREC06C with ERNIE.")
    common.heading(
        *("Layers", "Head", "Accuracy %", "Precision %", "F1 %", "ms a message", "MB"),
        *("Training, s", "int8 against torch"),
    )
    for layers in arguments.layers:
        for head in arguments.heads:
            options = ErnieCapsNetOptions(
                encoder=arguments.encoder,
                layers=layers,
                epochs=arguments.epochs,
                activation=head if head in ACTIVATIONS else defaults.activation,
            )
            kind = CapsuleHead if head in ACTIVATIONS else LinearHead
            start = time.process_time()
            network, tokenizer = train_classifier(
                options, training, validation, common.no_progress, kind
            )
            seconds = time.process_time() - start
            served = ErnieCapsNet(tokenizer, graph := export(network, tokenizer))
            start = time.process_time()
            flagged = np.array([served.margin(text) > 0 for text in test.texts])
            each = 1e3 * (time.process_time() - start) / len(flagged)
            precision, recall = common.precision_and_recall(flagged, test.is_spam)
            common.row(
                *(layers or "all", head, f"{100 * (flagged == test.is_spam).mean():.2f}"),
                *(f"{precision:.2f}", f"{2 * precision * recall / (precision + recall):.2f}"),
                *(f"{each:.1f}", f"{len(graph) / 1e6:.0f}", f"{seconds:.0f}"),
                f"{rounding_error(network, served, test.texts[::20]):.1%}",
            )


if __name__ == "__main__":
    main()
