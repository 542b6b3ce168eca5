"""Mail through a real Postfix, in each of the three modes that deploy/ offers."""

import base64
import re
import subprocess
from dataclasses import dataclass

import dkim
import pytest

from support import require_program, sample, wait_for
from support.gateway import Gateway, connect, transact
from support.postfix import SIZE_LIMIT, Postfix
from support.sink import Sink

OUTSIDER, OFFICE = "127.0.0.9", "127.0.0.20"


@dataclass
class Site:
    mode: str
    postfix: Postfix
    gateway: Gateway
    sink: Sink

    def send(self, message: bytes, source: str = OUTSIDER, recipient="wang@site.test") -> int:
        with connect(self.postfix.port, source) as smtp:
            return transact(smtp, message, recipient)

    def logs(self) -> str:
        return self.postfix.log() + self.gateway.log()

    def delivered(self):
        wait_for(self.sink.messages.qsize, self.logs)
        return self.sink.next_message()


@pytest.fixture(scope="module", params=["after-queue", "before-queue", "milter"])
def running_site(request, tmp_path_factory):
    mode = request.param
    gateway = Gateway(tmp_path_factory.mktemp(mode), workers=2, skip_networks=[OFFICE])
    with Sink() as sink, Postfix(mode, sink.port, gateway.port, gateway.milter_port) as postfix:
        # Also in after-queue mode: the queue ID alone must keep spam from bouncing.
        gateway.configure(next_hop=f"127.0.0.1:{postfix.return_port}", mode="before-queue")
        with gateway:
            yield Site(mode, postfix, gateway, sink)


@pytest.fixture
def site(running_site):
    yield running_site
    postfix = running_site.postfix
    wait_for(lambda: not postfix.run("postqueue", "-j"), running_site.logs)
    assert "status=bounced" not in postfix.log()
    assert running_site.sink.messages.empty(), "a duplicate or a bounce arrived"
    assert "Traceback" not in running_site.gateway.log()


def test_postfix_knows_every_setting(site):
    assert "warning" not in site.postfix.run("postconf", "-n")


@pytest.mark.parametrize("name", ["en-ham", "zh-ham"])
def test_ham_arrives_intact(site, name):
    message = b"X-Keep: me\r\n" + sample(name) + b".\r\n..dots\r\n" + b"long " * 900 + b"\r\n"
    assert site.send(message) == 250
    received = site.delivered()
    assert received.data.endswith(message)
    assert received.header("X-Spam-Flag") == ["NO"]
    assert f"client={OUTSIDER} from=<li@sender.test> to=<wang@site.test>" in site.gateway.log()


def test_spam_is_tagged_in_the_subject_too_if_asked(site):
    site.gateway.reload(thresholds={"reject": None}, subject_tag="[SPAM]")
    try:
        assert site.send(sample("gtube")) == 250
        received = site.delivered()
    finally:
        site.gateway.reload(thresholds={}, subject_tag="")
    assert received.header("X-Spam-Flag") == ["YES"]
    assert received.header("Subject") == ["[SPAM] Testing the spam filter"]


def test_reject_level_spam_is_refused_before_the_queue_and_tagged_after_it(site):
    code = site.send(sample("gtube"))
    if site.mode == "after-queue":
        assert code == 250
        assert site.delivered().header("X-Spam-Flag") == ["YES"]
    else:
        assert code == 550


def test_forged_verdicts_are_removed(site):
    forged = b"X-Spam-Flag: YES\r\nx-spam-flag: maybe\r\nX-SPAM-Report: one\r\n\ttwo\r\n"
    assert site.send(forged + sample("en-ham")) == 250
    received = site.delivered()
    assert received.header("X-Spam-Flag") == ["NO"]
    assert received.header("X-Spam-Report") == []
    assert received.data.endswith(sample("en-ham"))


@pytest.fixture(scope="module")
def dkim_keys():
    def openssl(*arguments, stdin=None):
        command = [require_program("openssl"), *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout

    private = openssl("genrsa", "2048")
    public = openssl("rsa", "-pubout", "-outform", "DER", stdin=private)
    return private, b"v=DKIM1; p=" + base64.b64encode(public)


def test_dkim_signature_survives(site, dkim_keys):
    private, record = dkim_keys
    message = b"Cc:   odd@site.test,\r\n \t spacing@site.test  \r\n" + sample("zh-ham")
    message += b".\r\n" + b"x" * 3000 + b" \r\n"
    strictest = (b"simple", b"simple")
    signature = dkim.sign(message, b"s", b"example.org", private, canonicalize=strictest)
    assert site.send(signature + message) == 250
    received = site.delivered()
    assert received.header("X-Spam-Flag")
    assert dkim.verify(received.data, dnsfunc=lambda name, timeout: record)


def test_envelope_survives(site):
    with connect(site.postfix.port, OUTSIDER) as smtp:
        smtp.command_encoding = "utf-8"
        assert smtp.docmd("MAIL FROM:<> SMTPUTF8 RET=HDRS ENVID=Case+2BKept")[0] == 250
        assert smtp.docmd("RCPT TO:<王@site.test> NOTIFY=DELAY ORCPT=rfc822;Old@a.test")[0] == 250
        assert smtp.data(sample("zh-ham"))[0] == 250
    mail, rcpt = (set(command.split()) for command in site.delivered().commands)
    assert mail >= {"FROM:<>", "SMTPUTF8", "RET=HDRS", "ENVID=Case+2BKept"}
    assert rcpt >= {"TO:<王@site.test>", "NOTIFY=DELAY", "ORCPT=rfc822;Old@a.test"}


def test_aliases_are_expanded_once(site):
    assert site.send(sample("en-ham"), recipient="team@site.test") == 250
    recipients = re.findall(r"RCPT TO:<(\w+)", "".join(site.delivered().commands))
    assert sorted(recipients) == ["archive", "team"]


def test_mail_at_the_size_limit_never_bounces(site):
    def padded(size):
        lines, spare = divmod(size - len(sample("en-ham")) - 2, 2000)
        return sample("en-ham") + (b"x" * 1998 + b"\r\n") * lines + b"y" * spare + b"\r\n"

    # Closes in on the largest message that Postfix accepts, which our headers then enlarge.
    sizes = range(SIZE_LIMIT + 100, SIZE_LIMIT - 3000, -100)
    largest = next(size for size in sizes if site.send(padded(size)) == 250)
    assert site.delivered().data.endswith(padded(largest))


def test_only_listed_networks_count_as_the_site(site):
    assert site.send(sample("gtube"), source=OFFICE) == 250
    assert b"X-Spam" not in site.delivered().data
    assert site.send(sample("en-ham"), source="127.0.0.1") == 250
    assert site.delivered().header("X-Spam-Flag") == ["NO"]


def test_nothing_is_lost_while_postlion_is_down(site):
    assert site.gateway.stop() == 0
    try:
        with connect(site.postfix.submission_port) as smtp:
            assert transact(smtp, sample("gtube"), "friend@elsewhere.test") == 250
        assert b"X-Spam" not in site.delivered().data
        site.postfix.run("sendmail", "wang@site.test", stdin=sample("gtube"))
        assert b"X-Spam" not in site.delivered().data

        code = site.send(sample("en-ham"))
        if site.mode == "after-queue":
            assert code == 250
            wait_for(lambda: '"deferred"' in site.postfix.run("postqueue", "-j"), site.logs)
        else:
            assert code == 451
    finally:
        site.gateway.start()
    if site.mode == "after-queue":
        site.postfix.run("postqueue", "-f")
    else:
        assert site.send(sample("en-ham")) == 250
    assert site.delivered().header("X-Spam-Flag") == ["NO"]


@pytest.mark.parametrize("mode", ["after-queue", "milter"])
def test_local_mail_is_not_scored_even_where_a_site_filters_it(mode, sink, tmp_path):
    gateway = Gateway(tmp_path)
    postfix = Postfix(mode, sink.port, gateway.port, gateway.milter_port)
    gateway.configure(next_hop=f"127.0.0.1:{postfix.return_port}")
    if mode == "milter":
        postfix.run("postconf", f"non_smtpd_milters=inet:127.0.0.1:{gateway.milter_port}")
    else:
        postfix.run("postconf", f"content_filter=postlion:[127.0.0.1]:{gateway.port}")
    with gateway, postfix:
        postfix.run("sendmail", "wang@site.test", stdin=sample("gtube"))
        assert b"X-Spam" not in sink.next_message().data
        wait_for(lambda: "skip id=" in gateway.log(), gateway.log)


def test_held_mail_is_released_once_and_not_caught_again(site, monkeypatch):
    monkeypatch.setattr("socket.gethostname", lambda: "client.test")  # Port 25 takes no other.
    site.gateway.reload(thresholds={"quarantine": 10, "reject": None})
    wait_for(lambda: len(site.gateway.workers()) == 2)
    try:
        operator, raw = site.gateway.operator(), sample("gtube")
        # A milter-only site may have no port but the one that the milter watches.
        ports = [site.postfix.return_port] + [site.postfix.port] * (site.mode == "milter")
        for port in ports:
            assert site.send(raw) == 250
            (held,) = wait_for(operator.held, site.logs)
            assert site.sink.messages.empty()
            operator.configure(next_hop=f"127.0.0.1:{port}")
            operator.run("quarantine", "release", held["id"])
            received = site.delivered()
            assert received.data.endswith(raw)
            assert not received.header("X-Spam-Flag")
            assert operator.held() == []
    finally:
        site.gateway.reload(thresholds={})
