"""Postfix's side of the milter protocol."""

import re
import socket
import struct
from pathlib import Path

from support import PATIENCE

EVERY_FLAG = 0x1FFFFF


def packet(command: bytes, *strings: bytes) -> bytes:
    return frame(command + b"".join(string + b"\0" for string in strings))


def frame(body: bytes) -> bytes:
    return struct.pack("!I", len(body)) + body


def negotiation(flags: int = EVERY_FLAG) -> bytes:
    return frame(b"O" + struct.pack("!III", 6, 0x1FF, flags))


def connection(address: bytes = b"203.0.113.9", name: bytes = b"mx.test", port=4321) -> bytes:
    return frame(b"C%b\0004%b%b\0" % (name, struct.pack("!H", port), address))


def transaction(raw: bytes, login: bytes = b"") -> bytes:
    head, _, body = raw.partition(b"\r\n\r\n")
    packets = [packet(b"DM", b"{auth_authen}", login)] if login else []
    packets += [packet(b"M", b"<li@sender.test>"), packet(b"R", b"<wang@site.test>")]
    for field in re.split(rb"\r\n(?![ \t])", head):
        packets.append(packet(b"L", *field.replace(b"\r\n", b"\n").split(b":", 1)))
    packets += [frame(b"B" + body[at : at + 65535]) for at in range(0, len(body), 65535)]
    return b"".join([*packets, packet(b"DE", b"i", b"QUEUE1"), packet(b"E")])


class MilterClient:
    def __init__(self, where: int | Path, client: bytes = connection()) -> None:
        is_path = isinstance(where, Path)
        self.socket = socket.socket(socket.AF_UNIX if is_path else socket.AF_INET)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(where) if is_path else ("127.0.0.1", where))
        self._replies = self.socket.makefile("rb")
        self.socket.sendall(negotiation())
        assert self.read().startswith(b"O")
        self.socket.sendall(client)

    def __enter__(self) -> "MilterClient":
        return self

    def __exit__(self, *_) -> None:
        self._replies.close()
        self.socket.close()

    def read(self) -> bytes:
        """Return a packet without its length, or nothing if the milter hung up."""
        return self._replies.read(int.from_bytes(self._replies.read(4)))

    def send(self, raw: bytes, login: bytes = b"") -> tuple[bytes, dict[str, str]]:
        self.socket.sendall(transaction(raw, login))
        return self.answer()

    def answer(self) -> tuple[bytes, dict[str, str]]:
        """Return the final reply and the headers that the milter inserted."""
        headers = {}
        while (reply := self.read())[:1] in (b"i", b"m"):
            if reply.startswith(b"i"):
                name, value, _ = reply[5:].decode().split("\0")
                headers[name] = value.strip()
        return reply, headers
