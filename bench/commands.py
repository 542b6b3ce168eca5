"""Wall time and peak memory of the commands.

    python bench/commands.py CORPORA         train, check, learn and evaluate
    python bench/commands.py CORPORA large   train on 250,000 messages, and again

The large mailbox is made from the corpora: each message keeps a random 70% of its own words and
takes some from another of its class, so that none is a duplicate.
"""

import random
import statistics
import subprocess
import sys
import time
from pathlib import Path

from corpora import FAST_CHAIN, POSTLION, read, row, site, write
from disguises import rebuilt
from load import family

from postlion.mail.message import Message

LARGE = 250_000
SAMPLES = Path(__file__).parents[1] / "samples"


def memory_mb(pid: int) -> float:
    """Of the process and its children, counting shared pages once."""
    total = 0
    for member in family([pid]):
        try:
            lines = Path(f"/proc/{member}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        total += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return total / 1000


def long_command(name: str, config: Path, *arguments) -> None:
    start, peak = time.perf_counter(), 0.0
    process = subprocess.Popen(
        [POSTLION, *arguments, "-c", config], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        peak = max(peak, memory_mb(process.pid))
        time.sleep(0.25)
    assert process.returncode == 0
    row(name, f"{time.perf_counter() - start:.0f} s", f"{peak:,.0f} MB")


def short_command(name: str, config: Path, *arguments) -> None:
    times = []
    for _ in range(7):
        start = time.perf_counter()
        subprocess.run([POSTLION, *arguments, "-c", config], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    row(name, f"{statistics.median(times):.2f} s", "")


def usual(corpora: Path) -> None:
    enron = corpora / "enron"
    with site(None) as config:
        long_command("`train`, enron's 23,603, fast path", config, "train", enron / "train")
    with site(None, "") as config:
        long_command("`train`, the same, default chain", config, "train", enron / "train")
        long_command("`evaluate`, 10,113 messages", config, "evaluate", enron / "test")
        long_command("`check`, 10,113 messages", config, "check", enron / "test")
        short_command("`check`, one English file", config, "check", SAMPLES / "en-spam.eml")
        short_command("`check`, one Chinese file", config, "check", SAMPLES / "zh-spam.eml")
        short_command("`learn`, one file", config, "learn", "--spam", SAMPLES / "en-spam.eml")


def large(corpora: Path) -> None:
    chance = random.Random(0)
    pools = {False: [], True: []}
    for name in ("spamassassin", "enron", "list-ham", "modern"):
        for raw, is_spam in read(corpora / name / "train"):
            message = Message(raw)
            pools[is_spam].append((raw, message.subject, message.text.split()[:1500]))

    def made_up():
        for number in range(LARGE):
            is_spam = number % 2 == 1
            (raw, subject, own), (_, _, other) = chance.choices(pools[is_spam], k=2)
            words = [word for word in own if chance.random() < 0.7] + other[: len(other) // 3]
            yield rebuilt(raw, f"{subject} {number}", " ".join(words), False), is_spam

    with site(None, FAST_CHAIN) as config:
        maildir = write(made_up(), config.parent / "mail")
        long_command(f"`train`, {LARGE:,} messages", config, "train", maildir)
        long_command("`train`, the same again", config, "train", maildir)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    (large if sys.argv[2:] == ["large"] else usual)(Path(sys.argv[1]))
