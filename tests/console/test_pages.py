"""What each page shows, and what its buttons do."""

import base64

import pytest
from selectolax.lexbor import LexborHTMLParser

from support import sample, wait_for
from support.desk import Desk, texts
from support.mailbox import HAM_WORDS, OTHER_WORDS, SPAM_WORDS, ham, mail, spam, words
from support.store import DAY, hold, record

SUBJECTS = "td.wide a"


def every_page(desk: Desk, path: str) -> list[str]:
    """The subjects, following the links to older pages."""
    response, subjects = desk.client.get(path), []
    while True:
        subjects += texts(response, SUBJECTS)
        if not (link := LexborHTMLParser(response.text).css_first("[rel=next]")):
            return subjects
        response = desk.client.get(response.url.path + link.attributes["href"])


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_new_site_has_every_page(desk, language):
    desk.client.get(f"/language/{language}")
    for link in LexborHTMLParser(desk.client.get("/").text).css("aside nav a"):
        (heading,) = desk.texts(link.attributes["href"], "h1")
        assert heading == link.text()
        assert heading.isascii() == (language == "en")


def test_the_overview_counts_each_span(desk_on_each_store):
    desk = desk_on_each_store
    recent = [record(n, "accept", -9) for n in range(3)] + [record(9, is_novel=True)]
    desk.site.history.add([*recent, record(3 * DAY, "reject", 99), record(20 * DAY, "quarantine")])
    assert desk.texts("/?span=day", ".tiles b") == ["4", "3", "1", "0", "0", "1"]
    assert desk.texts("/?span=week", ".tiles b") == ["5", "3", "1", "0", "1", "1"]
    assert desk.texts("/?span=month", ".tiles b") == ["6", "3", "1", "1", "1", "1"]
    assert desk.texts("/?span=month", "#novelty circle")[:2] == ["0.0%", "0.0%"]
    assert desk.texts("/?span=month", "#novelty circle")[-1] != "0.0%"
    assert len(desk.texts("/?span=week", "#scores rect.spam")) == 2


def test_history_is_searched_and_paged(desk):
    filler = [record(100 + n, "accept", subject=f"note {n}") for n in range(120)]
    wanted = record(
        999, subject="代开发票 100%", queue_id="4ABC", sender="li@a.test", is_unsure=True
    )
    desk.site.history.add([*filler, wanted])
    assert every_page(desk, "/history?q=note") == [r.subject for r in filler]
    searches = ["q=发票", "q=%25", "in=id&q=4abc", "in=address&q=LI@a.test", "in=address&q=@a."]
    for query in [*searches, "action=tag"]:
        assert desk.texts(f"/history?{query}", SUBJECTS) == [wanted.subject], query
    assert desk.texts("/history?in=id&q=4abc&action=accept", SUBJECTS) == []
    assert desk.texts("/review", SUBJECTS) == [wanted.subject]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/history?q=%00%ff'\"&action=%00", 200),
        ("/history?before=x", 400),
        (f"/quarantine?before={'9' * 30}", 400),
        (f"/history/{'9' * 30}", 404),
        ("/quarantine/%00", 410),
        ("/nowhere", 404),
    ],
)
def test_bad_addresses_get_a_page(desk, path, status):
    response = desk.client.get(path)
    assert (response.status_code, len(texts(response, "h1"))) == (status, 1)
    assert "default-src 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("name", ["en-spam", "zh-spam"])
def test_the_words_of_the_reason_are_marked_in_the_text(desk, name):
    path = f"/history/{desk.receive(sample(name)).id}"
    named = set(desk.texts(path, "#reasons mark.spam"))
    assert len(named) >= 3
    assert {word.lower() for word in desk.texts(path, "#message mark.spam")} == named
    desk.client.get("/language/zh")
    assert desk.texts(path, "#reasons .reason")[0].startswith("像垃圾邮件")


def test_the_buttons_teach_and_take_back(desk_on_each_store):
    desk, raw = desk_on_each_store, sample("en-ham")
    kept, lost = desk.receive(raw), desk.receive(ham(1), keep=False)
    assert desk.texts("/history", "td button") == ["Ham", "Spam"]
    assert desk.post(f"/history/{lost.id}/teach", lesson="spam").status_code == 404

    response = desk.post(f"/history/{kept.id}/teach", lesson="spam", back="/history")
    assert texts(response, ".notice") == ["Learned as spam."]
    assert texts(response, "td form .badge") == ["Taught as spam"]
    assert desk.operator.check(raw)["action"] == "tag"
    desk.post(f"/history/{kept.id}/teach", lesson="forget")
    assert desk.operator.check(raw)["action"] == "accept"


def test_held_mail_goes_only_to_those_chosen(desk_on_each_store, sink):
    desk, raw = desk_on_each_store, sample("zh-spam")
    held = desk.receive(raw, "a@site.test", "b@site.test", "c@site.test")
    path = f"/quarantine/{held.quarantine_id}"
    assert desk.texts(f"/history/{held.id}", "#message pre") == desk.texts(path, "#message pre")
    assert desk.post(f"{path}/release").status_code == 400

    response = desk.post(f"{path}/release", recipient="b@site.test", back="/quarantine")
    assert texts(response, ".notice") == ["Released to b@site.test."]
    assert texts(response, "td form .badge") == ["Taught as ham"]
    received = sink.next_message()
    assert received.data == raw
    assert [c for c in received.commands if "RCPT" in c] == ["RCPT TO:<b@site.test> NOTIFY=NEVER"]
    desk.post(f"{path}/delete", recipient="a@site.test")
    assert desk.texts(path, "form label") == ["c@site.test"]


def test_a_release_that_fails_says_why_and_keeps_the_mail(desk, sink):
    path = f"/quarantine/{desk.receive(spam(1), 'a@site.test').quarantine_id}"
    sink.faults["RCPT"] = "450 4.2.0 Mailbox busy"
    assert "Mailbox busy" in texts(desk.post(f"{path}/release", everybody="yes"), ".notice")[0]
    assert desk.site.quarantine.count() == 1


def test_the_quarantine_is_paged(desk):
    for n in range(53):
        hold(desk.site.quarantine, f"user{n % 2}@site.test", age=n)
    assert len(every_page(desk, "/quarantine")) == 53
    assert len(every_page(desk, "/quarantine?recipient=USER1@site.test")) == 26


def test_stored_spam_is_grouped(desk_on_each_store):
    desk = desk_on_each_store
    loans, pills = (words(vocabulary, 0, 80) for vocabulary in (SPAM_WORDS, OTHER_WORDS))
    for n in range(3):
        desk.receive(mail(f"{loans} {n}", "loans"), "a@site.test")
    desk.site.teach(mail(pills, "pills"), True)
    desk.receive(mail(f"{pills} today", "pills"))
    mistake = mail(words(HAM_WORDS, 0), "minutes")
    desk.receive(mistake, "a@site.test")
    desk.site.teach(mistake, False)
    assert wait_for(lambda: desk.texts("/campaigns", ".card h2")) == ["3 loans", "2 pills"]


def test_models_are_rolled_back_and_forward(trained, sink):
    with Desk(trained, sink) as desk:
        version, _ = desk.log_in().texts("/models", "td code")
        assert desk.texts("/models", "td")[1:4] == ["tsvm-nb", "150", "150"]
        for name in ("starter", version):
            desk.post("/models", version=name)
            assert trained.check(ham(1))["model"] == name
        assert "there is no version" in texts(desk.post("/models", version="../x"), ".notice")[0]


GBK_HEAD = "Subject: note\nContent-Type: text/plain; charset=gbk\n\n"


@pytest.mark.parametrize(
    ("pasted", "shown"),
    [
        ("Note: 代开发票", "Note: 代开发票"),
        (f"{GBK_HEAD}代开发票", "代开发票"),
        (f"{GBK_HEAD}代开发票🦁", "代开发票🦁"),
    ],
)
def test_pasted_text_is_read_as_it_looks(desk, pasted, shown):
    assert texts(desk.post("/check", text=pasted), "#message > pre") == [shown]


def test_an_upload_gets_the_verdict_of_the_command_and_can_be_taught(desk):
    raw = sample("zh-spam")
    response = desk.post("/check", files={"file": ("mail.eml", raw)})
    assert texts(response, "#reasons b") == [f"{desk.operator.check(raw)['score']:+.1f}"]
    packed = LexborHTMLParser(response.text).css_first("[name=packed]").attributes["value"]
    assert base64.urlsafe_b64decode(packed) == raw
    desk.post("/check/teach", packed=packed, lesson="ham")
    assert desk.operator.check(raw)["action"] == "accept"


def test_a_store_that_is_down_is_named_only_to_operators(operator, sink, postgresql):
    operator.configure(store=postgresql.new_database())
    with Desk(operator, sink) as desk:
        with desk.log_in().site.database.transaction() as connection:
            connection.exec_driver_sql("DROP TABLE hourly_counts, login_attempts")
        assert "cannot use postgresql://" in desk.client.get("/").text
        response = desk.post("/login", name="a", password="b")
        assert (response.status_code, "postgresql" in response.text) == (503, False)
