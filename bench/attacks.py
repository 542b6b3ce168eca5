"""Hostile clients. Each takes the gateway, and returns every answer with the seconds it took."""

import base64
import io
import socket
import struct
import sys
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import partial
from itertools import repeat
from pathlib import Path

from reading import KINDS

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from postlion.gateway.smtp_wire import with_crlf
from support.evidence import with_files
from support.gateway import Gateway
from support.milter import MilterClient, frame, packet, transaction

Answer = tuple[str, float]
CLIENT_TIMEOUT = 5
_ENVELOPE = b"EHLO a.test\r\nMAIL FROM:<a@a.test>\r\nRCPT TO:<b@site.test>\r\nDATA\r\n"
_MILTER_ANSWERS = {b"c": "continue", b"t": "tempfail", b"": "closed"}


def _connect(port: int) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port), 120)


def _replies(client: socket.socket) -> list[str]:
    """The code of each reply up to the end of the connection."""
    codes = []
    with suppress(ConnectionError), client.makefile("rb") as lines:
        codes.extend(line[:3].decode() for line in lines if line[3:4] == b" ")
    return codes


def smtp(gateway: Gateway, stream: Iterable[bytes]) -> Answer:
    start = time.perf_counter()
    with _connect(gateway.port) as client:
        with suppress(ConnectionError):
            for piece in stream:
                client.sendall(piece)
        codes = _replies(client)
    assert codes.count("354") <= 1, "a second message was smuggled in"
    return [code for code in codes if code != "221"][-1], time.perf_counter() - start


def smtp_message(gateway: Gateway, *pieces: bytes) -> Answer:
    return smtp(gateway, [_ENVELOPE, *pieces, b"\r\n.\r\nQUIT\r\n"])


def milter(gateway: Gateway, stream: Iterable[bytes]) -> Answer:
    start, reply = time.perf_counter(), b""
    with suppress(ConnectionError), MilterClient(gateway.milter_port) as client:
        client.socket.settimeout(120)
        for piece in stream:
            client.socket.sendall(piece)
        reply = client.answer()[0]
    return _MILTER_ANSWERS[reply[:1]], time.perf_counter() - start


def at_once(clients: list[Callable[[], Answer]], connections: int) -> list[Answer]:
    with ThreadPoolExecutor(connections) as pool:
        return list(pool.map(lambda client: client(), clients))


def both_ways(gateway: Gateway, mail: list[bytes], copies=1, connections=4) -> list[Answer]:
    clients = []
    for raw in mail:
        clients += [partial(smtp_message, gateway, raw)]
        clients += [partial(milter, gateway, [transaction(raw)])]
    return at_once(clients * copies, connections)


def smuggling(gateway: Gateway) -> list[Answer]:
    ends = [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r.\r\n", b"\r\n.\r", b"\r\n\0.\r\n"]
    return [smtp_message(gateway, b"A: b\r\n\r\nhi", end, _ENVELOPE, b"x") for end in ends * 50]


def endless_lines(gateway: Gateway) -> list[Answer]:
    megabyte = b"x" * 10**6
    clients = [
        partial(smtp, gateway, repeat(megabyte)),
        partial(smtp_message, gateway, *[megabyte] * 500),
        partial(milter, gateway, repeat(megabyte)),
    ]
    return at_once(clients * 2, 6)


def floods(gateway: Gateway) -> list[Answer]:
    """Of the smallest commands and packets."""
    clients = [
        partial(smtp, gateway, [b"NOOP\r\n" * 100_000, b"QUIT\r\n"]),
        partial(milter, gateway, repeat(packet(b"L", b"a", b"") * 100_000)),
        partial(milter, gateway, [*[frame(b"Bab") * 100_000] * 10, packet(b"E")]),
    ]
    return at_once(clients, 3)


def _slow_clients(gateway: Gateway, opening: bytes, drip: bytes) -> list[Answer]:
    with ExitStack() as opened:
        start, clients = time.perf_counter(), []
        for _ in range(1000):
            clients.append(opened.enter_context(_connect(gateway.port)))
            clients[-1].sendall(opening)
            opened.enter_context(_connect(gateway.milter_port))
            time.sleep(0.001)
        for _ in range(CLIENT_TIMEOUT - 1):
            for client in clients:
                with suppress(ConnectionError):
                    client.sendall(drip)
                time.sleep(0.001)
        return [(_replies(client)[-1], time.perf_counter() - start) for client in clients]


def idle_connections(gateway: Gateway) -> list[Answer]:
    return _slow_clients(gateway, b"", b"")


def trickling_connections(gateway: Gateway) -> list[Answer]:
    return _slow_clients(gateway, _ENVELOPE, b"x")


def large_messages(gateway: Gateway) -> list[Answer]:
    line = base64.b64encode(bytes(range(57))) + b"\r\n"
    head = b"Content-Type: application/pdf\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    return both_ways(gateway, [head + line * (50 * 10**6 // len(line))], 20, 40)


def many_parts(gateway: Gateway) -> list[Answer]:
    opening, part = KINDS["parts"]
    return both_ways(gateway, [with_crlf((opening + part * 10_000).encode())], 8)


def deep_nesting(gateway: Gateway) -> list[Answer]:
    level = "Content-Type: multipart/mixed; boundary=b{0}\n\n--b{0}\n"
    texts = ["".join(map(level.format, range(10_000)))]
    texts += [KINDS[kind][0] + KINDS[kind][1] * 30_000 for kind in ("forwards", "deep HTML")]
    return both_ways(gateway, [with_crlf(text.encode()) for text in texts], 3)


def costly_text(gateway: Gateway) -> list[Answer]:
    """A megabyte of each kind that bench/reading.py knows."""
    mail = []
    for opening, unit in KINDS.values():
        count = 10**6 // len(unit.encode())
        body = "".join(map(unit.format, range(count))) if "{}" in unit else unit * count
        mail.append(with_crlf((opening + body).encode()))
    return at_once([partial(smtp_message, gateway, raw) for raw in mail], 4)


def _zipped(names: Iterable[str], pieces: list[bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            with archive.open(name, "w") as member:
                for piece in pieces:
                    member.write(piece)
    return buffer.getvalue()


def zip_bombs(gateway: Gateway) -> list[Answer]:
    """500 MB in one member, and 2 TB in three layers around it."""
    bombs = [_zipped(["inner.zip"], [b"PK\3\4", *[bytes(10**6)] * 500])]
    for _ in range(3):
        bombs.append(_zipped([f"{n}.zip" for n in range(16)], [bombs[-1]]))
    return both_ways(gateway, [with_files({"a.zip": bomb}) for bomb in bombs], 2)


def pixel_bombs(gateway: Gateway) -> list[Answer]:
    """PNG files of 144 million and 2,500 million pixels."""

    def chunk(data: bytes) -> bytes:
        return (len(data) - 4).to_bytes(4) + data + zlib.crc32(data).to_bytes(4)

    mail = []
    for side in (12_000, 50_000):
        header = b"IHDR" + struct.pack("!IIBBBBB", side, side, 1, 0, 0, 0, 0)
        pixels = b"IDAT" + zlib.compress(bytes((side // 8 + 1) * side), 1)
        picture = b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, [header, pixels, b"IEND"]))
        mail.append(with_files({"a.png": picture}, kind="image/png"))
    return both_ways(gateway, mail, 10)
