import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from postlion import PostlionError
from postlion.store.console_schema import metadata  # With its own tables added.
from postlion.store.corrections import CorrectionLog, Reported
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.migrations import latest_revision
from postlion.store.quarantine import Quarantine
from support import PATIENCE, free_port
from support.store import record

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("revision", range(1, int(latest_revision()) + 1))
def test_each_stored_version_migrates_to_the_schema_with_its_data(settings, database, revision):
    if settings.store:
        with psycopg.connect(settings.store.whole) as connection:
            connection.execute((FIXTURES / f"v{revision}.postgresql.sql").read_text())
    else:
        settings.state_dir.mkdir()
        with closing(sqlite3.connect(database.path)) as connection:
            connection.executescript((FIXTURES / f"v{revision}.sqlite.sql").read_text())

    log = CorrectionLog(settings)
    log.add([Reported(b"n" * 16, b"", b"new")], False, "")
    assert [(entry.id, entry.teacher) for entry in log.entries()] == [(1, "王"), (2, "")]
    assert list(log.messages([1])) == [(1, b"\xffmail")]
    with database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    if revision >= 2:
        assert History(database).find("QUEUE1").records[0].subject == "发票"
        (held,) = Quarantine(database).entries("wang@site.test")
        assert Quarantine(database).raw(held.id) == b"\xff\0"


def test_a_later_release_is_named(settings, database):
    with database.transaction() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(PostlionError, match="from a later release"):
        History(Database(settings)).search()


def test_many_may_be_the_first_to_use_it(settings):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: History(Database(settings)).add([record(n)]), range(4)))
    assert len(History(Database(settings)).search().records) == 4


def test_a_reader_does_not_wait_for_a_writer(database):
    History(database).add([record()])
    with database.transaction() as connection:
        connection.exec_driver_sql("DELETE FROM history")
        assert History(database).search().records


def test_erasing_does_not_wait_for_a_long_reader(database):
    with ThreadPoolExecutor(1) as pool, database.reading() as connection:
        connection.exec_driver_sql("SELECT count(*) FROM history").all()
        History(database).add([record()])
        pool.submit(database.erase_deleted).result(PATIENCE)


def test_corrections_are_kept_until_forgotten(settings):
    log, mail = CorrectionLog(settings), [Reported(b"i" * 16, b"f", b"\0raw")]
    assert [log.add(mail, True, user) for user in ("li\0", "li\0", "wang")] == [1, 0, 1]
    assert log.forget_teacher("li\0") == 1
    assert [entry.teacher for entry in log.entries()] == ["wang"]
    assert log.forget([b"i" * 16]) == 1


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://u:hunter2@127.0.0.1:{port}/db", "Connection refused"),
        ("postgresql://127.0.0.1:{port}/db?password=hunter2", "Connection refused"),
        ("postgresql://u:hunter2%zz@127.0.0.1:{port}/db", "percent-encoded"),
        ("postgresql://u:hunter2@127.0.0.1:{port}/db?colour=red", "colour"),
        ("postgresql://u:a@hunter2@127.0.0.1:{port}/db", "write @ as %40"),
        ("postgresql://u:a/hunter2@127.0.0.1:{port}/db", "write @ as %40"),
        ("mysql://u:hunter2@127.0.0.1:{port}/db", "use postgresql://"),
    ],
)
def test_an_error_names_its_cause_and_never_the_password(operator, url, cause):
    operator.configure(store=url.format(port=free_port()))
    error = operator.error("explain", "X")
    assert cause in error
    assert "hunter2" not in error
