"""A trained gateway with default settings in front of Postfix's smtp-sink. It needs root."""

import argparse
import contextlib
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from corpora import read, site
from peers import daemon

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from postlion.gateway.smtp_wire import with_crlf
from support import free_port
from support.gateway import Gateway


def mail_in(*maildirs: Path) -> list[bytes]:
    return [with_crlf(raw) for maildir in maildirs for raw, _ in read(maildir)]


@contextlib.contextmanager
def trained_state(corpora: Path, state_dir: Path | None) -> Iterator[Path]:
    """The one given, which saves a minute, or one trained on spamassassin/train."""
    if state_dir:
        yield state_dir
    else:
        with site(corpora / "spamassassin/train", "") as config:
            yield config.parent / "state"


@contextlib.contextmanager
def discarding_sink() -> Iterator[int]:
    port = free_port()
    with daemon(["smtp-sink", "-u", "nobody", "-m", "4000", f"127.0.0.1:{port}", "1024"], port):
        yield port


@contextlib.contextmanager
def gateway_with(state: Path, next_hop: int, **settings) -> Iterator[Gateway]:
    """Spam is tagged and never refused, so that every message goes the whole way."""
    settings = {"next_hop": f"127.0.0.1:{next_hop}", "thresholds": {"reject": None}} | settings
    with tempfile.TemporaryDirectory() as home:
        shutil.copytree(state / "models", Path(home, "state/models"))
        with Gateway(Path(home), **settings) as gateway:
            yield gateway


def arguments(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--state", type=Path, help="a trained state_dir, whose models are copied")
    return parser
