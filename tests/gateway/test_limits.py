"""What keeps one client from taking the memory or the time of the others."""

import asyncio
import socket
import threading
from contextlib import closing, suppress

import pytest

from postlion.filters.chain import Chain
from postlion.gateway import reading
from postlion.gateway.connections import Connections
from postlion.gateway.memory import SMALL_BYTES
from postlion.gateway.milter import Milter, dismiss_silent_milters
from postlion.gateway.milter_wire import MAX_HEADERS, MilterError, MilterSession
from postlion.gateway.screening import Screening
from postlion.gateway.settings import SiteSettings
from postlion.gateway.smtp_server import ENDLESS_BYTES
from postlion.gateway.totals import SharedTotals
from postlion.gateway.turns import give_way
from postlion.mail.message import Message
from support import PATIENCE, sample, wait_for
from support.gateway import Gateway
from support.milter import MilterClient, packet
from support.sink import STALL, Sink

HAM = sample("en-ham")
LARGE = HAM + b"padding\r\n" * (SMALL_BYTES // 4)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    with Sink() as sink, Gateway(folder, next_hop=sink.address, message_memory=1) as gateway:
        yield gateway, sink
        gateway.assert_no_errors()


def test_large_mail_is_deferred_while_memory_is_taken_and_small_mail_is_not(running):
    gateway, sink = running
    sink.faults["DATA"] = STALL
    holder = gateway.connect()
    holder.send(b"MAIL FROM:<>\r\nRCPT TO:<a@site.test>\r\nDATA\r\n" + LARGE + b".\r\n")
    wait_for(lambda: sink.stalled)
    sink.faults.clear()
    with MilterClient(gateway.milter_port) as milter:
        assert [gateway.send(LARGE), gateway.send(HAM)] == [452, 250]
        assert [milter.send(LARGE)[0], milter.send(HAM)[0]] == [b"t", b"c"]
        assert gateway.metric('postlion_deferrals_total{cause="memory"}') == 2
        holder.close()
        wait_for(lambda: milter.send(LARGE)[0] == b"c")
        assert gateway.send(LARGE) == 250  # The milter has let go, though still connected.


def test_a_shadow_milter_defers_nothing_for_want_of_memory(start_gateway, sink):
    gateway = start_gateway(message_memory=1, shadow=True)
    sink.faults["DATA"] = STALL
    with closing(gateway.connect()) as holder, MilterClient(gateway.milter_port) as milter:
        holder.send(b"MAIL FROM:<>\r\nRCPT TO:<a@site.test>\r\nDATA\r\n" + LARGE + b".\r\n")
        wait_for(lambda: sink.stalled)
        assert milter.send(LARGE)[0] == b"c"
        assert "no memory left" in gateway.log()


def test_endless_command_is_hung_up_on(running):
    with running[0].connect() as smtp:
        with suppress(ConnectionError):
            smtp.sock.sendall(b"x" * (ENDLESS_BYTES + 1))
        assert smtp.getreply() == (421, b"4.5.0 Command line too long")


def test_a_trickle_of_data_does_not_keep_a_connection(start_gateway):
    smtp = start_gateway(client_timeout=1).connect()
    smtp.send(b"MAIL FROM:<>\r\nRCPT TO:<a@site.test>\r\nDATA\r\n")
    assert [smtp.getreply()[0] for _ in range(3)] == [250, 250, 354]
    smtp.sock.settimeout(0.1)

    def answer_to_a_byte():
        smtp.sock.send(b"x")
        with suppress(TimeoutError):
            return smtp.sock.recv(100)
        return None

    assert wait_for(answer_to_a_byte).startswith(b"421 4.4.2")


def test_a_reply_is_not_held_back_for_half_a_command(running):
    with socket.create_connection(("127.0.0.1", running[0].port), PATIENCE) as client:
        client.sendall(b"HELO a\r\nMAIL FROM:<>\r\nRCPT TO")
        replies = client.makefile("rb")
        assert [replies.readline()[:3] for _ in range(3)] == [b"220", b"250", b"250"]


def test_milter_headers_are_limited_in_number():
    session = MilterSession(10**7)
    session.feed(packet(b"L", b"a", b"") * (MAX_HEADERS + 1))
    with pytest.raises(MilterError, match="headers alone"):
        session.next_message()


def test_a_crowd_of_large_transfers_lets_other_work_in_between():
    order = []

    async def bulk():
        await give_way()
        order.append("bulk")

    async def other():
        for _ in range(50):
            order.append("other")
            await asyncio.sleep(0)

    async def main():
        await asyncio.gather(*(bulk() for _ in range(10)), other())

    asyncio.run(main())
    assert order.count("bulk") == 10
    assert "bulk bulk" not in " ".join(order)


def test_large_mail_leaves_the_event_loop_and_middling_mail_once_some_was_costly(monkeypatch):
    on_the_loop = []

    def note(message):
        on_the_loop.append(threading.current_thread() is threading.main_thread())

    monkeypatch.setattr(reading, "features_of", note)
    reader = reading.Reader()
    middling, large = (Message(bytes(n)) for n in (reading.MIDDLING_BYTES, reading.LARGE_BYTES))
    for costly_from, message in [(60, middling), (60, large), (-1, middling), (60, middling)]:
        monkeypatch.setattr(reading, "COSTLY_SECONDS", costly_from)
        asyncio.run(reader.read(message))
    assert on_the_loop == [True, False, True, False]


def test_a_silent_milter_connection_is_closed(tmp_path, monkeypatch):
    monkeypatch.setattr("postlion.gateway.milter.IDLE_SECONDS", 0.01)
    settings, connections = SiteSettings(state_dir=tmp_path), Connections()
    screening = Screening(settings, Chain(settings), SharedTotals())

    async def main():
        ours, theirs = socket.socketpair()
        loop = asyncio.get_running_loop()
        await loop.connect_accepted_socket(lambda: Milter(screening, connections), theirs)
        dismissing = loop.create_task(dismiss_silent_milters(connections))
        await asyncio.wait_for(connections.wait_until_closed(), PATIENCE)
        dismissing.cancel()
        with ours:
            return ours.recv(1)

    assert asyncio.run(main()) == b""
