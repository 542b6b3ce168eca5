import socket
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postlion.gateway.milter_wire import CONTINUE, MilterError, MilterSession
from support import PATIENCE, sample
from support.gateway import Gateway
from support.milter import MilterClient, connection, frame, negotiation, packet, transaction
from support.sink import Sink

HAM, GTUBE = sample("en-ham"), sample("gtube")


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("milter")
    settings = {"skip_networks": ["192.0.2.0/24"], "max_message_size": 200_000}
    with Sink() as sink, Gateway(folder, next_hop=sink.address, **settings) as gateway:
        yield gateway, sink


@pytest.fixture
def gateway(running):
    return running[0]


@pytest.mark.parametrize("name", ["en-ham", "zh-ham", "en-spam", "zh-spam"])
def test_score_is_the_same_as_through_smtp(running, name):
    gateway, sink = running
    gateway.send(sample(name))
    with MilterClient(gateway.milter_port) as milter:
        reply, headers = milter.send(sample(name))
    assert reply == b"c"
    assert [headers["X-Spam-Score"]] == sink.next_message().header("X-Spam-Score")


def test_login_spares_one_message_only(gateway):
    with MilterClient(gateway.milter_port) as milter:
        assert milter.send(GTUBE, login=b"wang") == (b"c", {})
        assert milter.send(GTUBE)[0].startswith(b"y550 5.7.1 ")


@pytest.mark.parametrize(
    ("client", "is_scored"),
    [
        (connection(b"192.0.2.7"), False),
        (connection(b"127.0.0.1", b"localhost", port=0), False),
        (connection(b"127.0.0.1", b"localhost"), True),
        (connection(b"203.0.113.9", b"localhost", port=0), True),
        (packet(b"C", b"unknown"), True),
    ],
)
def test_whose_mail_is_scored(gateway, client, is_scored):
    with MilterClient(gateway.milter_port, client) as milter:
        assert bool(milter.send(HAM)[1]) == is_scored


def test_aborted_message_leaves_nothing_behind(gateway):
    with MilterClient(gateway.milter_port) as milter:
        milter.socket.sendall(transaction(GTUBE).removesuffix(packet(b"E")) + packet(b"A") * 2)
        assert milter.send(HAM)[1]["X-Spam-Flag"] == "NO"


def test_messages_sent_ahead_are_answered_in_order(gateway):
    with MilterClient(gateway.milter_port) as milter:
        milter.socket.sendall(transaction(GTUBE) + transaction(HAM) + packet(b"Q"))
        assert [milter.answer()[0][:1] for _ in range(3)] == [b"y", b"c", b""]


def test_oversized_message_is_judged_by_its_start(gateway):
    padding = b"padding\r\n" * 50_000
    with MilterClient(gateway.milter_port) as milter:
        assert milter.send(GTUBE + padding)[0].startswith(b"y550")
        assert milter.send(HAM + padding)[0] == b"c"


def test_another_protocol_is_hung_up_on(gateway):
    with socket.create_connection(("127.0.0.1", gateway.milter_port), PATIENCE) as client:
        client.sendall(b"EHLO client.test\r\n")
        assert client.recv(100) == b""
    assert "dropping a milter connection" in gateway.log()


def test_message_is_rebuilt_exactly_from_single_bytes():
    raw = b"Subject:  two\r\n\tlines \r\nTight:x\r\nEmpty:\r\n\r\n.body\r\n"
    session = MilterSession(1000)
    for byte in negotiation() + connection() + transaction(raw):
        session.feed(bytes([byte]))
        message = session.next_message()
    assert message.take_content() == raw
    assert (message.envelope.client_address, message.envelope.queue_id) == ("203.0.113.9", "QUEUE1")


def test_peer_without_the_newer_flags_gets_replies_and_unpadded_values():
    session = MilterSession(1000)
    session.feed(negotiation(flags=0) + connection() + transaction(b"A:b\r\n\r\nbody\r\n"))
    message = session.next_message()
    assert session.replies.endswith(b"\0\0\0\0" + CONTINUE * 5)
    assert message.take_content().startswith(b"A: b\r\n")
    assert session.edits(message, [(b"N", b"v")], "") == frame(b"i\0\0\0\0N\0v\0")


@given(st.lists(st.tuples(st.sampled_from(b"OCHMRAQKLBDETUN"), st.binary(max_size=20))))
def test_any_packets_give_a_message_or_a_protocol_error(packets):
    session = MilterSession(1000)
    session.feed(b"".join(frame(bytes([command]) + payload) for command, payload in packets))
    with suppress(MilterError):
        while message := session.next_message():
            assert b"\r\n" in message.take_content()
            assert session.edits(message, [], "[SPAM]")
