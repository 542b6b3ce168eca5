"""After adding a migration: PYTHONPATH=tests python tests/store/make_fixtures.py

It dumps a database of each revision that has no fixture yet. Existing ones are never rewritten,
since they stand for what sites have on disk.
"""

import re
import sqlite3
import tempfile
from pathlib import Path

from sqlalchemy import create_engine, insert

from postlion.store import schema
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.migrations import latest_revision
from postlion.store.migrations.upgrading import upgrade
from postlion.store.quarantine import Quarantine
from postlion.store.settings import StoreSettings
from support.postgresql import PostgreSQL
from support.store import hold, record

FOLDER = Path(__file__).with_name("fixtures")
CORRECTION = {"identity": bytes(16), "is_spam": True, "teacher": "王", "taught_at": 1.0}


def fill(settings: StoreSettings, url: str, revision: int) -> None:
    with create_engine(url).begin() as connection:
        upgrade(connection, url, str(revision))
        row = CORRECTION | {"fingerprint": b"", "raw": b"\xffmail"}
        connection.execute(insert(schema.corrections), row)
    if revision == int(latest_revision()):
        database = Database(settings)
        History(database).add([record(queue_id="QUEUE1", subject="发票")])
        hold(Quarantine(database))


def main() -> None:
    for revision in range(1, int(latest_revision()) + 1):
        if (FOLDER / f"v{revision}.sqlite.sql").exists():
            continue
        with tempfile.TemporaryDirectory() as state_dir, PostgreSQL() as server:
            local = StoreSettings(state_dir=state_dir)
            fill(local, f"sqlite:///{Database(local).path}", revision)
            dump = "\n".join(sqlite3.connect(Database(local).path).iterdump())
            (FOLDER / f"v{revision}.sqlite.sql").write_text(re.sub(r"(?m) $", "", dump) + "\n")
            url = server.new_database()
            shared = StoreSettings(state_dir=state_dir, store=url)
            fill(shared, url.replace("://", "+psycopg://"), revision)
            dump = server.run("pg_dump", "--inserts", "--no-owner", url)
            dump = re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", dump)
            (FOLDER / f"v{revision}.postgresql.sql").write_text(dump)


if __name__ == "__main__":
    main()
