"""Stands between the gateway and Postfix's reinjection port, and breaks the dialogue on request."""

import socket
import struct
import threading
import time
from contextlib import suppress
from typing import BinaryIO

from support import free_port

# At "answer" Postfix has queued the message, and the gateway never hears so.
STEPS = ("greeting", "EHLO", "XFORWARD", "MAIL", "RCPT", "DATA", "body", "dot", "answer")
KINDS = ("stop", "stall", "reset")
_STOPPED_SECONDS = 0.05


class Saboteur:
    def __init__(self, upstream_port: int) -> None:
        self.port, self._upstream_port = free_port(), upstream_port
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self._clients: set[socket.socket] = set()
        self._armed: dict[str, tuple[str, threading.Event]] = {}

    def __enter__(self) -> "Saboteur":
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self._stop()
        self._listener.close()

    def arm(self, step: str, kind: str) -> threading.Event:
        """The next connection to reach the step meets the fault. The event says when one has."""
        self._armed[step] = kind, (struck := threading.Event())
        if step in ("greeting", "EHLO"):
            self._drop_clients()  # Only a new connection has these steps.
        return struck

    def _accept(self) -> None:
        while self._listener.fileno() >= 0:
            try:
                client = self._listener.accept()[0]
            except OSError:
                time.sleep(0.01)
            else:
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _stop(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RD)  # Refuses connections, but keeps the port.
        self._drop_clients()

    def _drop_clients(self) -> None:
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _serve(self, client: socket.socket) -> None:
        self._clients.add(client)
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self._upstream_port)) as upstream,
            client.makefile("rb") as commands,
            upstream.makefile("rb") as replies,
        ):
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._reach("greeting", client)
            client.sendall(_reply(replies))
            for line in commands:
                self._reach(line.split()[0].decode(), client)
                upstream.sendall(line)
                client.sendall(reply := _reply(replies))
                if reply.startswith(b"354"):
                    body = _body(commands)
                    for step, piece in (("body", body[:500]), ("dot", body[500:])):
                        upstream.sendall(piece)
                        self._reach(step, client)
                    upstream.sendall(b".\r\n")
                    reply = _reply(replies)
                    self._reach("answer", client)
                    client.sendall(reply)
        self._clients.discard(client)

    def _reach(self, step: str, client: socket.socket) -> None:
        if not (fault := self._armed.pop(step, None)):
            return
        kind, struck = fault
        if kind == "stop":
            self._stop()
            time.sleep(_STOPPED_SECONDS)
            self._listener.listen()
        struck.set()
        while kind == "stall" and client.recv(65536):
            pass
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionResetError


def _reply(replies: BinaryIO) -> bytes:
    reply = b""
    for line in replies:
        reply += line
        if line[3:4] != b"-":
            return reply
    raise ConnectionError


def _body(stream: BinaryIO) -> bytes:
    lines = []
    for line in stream:
        if line == b".\r\n":
            return b"".join(lines)
        lines.append(line)
    raise ConnectionError
