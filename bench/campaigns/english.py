"""How well English spam is grouped without categories, judged by its link domains.

python bench/campaigns/english.py CORPORA

No English corpus has categories. Grouping reads every link as one word, so two spams that link to
the same domain are independent evidence of one campaign. Near-duplicates stay together anyway, so
only one of each family is counted, and each domain has the same weight.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpora import row

from postlion.train.campaigns import fitting
from postlion.train.campaigns.grouping import Grouping, group
from postlion.train.campaigns.lessons import plan_lessons
from postlion.train.campaigns.network import Recipe
from postlion.train.campaigns.specimens import read_spam


def together(campaigns: np.ndarray) -> float:
    """The share of their pairs that are in one campaign."""
    sizes = np.bincount(campaigns)
    return (sizes * (sizes - 1)).sum() / (len(campaigns) * (len(campaigns) - 1))


def linked_families(grouping: Grouping) -> list[list[int]]:
    by_domain = defaultdict(set)
    for specimen, family in zip(grouping.specimens, grouping.families, strict=True):
        for domain in specimen.domains:
            by_domain[domain].add(family)
    return [list(families) for families in by_domain.values() if len(families) > 1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    corpus = parser.parse_args().corpora / "spamassassin"
    torch.set_num_threads(1)
    training, test = (
        read_spam([corpus / side], "", lambda *_: lambda steps: None) for side in ("train", "test")
    )
    fitted = fitting.fit(plan_lessons(training), Recipe())
    networks = {"untrained": None, "near-duplicates": fitted.network.export(fitted.vocabulary, [])}
    row("Network", "Campaigns", "Domains", "Pairs with a domain kept together", "Any pair")
    for name, network in networks.items():
        grouping = group(test, network, None)
        campaigns, linked = grouping.campaigns, linked_families(grouping)
        kept = np.mean([together(campaigns[families]) for families in linked])
        row(name, campaigns.max() + 1, len(linked), f"{kept:.0%}", f"{together(campaigns):.1%}")


if __name__ == "__main__":
    main()
