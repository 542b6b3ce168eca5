"""Generated mail for the deep path, a tiny encoder, and a site to train on them."""

import asyncio
import json
import random
from pathlib import Path

import numpy as np
from click.testing import CliRunner, Result

from postlion.cli.config import load_config
from postlion.cli.main import main
from postlion.filters.chain import Chain
from postlion.filters.verdict import Verdict
from postlion.mail.envelope import Envelope
from postlion.store.models import ModelStore, Version
from postlion.train.texts import Labelled

HAM_WORDS = "agenda budget minutes review draft report schedule project deadline colleague".split()  # noqa: SIM905
SPAM_WORDS = "casino jackpot pills winner bonus lottery bargain prize discount miracle".split()  # noqa: SIM905
OTHER_WORDS = (  # noqa: SIM905
    "today morning house river window yellow garden paper little quick travel music winter "
    "kitchen answer number family bridge orange silver market letter evening friend"
).split()
CHINESE = "各位同事，下周三上午在三楼会议室讨论明年的预算，请提前准备材料。"


def no_progress(stage, total):
    return lambda steps: None


def topical(is_spam: bool, chance: random.Random) -> str:
    """Each telling word gives the class away."""
    words = chance.sample(SPAM_WORDS if is_spam else HAM_WORDS, 3) + chance.sample(OTHER_WORDS, 8)
    return " ".join(chance.sample(words, len(words)))


def entangled(is_spam: bool, chance: random.Random) -> str:
    """Spam has one of two words, and ham both or neither, which no linear model can learn."""
    first = chance.random() < 0.5
    words = chance.sample(OTHER_WORDS, 8)
    words[2] = "invoice" if first else "receipt"
    words[5] = "attached" if first != is_spam else "enclosed"
    return " ".join(words)


def labelled(count: int, seed: int, write=topical) -> Labelled:
    chance, is_spam = random.Random(seed), np.arange(count) % 2 == 1
    return Labelled([write(label, chance) for label in is_spam.tolist()], is_spam)


def as_mail(text: str) -> bytes:
    return f"Content-Type: text/plain; charset=utf-8\n\n{text}\n".encode()


def save_tiny_ernie(folder: Path) -> str:
    """ERNIE's architecture, with random weights."""
    import torch
    from transformers import BertTokenizer, ErnieConfig, ErnieModel

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *HAM_WORDS, *SPAM_WORDS, *OTHER_WORDS]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(words))
    BertTokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 64}
    config = ErnieConfig(vocab_size=len(words), num_hidden_layers=2, use_task_id=True, **shape)
    ErnieModel(config).save_pretrained(folder)
    return str(folder)


class Site:
    def __init__(self, folder: Path, mail: Labelled, **settings) -> None:
        self.folder, self.maildir = folder, folder / "Maildir"
        self.config_path = folder / "postlion.yaml"
        for number, (text, is_spam) in enumerate(zip(*mail, strict=True)):
            box = self.maildir / (".Junk/cur" if is_spam else "cur")
            box.mkdir(parents=True, exist_ok=True)
            (box / f"{number:05}:2,S").write_bytes(as_mail(text))
        self.configure(**settings)

    def configure(self, **settings) -> None:
        self.config_path.write_text(json.dumps({"state_dir": "state", **settings}))

    def train(self, *options) -> Result:
        arguments = ["train", "-c", self.config_path, "--no-starter", *options, self.maildir]
        return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)

    def version(self) -> Version:
        return ModelStore(self.folder / "state").active()

    def judge(self, *texts: str) -> list[Verdict]:
        chain = Chain(load_config(self.config_path))

        async def judge_all() -> list[Verdict]:
            return [await chain.judge(Envelope(), as_mail(text)) for text in texts]

        return asyncio.run(judge_all())
