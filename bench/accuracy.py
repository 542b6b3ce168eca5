"""Accuracy on each corpus, trained on `train` and scored on `test`.

python bench/accuracy.py CORPORA trained   with the starter and without it
python bench/accuracy.py CORPORA peers     bogofilter, Rspamd and `variant: paper`
python bench/accuracy.py CORPORA starter   the bundled model alone
python bench/accuracy.py CORPORA flipped   with some training labels wrong
"""

import random
import sys
from functools import partial
from pathlib import Path

import numpy as np
from corpora import FAST_CHAIN, Mail, postlion, read, row
from peers import bogofilter, isolate, rspamd

from postlion.filters.tsvm_nb import TsvmNb
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.train.examples import Example, Examples
from postlion.train.metrics import summarise
from postlion.train.tsvm_nb import fit_fast_path

sys.path.append(str(Path(__file__).parents[1] / "starter"))
from written import written_mail

SETS = ("spamassassin", "enron", "zh-sms", "modern")


def cell(scores: list[float], mail: Mail, threshold: float) -> str:
    """1−ROCA in %, then the shares of ham tagged and of spam caught."""
    figures = summarise(np.array(scores), np.array([is_spam for _, is_spam in mail]), threshold)
    parts = [] if figures["misranked_percent"] is None else [f"{figures['misranked_percent']:.3f}"]
    parts.append(f"{figures['ham_tagged'] / figures['ham']:.2%}")
    if figures["spam"]:
        parts.append(f"{figures['spam_caught'] / figures['spam']:.1%}")
    return " / ".join(parts)


def tested(trained_filter, training: Mail | None, test: Mail) -> str:
    with trained_filter(training) as (score, threshold):
        return cell(score([raw for raw, _ in test]), test, threshold)


def compare(corpora: Path, filters: dict) -> None:
    row("Set", *filters)
    for name in SETS:
        training, test = read(corpora / name / "train"), read(corpora / name / "test")
        row(name, *(tested(trained_filter, training, test) for trained_filter in filters.values()))


def trained(corpora: Path) -> None:
    def twenty_each(training: Mail):
        chance = random.Random(0)
        classes = ([mail for mail in training if mail[1] == label] for label in (False, True))
        return postlion([mail for members in classes for mail in chance.sample(members, 20)])

    filters = {
        "With the starter": postlion,
        "Without it": lambda training: postlion(training, FAST_CHAIN, "--no-starter"),
        "20 of each class": twenty_each,
        "Starter alone": lambda _: postlion(None),
    }
    compare(corpora, filters)


def peers(corpora: Path) -> None:
    isolate()
    paper = partial(postlion, settings="chain: [{filter: tsvm-nb, variant: paper}]")
    compare(corpora, {"`variant: paper`": paper, "bogofilter": bogofilter, "Rspamd": rspamd})


def starter(corpora: Path) -> None:
    sets = {name: read(corpora / name / "test") for name in ("list-ham", "modern")}
    for name in ("zh-office", "zh-transactional", "en"):
        sets[f"held-out {name}"] = [(raw, False) for raw in written_mail(f"held-out/{name}.txt")]
    row("Set", "Messages", "Starter", "After training on spamassassin")
    for name, mail in sets.items():
        english = read(corpora / "spamassassin/train") if "zh" in name else None
        row(
            name,
            len(mail),
            tested(postlion, None, mail),
            tested(postlion, english, mail) if english else "",
        )


def without_starter(training: Mail, test: Mail, trim: bool) -> str:
    encoded = [Example.of(Message(raw)) for raw, _ in training]
    examples = Examples(
        encoded, [label for _, label in training], lambda at: Message(training[at][0])
    )
    fitted = TsvmNb(fit_fast_path(examples, None, trim=trim).model)
    return cell([fitted.check(Envelope(), Message(raw), ()).points for raw, _ in test], test, 5)


def flipped(corpora: Path) -> None:
    row("Set", "Flipped", "postlion", "No starter", "No starter, no trimming", "bogofilter")
    for name in SETS[:3]:
        clean, test = read(corpora / name / "train"), read(corpora / name / "test")
        for share in (0.02, 0.05):
            chance = random.Random(0)
            training = [(raw, is_spam != (chance.random() < share)) for raw, is_spam in clean]
            alone = (without_starter(training, test, trim) for trim in (True, False))
            row(
                name,
                f"{share:.0%}",
                tested(postlion, training, test),
                *alone,
                tested(bogofilter, training, test),
            )


if __name__ == "__main__":
    tables = {table.__name__: table for table in (trained, peers, starter, flipped)}
    if len(sys.argv) != 3 or sys.argv[2] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[2]](Path(sys.argv[1]))
