"""The CPU time that history and metrics add to a message, over the milter.

    python bench/history_cost.py MAILDIR [postgresql://...]

Two gateways run side by side, one with both turned off, and take the same mail in short turns.
Each round lasts until its history is written, so the batch writer's time is counted.
PostgreSQL's own time is not. Give it an empty database.
"""

import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from corpora import POSTLION, read, row, site
from load import CONNECTIONS, cpu_seconds, milter_session, milter_steps
from peers import daemon

from postlion.cli.config import load_config
from postlion.gateway.recorder import BUSY_PAUSE
from postlion.store import traffic
from postlion.store.database import Database

WITHOUT, WITH, METRICS = 10127, 10227, 10229
ROUNDS, MESSAGES, TURN = 5, 1000, 50
SETTLING = BUSY_PAUSE + 0.5  # Seconds after which a message is in the history.


def cpu_ms(gateways: dict[int, int], mail: list) -> list[float]:
    """Each gateway's time a message. They map ports to process IDs."""
    before = [cpu_seconds([pid]) for pid in gateways.values()]
    for start in range(0, len(mail), TURN):
        for port in gateways:
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                list(pool.map(partial(milter_session, port), mail[start : start + TURN]))
    time.sleep(SETTLING)
    after = [cpu_seconds([pid]) for pid in gateways.values()]
    return [1000 * (end - start) / len(mail) for start, end in zip(before, after, strict=True)]


def main(maildir: Path, store: str = "null") -> None:
    steps = [milter_steps(raw) for raw, _ in read(maildir)]
    mail = [steps[n * len(steps) // MESSAGES] for n in range(MESSAGES)]
    off = f"listen: {{milter: '127.0.0.1:{WITHOUT}'}}\nhistory: {{days: 0}}"
    on = f"listen: {{milter: '127.0.0.1:{WITH}', metrics: '127.0.0.1:{METRICS}'}}\nstore: {store}"
    with (
        site(None, f"workers: 1\n{off}") as plain,
        site(None, f"workers: 1\n{on}") as recording,
        daemon([POSTLION, "serve", "-c", plain], WITHOUT) as plain_pid,
        daemon([POSTLION, "serve", "-c", recording], WITH) as recording_pid,
    ):
        gateways = {WITHOUT: plain_pid, WITH: recording_pid}
        rounds = [cpu_ms(gateways, mail) for _ in range(ROUNDS + 1)]
        hours = traffic.by_hour(Database(load_config(recording)), 0)
    recorded = sum(sum(hour.actions.values()) for hour in hours)
    assert recorded == MESSAGES * len(rounds), f"the history has only {recorded} verdicts"
    del rounds[0]  # It warmed them up.
    shares = sorted(both / neither - 1 for neither, both in rounds)
    row("Not accepted", "Without, CPU ms", "With, CPU ms", "Added, median", "Range of the rounds")
    row(
        f"{1 - sum(hour.actions.get('accept', 0) for hour in hours) / recorded:.0%}",
        *(f"{statistics.median(times):.3f}" for times in zip(*rounds, strict=True)),
        f"{statistics.median(shares):.1%}",
        f"{shares[0]:.1%} to {shares[-1]:.1%}",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
