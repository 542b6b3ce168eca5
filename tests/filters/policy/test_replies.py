import time

import pytest

from postlion.store import sent
from postlion.store.sent import SentLog
from support.evidence import Site, envelope, letter

SENT = letter("wang@site.test", "Message-ID: <1@site.test>")
OUTGOING = envelope("wang@site.test", to=["li@sender.test"])
REPLY = letter("li@sender.test", "In-Reply-To: <1@site.test>")


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, "replies")


@pytest.mark.parametrize(
    ("author", "header", "score"),
    [
        ("li@sender.test", "In-Reply-To: <1@site.test>", -6),
        ("colleague@sender.test", "References: <1@site.test>\r\n <2@sender.test>", -6),
        ("li@sender.test", "In-Reply-To: <2@site.test>", 0),
        ("stranger@other.test", "In-Reply-To: <1@site.test>", 0),
    ],
)
def test_credit(site, author, header, score):
    site.chain.filters[0].note_outgoing(OUTGOING, SENT)
    assert site.judge(letter(author, header)).score == score


def test_automatic_answers_earn_nothing(site):
    site.chain.filters[0].note_outgoing(OUTGOING, b"Auto-Submitted: auto-replied\r\n" + SENT)
    site.chain.filters[0].note_outgoing(envelope("", to=["li@sender.test"]), SENT)
    assert site.finding(REPLY) is None


def test_forged_reply_earns_nothing(tmp_path):
    site = Site(tmp_path, {"filter": "auth", "trust": ["mx.test"]}, "replies")
    site.chain.filters[1].note_outgoing(OUTGOING, SENT)
    assert site.judge(b"Authentication-Results: mx.test; dmarc=pass\r\n" + REPLY).score == -6
    assert site.judge(b"Authentication-Results: mx.test; dmarc=fail\r\n" + REPLY).score > 0


def test_credit_expires(site, monkeypatch):
    site.chain.filters[0].note_outgoing(OUTGOING, SENT)
    now = time.time()
    for days, score in ((29, -6), (31, 0)):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        assert site.judge(REPLY).score == score


def test_store_is_bounded_and_forgets_the_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(sent, "BUCKETS", 1)
    log, keys = SentLog(tmp_path), [b"<secret%d>" % number for number in range(20)]
    for minute, key in enumerate(keys, 1):
        log.note([key, key], minute * 60)
    assert [key for key in keys if log.has_any([key], 0)] == keys[-sent.SLOTS :]
    assert b"secret" not in (tmp_path / "sent.hashes").read_bytes()


def test_unwritable_store_stops_no_mail(site, tmp_path, caplog):
    (tmp_path / "sent.hashes").mkdir()
    site.chain.filters[0].note_outgoing(OUTGOING, SENT)
    assert "replies will get no credit" in caplog.text
