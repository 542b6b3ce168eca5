"""Corrections and tuning, on models trained on `train`.

python bench/learning.py CORPORA
"""

import asyncio
import random
import sys
from pathlib import Path

import numpy as np
from corpora import read, row, site

from postlion.cli.config import load_config
from postlion.filters.chain import Chain
from postlion.mail.envelope import Envelope
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_mail
from postlion.mail.message import Message
from postlion.train.corrections import Teacher
from postlion.train.duplicates import near_duplicate_groups
from postlion.train.examples import Example
from postlion.train.tuning import propose

CHAIN = "chain: [gtube, tsvm-nb, disguise, campaign]"
BUDGET = 0.005
CORRECTED, WATCHED = 20, 1500


async def scores(chain: Chain, mail) -> np.ndarray:
    chain.refresh()
    return np.array([(await chain.judge(Envelope(), raw)).score for raw, _ in mail])


def in_date_order(maildir: Path):
    """Names give the order within each of Enron's six sets and two classes, which are merged."""
    series = {}
    for stored in list_mail(maildir):
        series.setdefault((stored.path[-1], stored.role), []).append(stored)
    placed = [(at / len(s), stored) for s in series.values() for at, stored in enumerate(s)]
    placed.sort(key=lambda entry: entry[0])
    return [(stored.read(), stored.role is Role.SPAM) for _, stored in placed]


async def replay(chain: Chain, teacher: Teacher, mail) -> None:
    is_spam = np.array([label for _, label in mail])
    frozen = await scores(chain, mail) >= 5
    corrected = []
    for raw, label in mail:
        corrected.append((await chain.judge(Envelope(), raw)).score >= 5)
        if corrected[-1] != label:
            teacher.learn([raw], label)
            chain.refresh()
    for name, tagged in (("frozen", frozen), ("corrected", np.array(corrected))):
        row(
            "replay",
            name,
            f"{(tagged & ~is_spam).sum()} ham tagged",
            f"{(~tagged & is_spam).sum()} spam missed",
        )


async def side_effects(name: str, chain: Chain, teacher: Teacher, mail) -> None:
    """Each real mistake is corrected alone, and so are as many right answers, out of malice."""
    mail = mail[:WATCHED]
    before = await scores(chain, mail)
    groups = near_duplicate_groups([Example.of(Message(raw)).signature for raw, _ in mail])
    wrong = [at for at, (_, label) in enumerate(mail) if (before[at] >= 5) != label]
    changed, obeyed = [], []
    for at in (wrong + list(range(CORRECTED)))[:CORRECTED]:
        label = bool(before[at] < 5)
        teacher.learn([mail[at][0]], label)
        after = await scores(chain, mail)
        obeyed.append((after[at] >= 5) == label)
        changed.append(((after >= 5) != (before >= 5))[groups != groups[at]].mean())
        teacher.forget([mail[at][0]])
    restored = (await scores(chain, mail) == before).all()
    row(
        name,
        f"{sum(obeyed)} of {len(obeyed)} obeyed",
        f"others changed: mean {np.mean(changed):.3%}, worst {max(changed):.2%}",
        f"restored: {restored}",
    )


async def tuning(name: str, chain: Chain, mail) -> None:
    ham = list(await scores(chain, [(raw, label) for raw, label in mail if not label]))
    rates = []
    for seed in range(200):
        random.Random(seed).shuffle(ham)
        tag = propose(np.array(ham[::2]), BUDGET, chain.settings.thresholds).tag
        rates.append(np.mean(np.array(ham[1::2]) >= tag))
    row(
        name,
        f"other half: mean {np.mean(rates):.2%}",
        f"within twice the budget: {np.mean(np.array(rates) <= 2 * BUDGET):.1%} of splits",
    )


async def main(corpora: Path) -> None:
    for name in ("spamassassin", "zh-sms", "enron"):
        with site(corpora / name / "train", CHAIN) as config:
            settings = load_config(config)
            chain, teacher = Chain(settings), Teacher(settings)
            test = (
                in_date_order(corpora / "enron/test")
                if name == "enron"
                else read(corpora / name / "test")
            )
            await tuning(name, chain, test)
            await side_effects(name, chain, teacher, test)
            if name == "enron":
                await replay(chain, teacher, test)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]))) if len(sys.argv) == 2 else sys.exit(__doc__)
