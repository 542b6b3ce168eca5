"""The corpora, as Maildirs CORPORA/NAME/train and CORPORA/NAME/test, and postlion run on them."""

import asyncio
import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

from postlion.cli.config import load_config
from postlion.filters.chain import Chain
from postlion.mail.envelope import Envelope
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_mail

Mail = list[tuple[bytes, bool]]  # Each message, and whether it is spam.

POSTLION = Path(sys.executable).with_name("postlion")
FAST_CHAIN = "chain: [gtube, tsvm-nb, disguise]"


def read(maildir: Path) -> Mail:
    listed = sorted(list_mail(maildir), key=lambda stored: Path(stored.path).name)
    return [(stored.read(), stored.role is Role.SPAM) for stored in listed]


def write(mail: Mail, maildir: Path) -> Path:
    for number, (raw, is_spam) in enumerate(mail):
        folder = maildir / (".Junk/cur" if is_spam else "cur")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{number:07}:2,S").write_bytes(raw)
    return maildir


@contextlib.contextmanager
def site(training: Mail | Path | None, settings: str = FAST_CHAIN, *options: str):
    """Yields the YAML file of a fresh installation, trained through the command line."""
    with tempfile.TemporaryDirectory() as home:
        config = Path(home, "postlion.yaml")
        config.write_text(f"state_dir: state\n{settings}\n")
        if training:
            maildir = (
                training if isinstance(training, Path) else write(training, Path(home, "mail"))
            )
            subprocess.run(
                [POSTLION, "train", "-c", config, *options, maildir],
                check=True,
                capture_output=True,
            )
        yield config


@contextlib.contextmanager
def postlion(training: Mail | Path | None, settings: str = FAST_CHAIN, *options: str):
    """Yields a function from messages to their scores, and the default threshold."""
    with site(training, settings, *options) as config:
        chain = Chain(load_config(config))

        async def scores(mail: list[bytes]) -> list[float]:
            return [(await chain.judge(Envelope(), raw)).score for raw in mail]

        yield lambda mail: asyncio.run(scores(mail)), chain.settings.thresholds.tag


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
