"""The CPU time of grouping 50,000 messages, or of one more report when 100,000 are held.

python bench/campaigns/scale.py CORPORA [--reports]

The corpora hold too little spam, so their ham is grouped as well, which leaves few duplicates.
The network is fitted for one epoch only: its speed does not depend on its training.
"""

import argparse
import itertools
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))

from corpora import POSTLION, read, row, site, write

from postlion.cli.config import load_config
from postlion.filters.campaigns.fingerprint import FINGERPRINT, VERSION
from postlion.filters.chain import Chain
from postlion.mail.message import Message
from postlion.store.corrections import OPERATOR, Reported
from postlion.train.campaigns import fitting, keeping
from postlion.train.campaigns.lessons import plan_lessons
from postlion.train.campaigns.network import Recipe
from postlion.train.campaigns.specimens import Specimen
from postlion.train.corrections import Teacher

GROUPED, HELD = 50_000, 100_000


def command(name: str, *arguments: object) -> None:
    def used() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = used()
    subprocess.run([POSTLION, *arguments], check=True, capture_output=True)
    row(name, f"{used() - start:.2f} s")


def grouping(mail: list[bytes]) -> None:
    messages = map(Message, mail[:: len(mail) // 4_000])
    specimens = [Specimen.of_text(m.normalised.text, str(n % 5)) for n, m in enumerate(messages)]
    lessons = plan_lessons(specimens)
    fitting.EPOCHS = 1
    fitted = fitting.fit(lessons, Recipe(word2vec=False))
    with site(None) as config:
        network = fitted.network.export(fitted.vocabulary, lessons.categories)
        state_dir = load_config(config).state_dir
        keeping.prepare(state_dir)
        keeping.publish(state_dir, network)
        folder = write([(raw, True) for raw in mail], config.with_name("mail"))
        report = ("--report", config.with_name("page.html"))
        command(f"group {len(mail):,}", "campaigns", "group", "-c", config, *report, folder)


def reporting(mail: list[bytes]) -> None:
    """The log is filled with real mail under random identities and fingerprints."""
    chance = np.random.default_rng(0)
    prints = np.zeros(HELD, FINGERPRINT)
    prints["version"], prints["is_telling"] = VERSION, True
    prints["hashes"] = chance.integers(1 << 32, size=prints["hashes"].shape)
    pairs = zip(prints, itertools.cycle(mail))
    with site(None, "") as config:
        settings = load_config(config)
        reported = (Reported(chance.bytes(16), p.tobytes(), raw) for p, raw in pairs)
        Teacher(settings).log.add(reported, True, OPERATOR)
        chain, file = Chain(settings), config.with_name("one.eml")
        file.write_bytes(mail[0])
        command("check, with none held", "check", "-c", config, file)
        command(f"learn one more, with {HELD:,} held", "learn", "-c", config, "--spam", file)
        start = time.process_time()
        chain.refresh()
        row("a worker takes it up", f"{time.process_time() - start:.2f} s")
        command(f"check, with {HELD:,} held", "check", "-c", config, file)
        row("fingerprints.npy", f"{(settings.state_dir / 'fingerprints.npy').stat().st_size:,} B")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--reports", action="store_true", help="time reporting, not grouping")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    sets = itertools.product(("spamassassin", "enron", "zh-sms"), ("train", "test"))
    mail = [raw for name, side in sets for raw, _ in read(arguments.corpora / name / side)]
    mail = [mail[n] for n in np.random.default_rng(0).permutation(len(mail))[:GROUPED]]
    (reporting if arguments.reports else grouping)(mail)


if __name__ == "__main__":
    main()
