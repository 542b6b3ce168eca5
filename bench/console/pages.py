"""How long each page of the console takes, over HTTP, with a million rows of history.

    python bench/console/pages.py [--rows N] [--store postgresql://…]

The rows repeat the demo site's verdicts over 30 days, each with its own IDs. One in 50 is also in
the quarantine, and one in 20 has its body kept. Give --store an empty database. Exits 1 if a page's
median is over 300 ms.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from demo import Scored, demo_site
from sqlalchemy import insert

from postlion.cli.config import Config
from postlion.console.links import Links, Permit
from postlion.store import schema
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.quarantine import Quarantine
from postlion.store.records import NANOSECONDS, Record
from support import sample
from support.console import NAME, PASSWORD, csrf_token, running_console

BUDGET_MS, RUNS, BATCH = 300, 9, 20_000
DAYS, USERS = 30, 2_000


def fill(database: Database, scored: list[Scored], rows: int) -> None:
    chance, step = random.Random(0), DAYS * 86_400 * NANOSECONDS // rows
    start = time.time_ns() - step * rows
    for first in range(0, rows, BATCH):
        records, bodies, held = [], {}, []
        for n in range(first, min(first + BATCH, rows)):
            record, _, raw = chance.choice(scored)
            record = record._replace(
                id=start + n * step,
                queue_id=f"Q{n:09X}",
                next_queue_id=f"N{n:09X}",
                message_id=f"{n}@sender.example",
                recipient_lines=f"user{chance.randrange(USERS)}@example.org",
            )
            if n % 50 == 0:
                record = record._replace(action="quarantine", quarantine_id=f"{n:016x}")
                held.append((record, raw))
            elif n % 20 == 1:
                bodies[record.id] = raw
            records.append(record)
        History(database).add(records, bodies)
        hold_together(database, held)


def hold_together(database: Database, held: list[tuple[Record, bytes]]) -> None:
    """Quarantine.hold would sync the disk for each."""
    mail, waiting = [], []
    for record, raw in held:
        mail.append(
            {name: getattr(record, name) for name in ("score", "subject", "author", "size")}
            | {"id": record.quarantine_id, "held_at": record.time, "raw": raw}
            | {"identity": record.quarantine_id.encode(), "findings": record.packed_findings}
            | {"envelope": json.dumps({"sender": [record.sender]})}
        )
        waiting.append(
            {"quarantine_id": record.quarantine_id, "position": 0, "claimed_at": 0}
            | {"address": record.recipient_lines, "path": json.dumps(record.recipients)}
        )
    with database.transaction() as connection:
        connection.execute(insert(schema.quarantine), mail)
        connection.execute(insert(schema.quarantine_recipients), waiting)


def pages(config: Config, database: Database) -> dict[str, str]:
    (held,) = Quarantine(database).entries(limit=1)
    (oldest,) = History(database).find("Q000000001").records
    link = Links(config, database).url(Permit(held.id, held.recipients[0], "en"))
    return {
        "overview, 24 hours": "/?span=day",
        "overview, 7 days": "/?span=week",
        "overview, 30 days": "/?span=month",
        "history": "/history",
        "history, its last page": f"/history?before={oldest.id + 10**12}",
        "history, one verdict": "/history?action=tag",
        "search: oldest queue ID": "/history?in=id&q=Q000000001",
        "search: whole address": "/history?in=address&q=user7@example.org",
        "search: part of a subject": "/history?q=发票",
        "search: absent subject": "/history?q=no+such+subject",
        "search: absent part of an address": "/history?in=address&q=nobody",
        "review": "/review",
        "a verdict with its message": f"/history/{oldest.id}",
        "quarantine": "/quarantine",
        "quarantine of one recipient": f"/quarantine?recipient={held.recipients[0]}",
        "a held message": f"/quarantine/{held.id}",
        "a digest's link": link.removeprefix(config.console.url),
        "models": "/models",
        "check, the form": "/check",
        "check, a message": "POST /check",
        "campaigns, while grouping": "/campaigns",
    }


def measure(client: httpx2.Client, name: str, path: str) -> bool:
    form = {"csrf": csrf_token(client.get("/login").text), "text": sample("zh-spam").decode()}
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        response = client.post(path[5:], data=form) if path[0] == "P" else client.get(path)
        times.append(1000 * (time.perf_counter() - began))
        assert response.status_code == 200, response.text
    median = statistics.median(times)
    print(f"| {name} | {times[0]:.0f} | {median:.0f} | {max(times):.0f} |", flush=True)
    return median < BUDGET_MS


def main(folder: Path, rows: int, store: str | None) -> bool:
    operator, config, scored = demo_site(folder, store=store)
    database = Database(config)
    fill(database, scored, rows)
    if store:
        with database.transaction() as connection:
            connection.exec_driver_sql("ANALYZE")  # As autovacuum would have, over 30 days.
    print(f"{rows:,} rows in {'PostgreSQL' if store else 'SQLite'}; {RUNS} requests each\n")
    print("| Page | First, ms | Median, ms | Slowest, ms |\n|---|--:|--:|--:|")
    with running_console(operator.config_path) as url, httpx2.Client(base_url=url) as client:
        token = csrf_token(client.get("/login").text)
        client.post("/login", data={"csrf": token, "name": NAME, "password": PASSWORD})
        within = [measure(client, *page) for page in pages(config, database).items()]
        while "Grouping…" in client.get("/campaigns").text:
            time.sleep(1)
        return all([*within, measure(client, "campaigns", "/campaigns")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--store")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch), **vars(parser.parse_args())))
