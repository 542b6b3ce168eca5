"""What a running gateway records and logs, and what `explain` makes of it."""

import asyncio
import json
import time

import pytest

from postlion.filters.verdict import Action, Finding, Verdict
from postlion.gateway import recorder
from postlion.gateway.metrics import Metrics
from postlion.gateway.outcome import NOT_WORKED_OUT, Outcome, to_record
from postlion.gateway.totals import SharedTotals
from postlion.mail.envelope import Envelope
from postlion.store.database import Database
from postlion.store.history import History
from postlion.store.settings import StoreSettings
from support import sample, wait_for
from support.milter import MilterClient
from support.store import DAY, record


def history_of(gateway) -> History:
    return History(Database(StoreSettings(state_dir=gateway.folder / "state")))


def test_explain_gives_the_reasons_that_check_gives(start_gateway):
    gateway, raw = start_gateway(), b"Message-ID: <one@sender.test>\r\n" + sample("zh-spam")
    operator = gateway.operator()
    gateway.send(raw, "IDENT=FIRST1 ADDR=203.0.113.9")
    (verdict,) = wait_for(lambda: operator.explained("FIRST1"))
    expected = operator.check(raw)
    assert [f["reason"] for f in verdict["findings"]] == [f["reason"] for f in expected["findings"]]
    assert (verdict["action"], verdict["score"]) == ("tag", expected["score"])
    for name in ("SINK1", "<one@sender.test>", "wang@site.test"):
        assert operator.explained(name) == [verdict]
    text = operator.run("explain", "first1")
    assert verdict["subject"] in text
    assert expected["findings"][0]["reason"] in text
    assert verdict["subject"] not in gateway.log()
    assert "nothing for 'OTHER'" in operator.error("explain", "OTHER")
    history = history_of(gateway)
    assert history.body(history.find("FIRST1").records[0].id) is None


@pytest.mark.parametrize(("score", "reason"), [(-9, NOT_WORKED_OUT), (1, "words"), (30, "words")])
def test_words_are_kept_unless_the_mail_is_clearly_good(score, reason):
    action = Action.TAG if score >= 5 else Action.ACCEPT
    verdict = Verdict(action, score, 5, (Finding("tsvm-nb", score, lambda: "words"),), "test")
    assert to_record(Outcome("smtp", Envelope(), 1), verdict).findings[0].reason == reason


def test_stopping_writes_what_is_left_and_mail_stays_text(start_gateway):
    gateway = start_gateway(history={"body_days": 1}, log_format="json")
    raw = b"Subject: =?utf-8?q?secret=1B[2J=00?=\r\nFrom: \xff\x1b@a.test\r\n\r\nhello\r\n"
    with MilterClient(gateway.milter_port) as milter:
        milter.send(raw)
    assert gateway.stop() == 0
    text = gateway.operator().run("explain", "QUEUE1")
    assert "secret\\x1b[2J" in text
    assert "\x1b" not in text
    history = history_of(gateway)
    assert history.body(history.find("QUEUE1").records[0].id) == raw
    ready, message, stopped = map(json.loads, gateway.log().splitlines())
    assert (ready["level"], stopped["message"]) == ("info", "stopped")
    assert (message["id"], message["to"], message["via"]) == ("QUEUE1", "wang@site.test", "milter")
    assert "secret" not in gateway.log()


def test_mail_does_not_wait_for_a_busy_database(start_gateway):
    gateway = start_gateway()
    with Database(StoreSettings(state_dir=gateway.folder / "state")).transaction():
        busy_until = time.monotonic() + 2 * recorder.PAUSE  # By then the writer is stuck.
        sent = 0
        while time.monotonic() < busy_until:
            assert gateway.send(sample("en-ham")) == 250
            sent += 1
            time.sleep(0.05)
    wait_for(lambda: len(history_of(gateway).search(limit=100).records) == sent)


def test_the_gateway_enforces_retention(start_gateway, tmp_path):
    history = History(Database(StoreSettings(state_dir=tmp_path / "state")))
    young = record(DAY)
    history.add([young, record(3 * DAY)])
    start_gateway(state_dir=tmp_path / "state", history={"days": 2})
    wait_for(lambda: history.search().records == [young])


def test_history_can_be_turned_off(start_gateway):
    gateway = start_gateway(history={"days": 0})
    gateway.send(sample("en-ham"))
    gateway.stop()
    assert not (gateway.folder / "state/postlion.sqlite").exists()


def test_waiting_verdicts_are_bounded_and_the_rest_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_BYTES", 10_000)
    settings, totals = StoreSettings(state_dir=tmp_path), SharedTotals()
    database, metrics = Database(settings), Metrics(totals)
    waiting = recorder.Recorder(database, settings, metrics)
    for _ in range(2):  # Writing makes room again.
        for _ in range(50):
            waiting.add(record(), b"x" * 6000)
        assert asyncio.run(waiting.write())
    metrics.publish()
    written = History(database).search().records
    assert len(written) == 20
    assert totals.add({})["postlion_history_dropped/"] == 80
    assert sum(History(database).body(r.id) is not None for r in written) == 2
