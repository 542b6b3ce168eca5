"""The SMTP proxy as its client and its next hop see it."""

import socket

import pytest

from support import PATIENCE, free_port, sample, wait_for
from support.gateway import Gateway, connect, transact
from support.sink import HANG_UP, STALL, Sink

HAM, GTUBE = sample("en-ham"), sample("gtube")
ENVELOPE = b"MAIL FROM:<li@sender.test>\r\nRCPT TO:<wang@site.test>\r\nDATA\r\n"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    settings = {"mode": "before-queue", "skip_networks": ["192.0.2.0/24", "2001:db8::/32"]}
    settings |= {"max_message_size": 2_000_000}
    folder = tmp_path_factory.mktemp("proxy")
    with Sink() as sink, Gateway(folder, next_hop=sink.address, **settings) as gateway:
        yield gateway, sink


@pytest.fixture
def gateway(running):
    yield running[0]
    assert "Traceback" not in running[0].log()


@pytest.fixture
def hop(running):
    sink = running[1]
    yield sink
    sink.faults.clear()
    assert sink.messages.empty()


def codes(gateway: Gateway, dialogue: bytes) -> list[int]:
    """Send everything at once, and return the code of each reply between EHLO and QUIT."""
    with socket.create_connection(("127.0.0.1", gateway.port), PATIENCE) as client:
        client.sendall(b"EHLO client.test\r\n" + dialogue + b"QUIT\r\n")
        with client.makefile("rb") as replies:
            return [int(line[:3]) for line in replies if line[3:4] == b" "][2:-1]


@pytest.mark.parametrize(
    ("name", "flag"), [("en-ham", "NO"), ("zh-ham", "NO"), ("en-spam", "YES"), ("zh-spam", "YES")]
)
def test_samples_get_their_verdict(gateway, hop, name, flag):
    assert gateway.send(sample(name)) == 250
    assert hop.next_message().header("X-Spam-Flag") == [flag]


def test_envelope_and_bytes_pass_unchanged(gateway, hop):
    commands = [
        "XFORWARD NAME=[UNAVAILABLE] ADDR=IPV6:2001:db9::1 HELO=a+20b SOURCE=REMOTE",
        "MAIL FROM:<> BODY=8BITMIME SMTPUTF8 RET=hdrs ENVID=MiXed AUTH=<>",
        'RCPT TO:<"odd> name"@site.test> NOTIFY=SUCCESS,FAILURE ORCPT=rfc822;' + "o" * 600,
        "RCPT TO:<王@例子.test>",
    ]
    message = HAM + "会议\r\n.\r\n".encode("gbk") + b"\0" + b"long" * 200_000 + b"\r\n"
    with gateway.connect() as smtp:
        smtp.command_encoding = "utf-8"
        assert [smtp.docmd(command)[0] for command in commands] == [250] * 4
        assert smtp.data(message) == (250, b"2.0.0 queued as SINK1")
    received = hop.next_message()
    assert received.commands == commands
    assert received.data.startswith(b"X-Spam-Flag: ")
    assert received.data.endswith(message)


def test_pipelined_messages_stay_apart(gateway, hop):
    dialogue = ENVELOPE + b".\r\n" + ENVELOPE + b"..first\r\n.\r\n"
    assert codes(gateway, dialogue) == [250, 250, 354, 250] * 2
    assert b"first" not in hop.next_message().data
    assert hop.next_message().data.endswith(b"\r\n.first\r\n")


@pytest.mark.parametrize("fake_end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n"])
def test_no_second_message_can_be_smuggled(gateway, hop, fake_end):
    message = b"Subject: one\r\n\r\nhi" + fake_end + ENVELOPE + b"smuggled\r\n"
    assert codes(gateway, ENVELOPE + message + b".\r\n") == [250, 250, 354, 250]
    assert hop.next_message().data.endswith(ENVELOPE + b"smuggled\r\n")


def test_verdict_cannot_hide_behind_a_bare_line_end(gateway, hop):
    codes(gateway, ENVELOPE + b"A: b\rX-Spam-Flag: forged\nC: d\r\n\r\n.\r\n")
    assert hop.next_message().data.endswith(b"\r\nA: b\r\nC: d\r\n\r\n")


def test_bad_commands_get_an_answer_and_spoil_nothing(gateway, hop):
    answers = {
        b"RCPT TO:<a@b>": 503,
        b"DATA": 503,
        b"MAIL": 501,
        b"MAIL FROM:<a@b>\rRCPT TO:<c@d>": 501,
        b"XFORWARD LOGIN=root": 501,
        b"NOOP " + b"x" * 1_000_000: 500,
        b"AUTH PLAIN": 500,
    }
    dialogue = b"".join(command + b"\r\n" for command in answers) + ENVELOPE + HAM + b".\r\n"
    assert codes(gateway, dialogue) == [*answers.values(), 250, 250, 354, 250]
    assert hop.next_message().data.endswith(HAM)


def test_each_recipient_gets_the_next_hops_answer(gateway, hop):
    hop.faults["RCPT TO:<gone"] = "550-5.1.1 No such\r\n550 5.1.1 user"
    with gateway.connect() as smtp:
        refused = smtp.sendmail("li@sender.test", ["gone@site.test", "wang@site.test"], HAM)
    assert refused == {"gone@site.test": (550, b"5.1.1 No such\n5.1.1 user")}
    assert len(hop.next_message().commands) == 2


@pytest.mark.parametrize("step", ["MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("reply", ["452 4.3.1 Full", "554 5.7.1 No"])
def test_next_hops_refusal_is_passed_on(gateway, hop, step, reply):
    hop.faults[step] = reply
    assert gateway.send(HAM) == int(reply[:3])


@pytest.mark.parametrize("step", ["greeting", "EHLO", "XFORWARD", "MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("fault", [HANG_UP, "421 Going down", "not SMTP", "399 Eh"])
def test_broken_next_hop_defers_and_recovers(gateway, hop, step, fault):
    hop.drop_connections()
    hop.faults[step] = fault
    assert gateway.send(HAM, "ADDR=203.0.113.9") == 451
    hop.faults.clear()
    assert gateway.send(HAM) == 250
    assert hop.next_message().data.endswith(HAM)


def test_no_command_after_a_fault_gets_a_permanent_refusal(gateway, hop):
    hop.faults["RCPT"] = HANG_UP
    dialogue = b"MAIL FROM:<>\r\nRCPT TO:<a@site.test>\r\nRCPT TO:<b@site.test>\r\nDATA\r\n"
    assert codes(gateway, dialogue) == [250, 451, 451, 451]


def test_250_to_data_is_not_taken_for_delivery(gateway, hop):
    hop.faults["DATA"] = "250 Ok"
    assert gateway.send(HAM) == 451


def test_a_spare_reply_is_not_taken_for_the_next_commands(gateway, hop):
    hop.faults["DATA"] = "354 Go on\r\n250 Ok"
    assert gateway.send(HAM) == 451


def test_stalled_or_absent_next_hop_defers(start_gateway, sink):
    gateway = start_gateway(next_hop_timeout=0.2)
    sink.faults["."] = STALL
    assert gateway.send(HAM) == 451
    gateway.reload(next_hop=f"127.0.0.1:{free_port()}")
    assert gateway.send(HAM) == 451
    assert "timed out" in gateway.log()
    assert "refused" in gateway.log()


def test_reused_connection_carries_nothing_over(gateway, hop):
    assert gateway.send(GTUBE, "ADDR=203.0.113.9") == 550
    connections = len(hop.connections)
    assert gateway.send(HAM) == 250
    assert len(hop.connections) == connections
    assert [command[:4] for command in hop.next_message().commands] == ["MAIL", "RCPT"]


def test_abandoned_message_is_not_delivered(gateway, hop):
    smtp = gateway.connect()
    smtp.send(ENVELOPE + b"Subject: half\r\n\r\n")
    assert [smtp.getreply()[0] for _ in range(3)] == [250, 250, 354]
    smtp.close()
    assert gateway.send(HAM) == 250
    assert hop.next_message().data.endswith(HAM)


def test_queued_mail_is_never_refused_as_spam(gateway, hop, start_gateway, sink):
    assert gateway.send(GTUBE, "ADDR=203.0.113.9 IDENT=4F2A1") == 250
    assert hop.next_message().header("X-Spam-Flag") == ["YES"]
    assert start_gateway(mode="after-queue").send(GTUBE) == 250
    received = sink.next_message()
    assert received.header("X-Spam-Level") == ["*" * 50]
    assert received.header("X-Spam-Status")[0].startswith("Yes, score=")


def test_oversized_mail_is_refused_unless_that_would_bounce_it(gateway, hop):
    huge = HAM + b"x" * 2_000_000 + b"\r\n"
    assert gateway.send(huge) == 552
    assert gateway.send(huge, "ADDR=203.0.113.9 IDENT=4F2A1") == 452


@pytest.mark.parametrize("xforward", ["ADDR=192.0.2.7", "ADDR=IPv6:2001:DB8::7", "SOURCE=LOCAL"])
def test_own_mail_passes_untouched(gateway, hop, xforward):
    with gateway.connect() as smtp:
        smtp.docmd("XFORWARD", xforward)
        assert transact(smtp, GTUBE) == 250
        assert transact(smtp, GTUBE) == 550  # XFORWARD holds for one message only.
    assert hop.next_message().data == GTUBE


@pytest.mark.parametrize(
    "xforward",
    [
        "ADDR=127.0.0.1 IDENT=4F2A1 SOURCE=LOCAL",
        "ADDR=[UNAVAILABLE] PROTO=ESMTP IDENT=4F2A1 SOURCE=LOCAL",
        "ADDR=203.0.113.9 HELO=x+20ADDR+3D192.0.2.7",
        "SOURCE=REMOTE",
    ],
)
def test_other_mail_is_scored(gateway, hop, xforward):
    assert gateway.send(HAM, xforward) == 250
    assert hop.next_message().header("X-Spam-Flag")


def test_skip_networks_never_means_postfix_itself(start_gateway, sink):
    assert start_gateway(skip_networks=["127.0.0.0/8"]).send(HAM) == 250
    assert sink.next_message().header("X-Spam-Flag")


def test_only_what_the_next_hop_honours_is_offered_or_used(start_gateway, sink):
    sink.extensions = ["SIZE 5000", "STARTTLS", "XFORWARD ADDR"]
    with start_gateway().connect() as smtp:
        assert set(smtp.esmtp_features) == {"pipelining", "size", "xforward"}
        assert smtp.esmtp_features["size"] == "5000"
        smtp.docmd("XFORWARD ADDR=203.0.113.9 PORT=25")
        assert transact(smtp, HAM) == 250
    assert sink.next_message().commands[0] == "XFORWARD ADDR=203.0.113.9"


def test_strangers_and_silent_clients_are_turned_away(start_gateway):
    gateway = start_gateway(allowed_clients=["127.0.0.1"], client_timeout=0.5)
    with pytest.raises(OSError, match="allowed_clients"):
        connect(gateway.port, source="127.0.0.9")
    assert gateway.connect().getreply() == (421, b"4.4.2 Timed out")


def test_log_line_is_one_line_without_content(gateway, hop):
    with gateway.connect() as smtp:
        smtp.docmd("XFORWARD ADDR=203.0.113.9 IDENT=LOG+0Aforged")
        smtp.docmd('MAIL FROM:<"a score=0\x1b[2J"@b.test>')
        smtp.rcpt("wang@site.test")
        smtp.data(GTUBE)
    hop.next_message()
    line = wait_for(lambda: [line for line in gateway.log().split("\n") if "id=LOG" in line])[0]
    assert r'id=LOG\nforged client=203.0.113.9 from=<"a\x20score=0\x1b[2J"@b.test>' in line
    assert " tag score=" in line
    assert "tests=gtube:1000.00" in line
    assert "test string" not in gateway.log()


def test_maildir_receives_mail_and_defers_when_it_cannot(start_gateway):
    gateway = start_gateway(next_hop="maildir:box")
    assert gateway.send(HAM) == 250
    (saved,) = (gateway.folder / "box/new").iterdir()
    assert saved.read_bytes().endswith(HAM)
    (gateway.folder / "box/tmp").rmdir()
    (gateway.folder / "box/tmp").touch()
    assert gateway.send(HAM) == 451
