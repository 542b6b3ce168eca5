"""The default chain on Enron 1 to 6, by the SDA paper's protocol, beside its best method."""

import argparse
from pathlib import Path

import common
import numpy as np

from postlion.filters.settings import ChainSettings
from postlion.train.metrics import matthews_correlation

PAPERS_BEST = (0.882, 0.943, 0.991, 0.978, 0.969, 0.949)


def run(mail: common.Mail, seed: int) -> list[float]:
    training, test = common.split(mail, 0.3, seed)
    # The starter has seen some of this mail.
    with common.trained_chain(training, ChainSettings().chain, use_starter=False) as chain:
        scores = np.array([verdict.score for verdict in common.judge(chain, test)])
    thresholds = 0, chain.settings.thresholds.tag
    mccs = [matthews_correlation(scores >= least, common.labels(test)) for least in thresholds]
    return [*mccs, any(step.name == "sda" for step in chain.filters)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    common.heading(
        "Set", "Paper's best MCC", "MCC, spam from 0", "Spam from 5", "Runs where sda had weight"
    )
    for number, best in enumerate(PAPERS_BEST, 1):
        mail = common.enron_set(arguments.corpora, number)
        even, tagged, weighted = np.array([run(mail, seed) for seed in range(arguments.seeds)]).T
        runs = f"{weighted.sum():.0f} of {len(weighted)}"
        common.row(f"Enron{number}", best, f"{even.mean():.3f}", f"{tagged.mean():.3f}", runs)


if __name__ == "__main__":
    main()
