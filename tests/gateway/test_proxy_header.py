import socket
from contextlib import suppress
from ipaddress import ip_address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postlion.gateway.proxy_header import read_header
from support import PATIENCE
from support.milter import negotiation

V2 = b"\r\n\r\n\0\r\nQUIT\n"


def binary(client: str, extra: bytes = b"") -> bytes:
    packed = ip_address(client).packed
    body = packed + bytes(len(packed) + 4) + extra
    return V2 + (b"\x21\x11" if len(packed) == 4 else b"\x21\x21") + len(body).to_bytes(2) + body


def text(client: str) -> bytes:
    return f"PROXY TCP4 {client} 192.0.2.99 1234 25\r\n".encode()


@pytest.mark.parametrize(
    ("header", "client"),
    [
        (text("192.0.2.1"), "192.0.2.1"),
        (b"PROXY TCP6 2001:db8::1 ::1 1 2\r\n", "2001:db8::1"),
        (b"PROXY UNKNOWN\r\n", None),
        (binary("192.0.2.1", b"\x04\0\1x"), "192.0.2.1"),
        (binary("2001:db8::1"), "2001:db8::1"),
        (V2 + b"\x20\0\0\0", None),
    ],
)
def test_a_header_is_read_once_it_is_whole(header, client):
    assert not any(read_header(header[:length]) for length in range(len(header)))
    assert read_header(header + b"EHLO x\r\n") == (len(header), client)


@pytest.mark.parametrize(
    "data",
    [b"EHLO", b"PROXY " + b"x" * 101, text("nowhere"), V2 + b"\x31\0\0\0", V2 + b"\x21\x11\0\1x"],
)
def test_anything_else_is_an_error(data):
    with pytest.raises(ValueError, match=r"PROXY|address"):
        read_header(data)


@given(st.sampled_from([b"PROXY TCP4 ", V2 + b"\x21", V2 + b"\x21\x11\0"]), st.binary())
def test_no_other_exception_escapes(start, rest):
    with suppress(ValueError):
        header = read_header(start + rest)
        assert header is None or header.length <= len(start + rest)


def test_only_listed_peers_are_believed_on_both_listeners(start_gateway):
    allowed = ["192.0.2.1", "127.0.0.1"]
    gateway = start_gateway(proxy_peers=["127.0.0.30"], allowed_clients=allowed)

    def answer(port: int, source: str, opening: bytes) -> bytes:
        address = ("127.0.0.1", port)
        with (
            suppress(ConnectionError),
            socket.create_connection(address, PATIENCE, (source, 0)) as connection,
        ):
            connection.sendall(opening)
            return connection.recv(100)
        return b""

    for port, first, welcome in [
        (gateway.port, b"NOOP\r\n", b"220 "),
        (gateway.milter_port, negotiation(), b"\0\0\0\rO"),
    ]:
        assert answer(port, "127.0.0.30", text("192.0.2.1") + first).startswith(welcome)
        assert answer(port, "127.0.0.30", binary("192.0.2.1") + first).startswith(welcome)
        assert answer(port, "127.0.0.1", first).startswith(welcome)
        assert not answer(port, "127.0.0.30", text("192.0.2.2") + first).startswith(welcome)
        assert not answer(port, "127.0.0.31", text("192.0.2.1") + first).startswith(welcome)
        assert answer(port, "127.0.0.30", first) == b""
    assert "Traceback" not in gateway.log()
