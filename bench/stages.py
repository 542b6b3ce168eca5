"""Where the chain's CPU time goes, in µs a message, without any server.

python bench/stages.py CORPORA
"""

import sys
import time
from collections import Counter
from pathlib import Path

from corpora import read, row, site
from speed import SETS

from postlion.cli.config import load_config
from postlion.filters.chain import Chain
from postlion.filters.features import features_of
from postlion.filters.verdict import ThreadFilter
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message


def stages(chain: Chain) -> dict:
    """Each finds the views of those before it ready."""

    def filters(message: Message) -> None:
        for step in chain.filters:
            (step.wants if isinstance(step, ThreadFilter) else step.check)(Envelope(), message, ())

    return {
        "MIME": lambda message: (message.parts, message.subject),
        "Decoding, HTML and links": lambda message: message.sites,
        "Normalising": lambda message: (message.normalised, message.contacts),
        "Features": features_of,
        "Filters": filters,
    }


def main(corpora: Path) -> None:
    with site(corpora / "spamassassin/train", "") as config:
        chain = Chain(load_config(config))
    chain.warm_up()
    steps = stages(chain)
    row("Mail", *steps)
    for name, parts in SETS.items():
        mail, spent = [raw for part in parts for raw, _ in read(corpora / part)], Counter()
        for message in map(Message, mail):
            for stage, work in steps.items():
                start = time.thread_time()
                work(message)
                spent[stage] += time.thread_time() - start
        row(name, *(f"{seconds * 1e6 / len(mail):.0f}" for seconds in spent.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
