import time

import pytest

from postlion.store import history as history_module
from postlion.store import retention, traffic
from postlion.store.history import History
from postlion.store.quarantine import Quarantine
from postlion.store.schema import history_keys, quarantine_recipients
from postlion.store.settings import HistorySettings, QuarantineSettings
from support.store import DAY, hold, record


@pytest.fixture
def history(database) -> History:
    return History(database)


def all_pages(ask) -> list:
    page = ask(before=None)
    records = page.records
    while page.next_before:
        page = ask(before=page.next_before)
        records += page.records
    return records


def test_a_verdict_is_found_by_each_of_its_names(history):
    wanted = record(
        25 * DAY,
        queue_id="Q1",
        next_queue_id="N1",
        message_id="M@a.test",
        author="李 <Li@a.test>",
        sender="bounce@a.test",
        recipient_lines="wang@b.test\n张@b.test",
        subject="tab\\t and 'quotes' \\N",
    )
    history.add([wanted, record(queue_id="Q12")])
    for name in ("q1", "N1", "<m@a.test>", "li@a.test", "bounce@a.test", "张@b.test"):
        assert history.find(name).records == [wanted], name
    for name in ("Q", "", "%", "' OR 1=1 --", "\0\udcff"):
        assert history.find(name).records == [], name
    assert history.get(wanted.id) == wanted
    assert history.get(2**70) is None


def test_names_with_the_same_checksum_are_told_apart(history):
    history.add([record(1, queue_id="plumless"), record(2, queue_id="buckeroo")])
    assert [found.queue_id for found in history.find("plumless").records] == ["plumless"]


def test_pages_give_everything_once_newest_first(history, monkeypatch):
    monkeypatch.setattr(history_module, "SCANNED_ROWS", 4)
    records = [
        record(n * DAY, sender="a@a.test", subject="Rare 发票" * (n % 9 == 8), is_novel=n % 2 == 0)
        for n in range(30)
    ]
    history.add(records)
    assert all_pages(lambda before: history.find("a@a.test", 7, before)) == records
    assert all_pages(lambda before: history.search(limit=7, before=before)) == records
    assert history.search(subject="rare").records == []  # Only further back.
    assert (
        all_pages(lambda before: history.search(subject="rare 发", before=before)) == records[8::9]
    )
    reviewed = all_pages(lambda before: history.search(action="tag", to_review=True, before=before))
    assert reviewed == records[::2]


def test_search_takes_its_text_literally(history):
    sale = record(1, subject="100% off", recipient_lines="a_b@site.test")
    unsure = record(2, "accept", subject="100 offers", author="axb@site.test", is_unsure=True)
    history.add([sale, unsure])
    assert history.search(subject="100%").records == [sale]
    assert history.search(address="A_B").records == [sale]
    assert history.search(address="@site", action="accept").records == [unsure]
    assert history.search(to_review=True).records == [unsure]


def test_counts_add_up_across_batches_and_retries(database, history):
    first = [record(0, "accept", -0.1), record(1e-6, "tag", 1000.0, is_novel=True)]
    history.add(first)
    history.add([*first, record(0, "tag", 31.0), record(2 * DAY, "reject", 15.0)], is_retry=True)
    earlier, *latest = traffic.by_hour(database, 0)
    assert earlier.actions == {"reject": 1}
    assert sum(hour.actions.get("tag", 0) for hour in latest) == 2
    assert sum(hour.novel for hour in latest) == 1
    bands = traffic.by_score(database, time.time() - DAY)
    assert {edge: count for edge, count in bands.items() if count} == {-5: 1, 30: 2}


def test_retention_deletes_what_is_too_old_and_nothing_else(
    settings, database, history, monkeypatch
):
    monkeypatch.setattr(retention, "_ROWS", 2)
    kept = {
        "history": HistorySettings(days=10, body_days=2),
        "quarantine": QuarantineSettings(days=5),
    }
    records = [record(days * DAY, queue_id="Q") for days in (1, 3, 11, 12, 13, 14, 15)]
    history.add(records, {r.id: b"a secret body %d" % n for n, r in enumerate(records)})
    quarantine = Quarantine(database)
    young, _ = hold(quarantine, age=4 * DAY), hold(quarantine, age=6 * DAY)

    list(retention.expire(database, settings.model_copy(update=kept), time.time()))

    assert history.search().records == records[:2]
    assert [history.body(r.id) for r in records[:2]] == [b"a secret body 0", None]
    assert [held.id for held in quarantine.entries()] == [young]
    with database.reading() as connection:
        assert len(connection.execute(history_keys.select()).all()) == 2
        assert len(connection.execute(quarantine_recipients.select()).all()) == 1
    assert len(traffic.by_hour(database, 0)) == len(records)
    assert not any(b"a secret body 1" in f.read_bytes() for f in settings.state_dir.glob("*"))


def test_explain_reads_either_database_and_migrates_it_first(settings, database, operator):
    operator.configure(store=settings.store and settings.store.whole)
    settings.state_dir.mkdir()
    database.path.touch()
    assert "has nothing for" in operator.error("explain", "Q1")
    History(database).add([record(n, queue_id="Q1", is_novel=True) for n in range(3)])
    assert operator.run("explain", "-n", 2, "Q1").count("tag, score 7.0") == 2
    assert operator.explained("Q1")[0]["is_novel"] is True
