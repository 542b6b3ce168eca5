"""What the papers' tables share: mail, a trained chain, and Markdown rows. All use one core."""

import asyncio
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import numpy as np

from postlion.filters.chain import Chain
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Verdict
from postlion.mail.envelope import Envelope
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_labelled
from postlion.mail.stored import StoredMessage
from postlion.train import pipeline
from postlion.train.reading import open_message
from postlion.train.texts import Labelled, opening

Mail = Sequence[StoredMessage]

CHINESE_CAVEAT = "No large corpus of real Chinese ham was at hand: zh-sms is text messages."


def listed(*paths: Path) -> list[StoredMessage]:
    return sorted(list_labelled(paths), key=lambda stored: Path(stored.path).name)


def labels(mail: Mail) -> np.ndarray:
    return np.array([stored.role is Role.SPAM for stored in mail])


def labelled(mail: Mail) -> Labelled:
    return Labelled([opening(open_message(stored, "")) for stored in mail], labels(mail))


def split(mail: Mail, share: float, seed: int = 0) -> tuple[Mail, Mail]:
    """The rest, and a random share of each class."""
    is_spam, is_taken = labels(mail), np.zeros(len(mail), bool)
    for members in (np.flatnonzero(is_spam), np.flatnonzero(~is_spam)):
        is_taken[
            np.random.default_rng(seed).permutation(members)[: round(share * len(members))]
        ] = 1
    return [mail[i] for i in np.flatnonzero(~is_taken)], [mail[i] for i in np.flatnonzero(is_taken)]


def enron_set(corpora: Path, number: int) -> Mail:
    both_parts = listed(corpora / "enron/train", corpora / "enron/test")
    return [stored for stored in both_parts if f".e{number}" in Path(stored.path).name]


def no_progress(stage: str, total: int):
    return lambda steps: None


@contextmanager
def trained_chain(mail: Mail, chain: list, **options) -> Iterator[Chain]:
    with tempfile.TemporaryDirectory() as state_dir:
        # A busy machine must not change a verdict.
        settings = {"state_dir": state_dir, "chain": chain, "filter_timeout": 600}
        settings = ChainSettings.model_validate(settings)
        pipeline.train(settings, mail, no_progress, **options)
        yield Chain(settings)


def judge(chain: Chain, mail: Mail) -> list[Verdict]:
    async def judge_all() -> list[Verdict]:
        return [await chain.judge(Envelope(), stored.read()) for stored in mail]

    return asyncio.run(judge_all())


def precision_and_recall(flagged: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    return 100 * truth[flagged].mean(), 100 * flagged[truth].mean()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|" + "---|" * len(cells))
