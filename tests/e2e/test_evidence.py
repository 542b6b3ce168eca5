"""Authentication, lists and replies behind a real Postfix, in each of its three modes."""

import re
from dataclasses import dataclass

import pytest

from support import REPO, wait_for
from support.dns import NameServer
from support.evidence import letter
from support.gateway import Gateway, connect, transact
from support.postfix import Postfix
from support.sink import Received, Sink

SENDER, OUTSIDER, OFFICE = "127.0.0.8", "127.0.0.9", "127.0.0.1"
RECORDS = {"sender.test": f"v=spf1 ip4:{SENDER} -all", "_dmarc.sender.test": "v=DMARC1; p=reject"}
SETTINGS = {
    "mode": "before-queue",
    "workers": 2,
    "skip_networks": [OFFICE],
    "chain": [{"filter": "auth", "authserv_id": "mx.site.test"}, "replies", "lists"],
    "recipients": {"strict@site.test": {"block": ["sender.test"]}},
}


@dataclass
class Site:
    mode: str
    postfix: Postfix
    gateway: Gateway
    sink: Sink

    def send(self, raw: bytes, source=SENDER, to=("wang@site.test",), sender="li@sender.test"):
        with connect(self.postfix.port, source) as smtp:
            smtp.mail(sender)
            assert all(smtp.rcpt(address)[0] == 250 for address in to)
            return smtp.data(raw)[0]

    def deliver(self, *arguments, **keywords) -> Received:
        assert self.send(*arguments, **keywords) == 250
        wait_for(self.sink.messages.qsize, lambda: self.postfix.log() + self.gateway.log())
        return self.sink.next_message()


@pytest.fixture(scope="module", params=["after-queue", "before-queue", "milter"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    gateway = Gateway(folder, **SETTINGS)
    with (
        NameServer(folder, RECORDS, {}) as dns,
        Sink() as sink,
        Postfix(request.param, sink.port, gateway.port, gateway.milter_port) as postfix,
    ):
        next_hop = f"127.0.0.1:{postfix.return_port}"
        gateway.configure(next_hop=next_hop, dns={"servers": [dns.address]})
        with gateway:
            yield Site(request.param, postfix, gateway, sink)
            wait_for(lambda: not postfix.run("postqueue", "-j"), postfix.log)
        assert sink.messages.empty(), "a duplicate or a bounce arrived"


@pytest.mark.parametrize(("source", "outcome"), [(SENDER, "pass"), (OUTSIDER, "fail")])
def test_results_are_written_and_forged_ones_removed(site, source, outcome):
    others = "mx.list.test; spf=pass smtp.helo=mx.site.test"
    raw = letter(
        "li@sender.test",
        "Authentication-Results: mx.site.test; dmarc=pass",
        f"Authentication-Results: {others}",
        "authentication-results:\r\n\t(a; comment) MX.Site.Test. 1;\r\n\tdkim=pass",
        'Authentication-Results : "mx.site.test"; spf=pass',
    )
    received = site.deliver(raw, source)
    assert [" ".join(value.split()) for value in received.header("Authentication-Results")] == [
        f"mx.site.test; spf={outcome} smtp.mailfrom=sender.test; dkim=none; "
        f"dmarc={outcome} (p=reject) header.from=sender.test",
        others,
    ]
    assert received.data.lower().count(b"authentication-results") == 2


def test_recipients_who_disagree_all_get_one_copy(site):
    received = site.deliver(letter(), to=["strict@site.test", "wang@site.test"])
    assert received.header("X-Spam-Flag") == ["NO"]
    assert sum(command.startswith("RCPT") for command in received.commands) == 2
    if site.mode == "after-queue":
        assert site.deliver(letter(), to=["strict@site.test"]).header("X-Spam-Flag") == ["YES"]
    else:
        assert site.send(letter(), to=["strict@site.test"]) == 550


def test_reply_gets_credit_even_after_a_restart(site):
    question = letter("wang@site.test", "Message-ID: <1@site.test>")
    reply = letter("li@sender.test", "In-Reply-To: <1@site.test>")
    site.deliver(question, OUTSIDER)  # Only the site's own mail is noted.
    assert site.deliver(reply).header("X-Spam-Score") == ["0.00"]
    site.deliver(question, OFFICE, ["li@sender.test"], "wang@site.test")
    site.gateway.stop()
    site.gateway.start()
    assert site.deliver(reply).header("X-Spam-Score") == ["-6.00"]


def test_documented_way_to_note_outgoing_mail_never_holds_it_up(tmp_path):
    gateway = Gateway(tmp_path, skip_networks=[OFFICE], chain=["replies"])
    [line] = re.findall(r"(?m)^postlion_outgoing = .*", (REPO / "docs/policy.md").read_text())
    with Sink() as sink:
        postfix = Postfix("milter", sink.port, gateway.port, gateway.milter_port)
        service = f"127.0.0.1:{postfix.submission_port}/inet"
        postfix.run("postconf", "-e", line.replace("10027", str(gateway.milter_port)))
        postfix.run("postconf", "-P", f"{service}/smtpd_milters=$postlion_outgoing")

        def submit() -> int:
            with connect(postfix.submission_port) as smtp:
                return transact(smtp, letter("wang@site.test", "Message-ID: <1@site.test>"))

        with postfix:
            with gateway:
                assert submit() == 250
            assert (tmp_path / "state/sent.hashes").exists()
            assert submit() == 250
