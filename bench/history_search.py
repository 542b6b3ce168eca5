"""How long `explain` and the console's queries take over a million verdicts of the last 30 days.

    python bench/history_search.py [postgresql://...]

The verdicts are generated. Give PostgreSQL an empty database.
"""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

from corpora import POSTLION, row, site

from postlion.cli.config import load_config
from postlion.store import traffic
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.records import HOUR, Record, pack_findings

ROWS, BATCH = 1_000_000, 10_000
REASON = (
    "like spam: 发票, 优惠, 代开, offer, click (text +9.1, links and layout +1.2, headers +0.4)"
)
FINDINGS = pack_findings([("tsvm-nb", 10.7, REASON, False, False)])


def fill(history: History, rows: int = ROWS) -> None:
    chance, step = random.Random(0), 29 * 24 * HOUR // rows
    start = time.time_ns() - rows * step

    def record(n: int) -> Record:
        score, sender = chance.gauss(-5, 12), f"sender{n % 50_021}@example.org"
        return Record(
            start + n * step,
            "accept" if score < 5 else "tag" if score < 15 else "reject",
            score,
            is_novel=n % 100 == 0,
            is_unsure=0 < score < 10,
            subject=f"关于第 {n} 号订单的说明 about your order",
            author=f"Sender <{sender}>",
            sender=sender,
            recipient_lines=f"user{n % 500}@site.example",
            queue_id=f"A{n:09X}",
            next_queue_id=f"B{n:09X}",
            message_id=f"{n}.20270101@mail.example.org",
            reply=f"250 2.0.0 Ok: queued as B{n:09X}",
            packed_findings=FINDINGS,
        )

    for first in range(0, rows, BATCH):
        history.add([record(n) for n in range(first, min(first + BATCH, rows))])


def milliseconds(work: Callable[[], object]) -> str:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times):.0f}"


def main(store: str = "null") -> None:
    with site(None, f"store: {store}") as config:
        database = Database(load_config(config))
        history = History(database)
        fill(history)
        oldest = f"A{0:09X}"
        assert history.find(oldest).records
        explain = [POSTLION, "explain", "-c", config, oldest]
        questions = {
            "the oldest queue ID": lambda: history.find(oldest),
            "an unknown ID": lambda: history.find("unknown"),
            "a recipient": lambda: history.find("user7@site.example"),
            "the newest page": history.search,
            "an action that never occurs": lambda: history.search(action="quarantine"),
            "the review list": lambda: history.search(to_review=True),
            "a page of a subject that never occurs": lambda: history.search(subject="never"),
            "a page of an address that never occurs": lambda: history.search(address="never"),
            "both charts": lambda: (traffic.by_hour(database, 0), traffic.by_score(database, 0)),
            "`postlion explain`, with Python's start": lambda: subprocess.run(
                explain, check=True, capture_output=True
            ),
        }
        row("Looking up", "ms, median of 5")
        for name, work in questions.items():
            row(name, milliseconds(work))
        if not database.is_shared:
            row("size of the file", f"{database.path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) < 3 else sys.exit(__doc__)
