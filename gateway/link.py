"""One SMTP connection to the next hop. It is a bare protocol, since streams cost twice as much."""

import asyncio
import re
import ssl
from collections.abc import Callable, Sequence
from typing import cast

from postlion.gateway.deadline import Deadline
from postlion.gateway.smtp_wire import encode_data
from postlion.gateway.turns import give_way

MAX_REPLY_BYTES = 64 * 1024

_REPLY_LINE = re.compile(r"[2-5]\d\d(?:[ -][^\r]*)?", re.ASCII)


class Link(asyncio.Protocol):
    """Its coroutines raise OSError, which includes time-outs."""

    _transport: asyncio.Transport

    def __init__(self, timeout: float, on_loss: Callable[["Link"], None]) -> None:
        self.extensions: dict[str, str] = {}  # Keyword to its whole EHLO line.
        self.transactions = 0
        self.needs_reset = False
        self.is_sound = True  # Until a refusal or a fault.
        self._timeout, self._on_loss = timeout, on_loss
        self._loop = asyncio.get_running_loop()
        self._deadline = Deadline(self._loop, self._time_out)
        self._unread, self._unfinished = b"", ""  # The starts of a line, and of a reply.
        self._replies: list[str] = []
        self._owed = 1  # Replies still to come. The first is the greeting.
        self._waiter: asyncio.Future[None] | None = None
        self._is_congested = False
        self._failure: OSError | None = None

    # For the relay

    async def greet(self, hostname: str) -> None:
        (greeting,) = await self._collect()
        if not greeting.startswith("220"):
            raise ConnectionError(f"greeted us with {greeting!r}")
        await self._introduce(hostname)

    async def start_tls(self, context: ssl.SSLContext, server_name: str, hostname: str) -> None:
        if "STARTTLS" not in self.extensions:
            raise ConnectionError("does not offer STARTTLS, which tls.next_hop requires")
        (reply,) = await self.ask(["STARTTLS"])
        if not reply.startswith("220"):
            raise ConnectionError(f"answered STARTTLS with {reply!r}")
        self.is_sound = False
        self._deadline.suspend()
        # Whatever came ahead of the handshake would pass for protected text (RFC 3207 §6).
        self._unread, self._unfinished = b"", ""
        secured = await self._loop.start_tls(
            self._transport,
            self,
            context,
            server_hostname=server_name,
            ssl_handshake_timeout=self._timeout,
        )
        self._transport, self.is_sound = cast(asyncio.Transport, secured), True
        await self._introduce(hostname)

    async def ask(self, commands: Sequence[str]) -> list[str]:
        """Send commands, together where the next hop allows it, and return their replies."""
        if len(commands) > 1 and "PIPELINING" not in self.extensions:
            return [(await self.ask([command]))[0] for command in commands]
        self._owed = len(commands)
        self._write(("\r\n".join(commands) + "\r\n").encode(errors="surrogateescape"))
        return await self._collect()

    async def send_message(self, parts: Sequence[bytes | memoryview]) -> str:
        """No reply is owed before the final dot, so one that comes sooner is a fault."""
        self.is_sound, was_sound = False, self.is_sound  # A QUIT now would be part of the message.
        pieces = encode_data(parts)
        piece = next(pieces)
        for following in pieces:
            self._write(piece)
            piece = following
            while self._is_congested:
                await self._wait()
            await give_way()
        self._write(piece)
        self.is_sound, self._owed = was_sound, 1
        return (await self._collect())[0]

    def is_reusable(self) -> bool:
        return self.is_sound and not (self._owed or self._replies or self._unread)

    def rest(self, seconds: float) -> None:
        """Close unless it is used again by then."""
        self._deadline.set(seconds)

    def wake(self) -> None:
        self._deadline.suspend()

    def close(self) -> None:
        if self.is_reusable() and not self._transport.is_closing():
            self._transport.write(b"QUIT\r\n")
            self._transport.close()
        self._fail(ConnectionError("was left"))

    # For the event loop

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(ConnectionError("closed the connection"))

    def data_received(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        for raw in lines:
            line = raw.removesuffix(b"\r").decode(errors="replace")
            if complaint := self._complaint(line):
                self._fail(ConnectionError(complaint))
                return
            if line[3:4] == "-":
                self._unfinished += f"{line}\r\n"
            else:
                self._replies.append(self._unfinished + line)
                self._unfinished = ""
                self._owed -= 1
                self.is_sound &= line[0] in "23"
        if len(self._unread) + len(self._unfinished) > MAX_REPLY_BYTES:
            self._fail(ConnectionError("sent an endless reply"))
        elif not self._owed:
            self._stop_waiting()

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        self._stop_waiting()

    def _complaint(self, line: str) -> str | None:
        if not _REPLY_LINE.fullmatch(line):
            return f"sent {line[:80]!r}, which is not SMTP"
        if line.startswith("421"):
            return f"is closing the connection: {line[:200]!r}"
        # Taken for the next command's reply, it could make us confirm mail that nobody has.
        return None if self._owed else f"sent {line[:80]!r} unasked"

    async def _introduce(self, hostname: str) -> None:
        (reply,) = await self.ask([f"EHLO {hostname}"])
        if not reply.startswith("250"):
            raise ConnectionError(f"answered EHLO with {reply!r}")
        lines = [line[4:].upper() for line in reply.split("\r\n")[1:]]
        self.extensions = {line.partition(" ")[0]: line for line in lines}

    async def _collect(self) -> list[str]:
        while self._owed:
            await self._wait()
        replies, self._replies = self._replies, []
        return replies

    def _wait(self) -> asyncio.Future[None]:
        if self._failure:
            raise self._failure
        self._deadline.set(self._timeout)
        self._waiter = self._loop.create_future()
        return self._waiter

    def _stop_waiting(self) -> None:
        if self._waiter and not self._waiter.done():
            self._deadline.suspend()
            self._waiter.set_result(None)

    def _time_out(self) -> None:
        if self.is_reusable():
            self.close()
        else:
            self._fail(TimeoutError())

    def _write(self, data: bytes) -> None:
        if self._failure or self._transport.is_closing():
            raise self._fail(ConnectionError("closed the connection"))
        self._transport.write(data)

    def _fail(self, error: OSError) -> OSError:
        """End the connection, without any final dot. Return the first thing that went wrong."""
        if self._failure is None:
            self._failure, self.is_sound = error, False
            self._stop_waiting()
            self._deadline.close()
            self._on_loss(self)
            if not self._transport.is_closing():
                self._transport.abort()
        return self._failure
