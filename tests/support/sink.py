"""A next hop that records exactly what it is sent, and misbehaves on request."""

import email
import queue
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass

from support import PATIENCE

HANG_UP, STALL = "hang up", "stall"
EXTENSIONS = ["PIPELINING", "SIZE", "8BITMIME", "SMTPUTF8", "DSN"]
EXTENSIONS += ["XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE"]


@dataclass
class Received:
    commands: list[str]  # XFORWARD, MAIL and the accepted RCPTs, as they were written.
    data: bytes

    def header(self, name: str) -> list[str]:
        return email.message_from_bytes(self.data).get_all(name, [])


class Sink(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        self.address = f"127.0.0.1:{self.port}"
        self.extensions = EXTENSIONS
        # The start of a command, "greeting" or "." mapped to a reply, HANG_UP or STALL.
        self.faults: dict[str, str] = {}
        self.messages: queue.Queue[Received] = queue.Queue()
        self.stalled = 0  # How many sessions have met STALL.
        self.connections: list[socket.socket] = []

    def __enter__(self) -> "Sink":
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.drop_connections()
        self.server_close()

    def next_message(self) -> Received:
        return self.messages.get(timeout=PATIENCE)

    def drop_connections(self) -> None:
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self.server.connections.append(self.connection)
        with suppress(ConnectionError):
            self._converse()

    def _converse(self) -> None:
        self._answer("greeting", "220 sink.test ESMTP")
        commands = []
        for raw in self.rfile:
            line = raw.decode(errors="surrogateescape").removesuffix("\r\n")
            verb = line.partition(" ")[0].upper()
            if verb == "EHLO":
                offers = "".join(f"250-{e}\r\n" for e in ["sink.test", *self.server.extensions])
                self._answer(line, f"{offers}250 HELP")
            elif verb == "QUIT":
                self._answer(line, "221 Bye")
            elif verb == "DATA":
                if self._answer(line, "354 Go on"):
                    received = Received(commands, self._read_data())
                    if "." not in self.server.faults:
                        self.server.messages.put(received)
                    self._answer(".", "250 2.0.0 queued as SINK1")
                    commands = []
            elif self._answer(line, "250 Ok"):
                commands = [] if verb == "RSET" else [*commands, line]

    def _read_data(self) -> bytes:
        lines = []
        for line in self.rfile:
            if line in (b".\r\n", b".\n"):  # As lenient as the most gullible server.
                return b"".join(lines)
            lines.append(line.removeprefix(b"."))
        raise ConnectionError

    def _answer(self, step: str, usual: str) -> bool:
        faults = self.server.faults
        reply = next((faults[start] for start in faults if step.startswith(start)), usual)
        if reply == STALL:
            self.server.stalled += 1
            self.rfile.read()
        if reply in (STALL, HANG_UP):
            raise ConnectionError
        self.wfile.write(f"{reply}\r\n".encode())
        return reply == usual
