"""Digests, and the links in them."""

import email
import email.policy
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from postlion.console.digest import Digests
from support import free_port
from support.desk import Desk, texts
from support.mailbox import Operator, mail, spam

WANG, LI = "wang@site.test", "Li@cn.site.test"


def digests(sink) -> dict[str, email.message.EmailMessage]:
    found = {}
    while not sink.messages.empty():
        received = sink.next_message()
        sender, recipient = received.commands
        assert sender.startswith("MAIL FROM:<>")
        found[recipient[9:-1]] = email.message_from_bytes(
            received.data, policy=email.policy.default
        )
    return found


def links(digest) -> list[str]:
    return re.findall(r"http://console\.test/release/\S+", digest.get_body(["plain"]).get_content())


@pytest.fixture
def link(desk, sink) -> str:
    """Wang's, to a message that is also held for Li."""
    desk.receive(spam(1, subject="offer"), WANG, LI)
    desk.operator.run("digest", WANG)
    (only,) = links(digests(sink)[WANG])
    return only


def test_each_recipient_hears_once_of_their_own_mail(desk_on_each_store, sink):
    desk, operator = desk_on_each_store, desk_on_each_store.operator
    operator.configure(digest={"languages": {"cn.site.test": "zh"}, "sender": "help@site.test"})
    desk.receive(spam(1, subject="for both"), WANG, LI)
    desk.receive(spam(2, subject="代开发票"), LI)
    assert operator.run("digest", "--dry-run").count("Would tell") == 2
    assert not digests(sink)

    operator.run("digest")
    sent = digests(sink)
    assert sent[WANG]["Subject"] == "1 message was held as spam"
    assert sent[LI]["Subject"] == "您有 2 封邮件被隔离"
    assert (sent[LI]["To"], sent[LI]["From"]) == (LI, "postlion <help@site.test>")
    for kind in ("plain", "html"):
        assert "代开发票" in sent[LI].get_body([kind]).get_content()
        assert "代开发票" not in sent[WANG].get_body([kind]).get_content()
    assert texts(desk.browser().get(links(sent[LI])[0]), "h1") == ["要放行这封邮件吗？"]

    assert "nothing new" in operator.run("digest")
    desk.receive(spam(3), WANG)
    assert operator.run("digest") == f"Told {WANG} of 1 message.\n"
    assert operator.run("digest", "--again", WANG) == f"Told {WANG} of 2 messages.\n"


def test_gateways_that_send_together_send_one(desk_on_each_store, sink):
    desk_on_each_store.receive(spam(1), WANG)
    senders = [Digests(desk_on_each_store.site.settings) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda sender: list(sender.send((), False, False)), senders))
    assert sink.messages.qsize() == 1


def test_a_digest_that_fails_is_sent_the_next_time(desk, sink):
    desk.receive(spam(1), WANG, LI)
    desk.operator.configure(next_hop=f"127.0.0.1:{free_port()}")
    assert "cannot send digests" in desk.operator.error("digest")
    desk.operator.configure(next_hop=sink.address)
    sink.faults[f"RCPT TO:<{LI}"] = "450 4.2.0 Busy"
    assert "Busy" in desk.operator.error("digest")
    assert list(digests(sink)) == [WANG]
    sink.faults.clear()
    desk.operator.run("digest")
    assert list(digests(sink)) == [LI]


def test_a_link_releases_no_program(operator, sink):
    operator.configure(chain=["attachments"])
    with Desk(operator, sink) as desk:
        desk.receive(b"Content-Type: application/octet-stream; name=pay.pdf.exe\n\nMZ", WANG)
        operator.run("digest")
        (link,) = links(digests(sink)[WANG])
        page = desk.browser().get(link)
        assert (page.status_code, "dangerous file" in page.text) == (403, True)
        assert desk.browser().post(link).status_code == 403
        assert len(operator.held()) == 1


def test_mail_text_stays_text(desk, sink):
    subject = "=?utf-8?q?<img_src=3Dx>=0D=0ABcc:_x@site.test=0D=0A.=0D=0A?="
    desk.receive(mail("text", subject), "王@site.test", '"a b"@site.test')
    desk.operator.run("digest")
    sent = digests(sink)
    assert sorted(sent) == ['"a b"@site.test', "王@site.test"]
    for digest in sent.values():
        assert "&lt;img src=x&gt;" in digest.get_body(["html"]).get_content()
        assert "\nBcc" not in digest.get_body(["plain"]).get_content()


def test_opening_changes_nothing_and_the_button_releases_once_to_its_recipient(desk, sink, link):
    visitor = desk.browser()
    assert visitor.head(link).status_code == 200
    page = visitor.get(link)
    assert "offer" in texts(page, "dd")
    assert LI.lower() not in page.text.lower()
    assert sink.messages.empty()

    assert visitor.post(link, data={"recipient": LI, "everybody": "yes"}).status_code == 200
    assert [c for c in sink.next_message().commands if "RCPT" in c] == [
        f"RCPT TO:<{WANG}> NOTIFY=NEVER"
    ]
    assert visitor.post(link).status_code == 410
    assert desk.operator.held()[0]["recipients"] == [LI]
    assert visitor.get("/quarantine").url.path == "/login"
    assert desk.operator.run("forget", "--user", WANG) == "Forgot 1 correction.\n"


def test_an_altered_foreign_or_old_link_releases_nothing(desk, sink, link, tmp_path, monkeypatch):
    desk.operator.run("digest", LI)
    (of_li,) = links(digests(sink)[LI])
    spliced = f"{of_li.rpartition('.')[0]}.{link.rpartition('.')[2]}"
    for false in (spliced, link[:-5], "/release/%ff"):
        assert desk.browser().post(false).status_code == 403
    (tmp_path / "other").mkdir()
    with Desk(Operator(tmp_path / "other"), sink) as other_site:
        assert other_site.browser().post(link).status_code == 403
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert "expired" in desk.browser().post(link).text
    assert sink.messages.empty()


def test_a_link_works_on_another_gateway(tmp_path, sink, postgresql):
    store = postgresql.new_database()
    first, second = (Operator(tmp_path, f"{n}.yaml", state_dir=n, store=store) for n in "ab")
    with Desk(first, sink) as one, Desk(second, sink) as other:
        one.receive(spam(1), WANG)
        first.run("digest")
        assert other.browser().post(links(digests(sink)[WANG])[0]).status_code == 200
    assert sink.next_message().data == spam(1).replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    ("console", "words"), [({}, "set console.url"), ({"url": "https://a.test/x"}, "with no path")]
)
def test_it_needs_the_address_of_the_console(operator, console, words):
    operator.configure(console=console)
    assert words in operator.error("digest")
