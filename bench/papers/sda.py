"""SDA alone on Enron 1 to 6, by the paper's protocol, with and without pre-training."""

import argparse
from pathlib import Path

import common
import numpy as np

from postlion.filters.sda import words_of
from postlion.filters.settings import SdaOptions
from postlion.train.metrics import matthews_correlation
from postlion.train.sda import train_autoencoders, vectorise

PAPER_ACCURACY = (95.16, 97.83, 97.82, 97.84, 98.71, 98.11)
PAPER_MCC = (0.882, 0.943, 0.945, 0.942, 0.969, 0.949)


def run(mail: common.Mail, seed: int) -> list[float]:
    rest, test = common.split(mail, 0.3, seed)
    training, validation, test = map(common.labelled, (*common.split(rest, 0.1, seed), test))

    def flagged_by(options: SdaOptions) -> np.ndarray:
        """The network must answer here, even where the chain would leave it to the fast path."""
        network, words = train_autoencoders(
            options, training, validation, [], common.no_progress, seed
        )
        return (network(vectorise(words, [*map(words_of, test.texts)])) > 0).cpu().numpy()

    flagged, plain = flagged_by(SdaOptions()), flagged_by(SdaOptions(pretraining_messages=0))
    return [
        matthews_correlation(flagged, test.is_spam),
        matthews_correlation(plain, test.is_spam),
        100 * (flagged == test.is_spam).mean(),
        *common.precision_and_recall(flagged, test.is_spam),
        *common.precision_and_recall(~flagged, ~test.is_spam),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    common.heading(
        *("Set", "Paper's MCC", "MCC", "Without pre-training", "Paper's accuracy %", "Accuracy %"),
        *("Spam precision, recall %", "Ham precision, recall %"),
    )
    for number, (mcc, accuracy) in enumerate(zip(PAPER_MCC, PAPER_ACCURACY, strict=True), 1):
        mail = common.enron_set(arguments.corpora, number)
        mean = np.mean([run(mail, seed) for seed in range(arguments.seeds)], axis=0)
        common.row(
            *(
                f"Enron{number}",
                mcc,
                f"{mean[0]:.3f}",
                f"{mean[1]:.3f}",
                accuracy,
                f"{mean[2]:.2f}",
            ),
            *(f"{mean[3]:.1f}, {mean[4]:.1f}", f"{mean[5]:.1f}, {mean[6]:.1f}"),
        )


if __name__ == "__main__":
    main()
