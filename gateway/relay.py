"""The SMTP client that hands mail to the next hop, byte for byte.

A connection is used again only if every reply on it was read and was positive. One that fails is
dropped without the final dot, so the next hop discards what it has of the message.
"""

import asyncio
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress

from postlion.gateway.next_hop import RELAYED_EXTENSIONS, NextHopError
from postlion.gateway.settings import TcpAddress
from postlion.gateway.smtp_wire import SLICE_BYTES, Xforward, encode_data
from postlion.gateway.tls import start_tls

IDLE_SECONDS = 2  # An idle connection occupies a Postfix process. Postfix caches its own as long.
MAX_TRANSACTIONS = 90  # Postfix slows a client down after 100 RSETs without a delivery.
MAX_REPLY_LINES = 100

_REPLY_LINE = re.compile(rb"[2-5]\d\d(?:([ -])[^\r]*)?\r?\n")


class Link:
    """One connection to the next hop. Its methods raise OSError, which includes time-outs."""

    def __init__(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, timeout: float
    ) -> None:
        self._reader, self._writer, self._timeout = reader, writer, timeout
        self.extensions: dict[str, str] = {}  # Keyword to its whole EHLO line.
        self.transactions = 0
        self.needs_reset = False
        self.reusable = True

    async def greet(self, hostname: str) -> None:
        async with asyncio.timeout(self._timeout):
            greeting = await self._read_reply()
        if not greeting.startswith("220"):
            raise ConnectionError(f"greeted us with {greeting!r}")
        await self._introduce(hostname)

    async def start_tls(self, context: ssl.SSLContext, server_name: str, hostname: str) -> None:
        if "STARTTLS" not in self.extensions:
            raise ConnectionError("does not offer STARTTLS, which tls.next_hop requires")
        (reply,) = await self.ask(["STARTTLS"])
        if not reply.startswith("220"):
            raise ConnectionError(f"answered STARTTLS with {reply!r}")
        self.reusable = False
        await start_tls(self._reader, self._writer, context, self._timeout, server_name)
        self.reusable = True
        await self._introduce(hostname)

    async def _introduce(self, hostname: str) -> None:
        (reply,) = await self.ask([f"EHLO {hostname}"])
        if not reply.startswith("250"):
            raise ConnectionError(f"answered EHLO with {reply!r}")
        lines = [line[4:].upper() for line in reply.split("\r\n")[1:]]
        self.extensions = {line.partition(" ")[0]: line for line in lines}

    async def ask(self, commands: Sequence[str]) -> list[str]:
        """Send commands, together where the next hop allows it, and return their replies."""
        if len(commands) > 1 and "PIPELINING" not in self.extensions:
            return [(await self.ask([command]))[0] for command in commands]
        was_reusable, self.reusable = self.reusable, False
        self._write(("\r\n".join(commands) + "\r\n").encode(errors="surrogateescape"))
        async with asyncio.timeout(self._timeout):
            replies = [await self._read_reply() for _ in commands]
        self.reusable = was_reusable and all(reply[0] in "23" for reply in replies)
        return replies

    async def send_message(self, parts: Sequence[bytes | memoryview]) -> str:
        was_reusable, self.reusable = self.reusable, False
        for piece in encode_data(parts):
            self._write(piece)
            if len(piece) >= SLICE_BYTES:
                async with asyncio.timeout(self._timeout):
                    await self._writer.drain()
                await asyncio.sleep(0)  # drain() need not yield to the other connections.
        async with asyncio.timeout(self._timeout):
            reply = await self._read_reply()
        self.reusable = was_reusable and reply[0] == "2"
        return reply

    def close(self) -> None:
        if self.reusable and not self._writer.is_closing():
            self._writer.write(b"QUIT\r\n")
            self._writer.close()
        else:
            self._writer.transport.abort()

    def _write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionError("closed the connection")
        self._writer.write(data)

    async def _read_reply(self) -> str:
        reply = b""
        for _ in range(MAX_REPLY_LINES):
            try:
                line = await self._reader.readuntil()
            except asyncio.IncompleteReadError:
                raise ConnectionError("closed the connection") from None
            except asyncio.LimitOverrunError:
                break
            if not (match := _REPLY_LINE.fullmatch(line)):
                raise ConnectionError(f"sent {line[:80]!r}, which is not SMTP")
            if line.startswith(b"421"):
                raise ConnectionError(f"is closing the connection: {line[:200]!r}")
            reply += line.rstrip(b"\r\n")
            if match[1] != b"-":
                return reply.decode(errors="replace")
            reply += b"\r\n"
        raise ConnectionError("sent an endless reply")


class Relay:
    def __init__(
        self, address: TcpAddress, hostname: str, timeout: float, tls: ssl.SSLContext | None
    ) -> None:
        self._address, self._hostname, self._timeout = address, hostname, timeout
        self._tls = tls
        self._idle: dict[Link, asyncio.TimerHandle] = {}
        self._extensions: list[str] | None = None

    async def extensions(self) -> Sequence[str]:
        if self._extensions is None:
            with suppress(OSError):  # MAIL will meet the same fault, and report it.
                self.release(await self.connect())
        # Until it has been reached we claim all: Postfix bounces mail that needs a missing one.
        return RELAYED_EXTENSIONS if self._extensions is None else self._extensions

    def begin(self) -> "RelayDelivery":
        return RelayDelivery(self)

    def close(self) -> None:
        while link := self.take_idle():
            link.close()

    async def connect(self) -> Link:
        async with asyncio.timeout(self._timeout):
            streams = await asyncio.open_connection(self._address.host, self._address.port)
        link = Link(*streams, self._timeout)
        try:
            await link.greet(self._hostname)
            if self._tls:
                await link.start_tls(self._tls, self._address.host, self._hostname)
        except BaseException:
            link.close()
            raise
        self._extensions = [link.extensions[k] for k in RELAYED_EXTENSIONS if k in link.extensions]
        return link

    def take_idle(self) -> Link | None:
        if not self._idle:
            return None
        link, expiry = self._idle.popitem()  # The newest, so that spare ones expire.
        expiry.cancel()
        return link

    def release(self, link: Link) -> None:
        if link.reusable and link.transactions < MAX_TRANSACTIONS:
            loop = asyncio.get_running_loop()
            self._idle[link] = loop.call_later(IDLE_SECONDS, self._expire, link)
        else:
            link.close()

    def failure(self, error: OSError) -> NextHopError:
        return NextHopError(f"{self._address}: {str(error) or 'timed out'}")

    def _expire(self, link: Link) -> None:
        del self._idle[link]
        link.close()


class RelayDelivery:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._link: Link | None = None

    async def mail(self, argument: str, xforward: Xforward) -> str:
        try:
            if link := self._relay.take_idle():
                try:
                    return await self._open(link, argument, xforward)
                except ConnectionError:
                    link.close()  # It went stale while idle. No mail was sent, so start afresh.
            return await self._open(await self._relay.connect(), argument, xforward)
        except OSError as error:
            raise self._relay.failure(error) from error

    async def rcpt(self, argument: str) -> str:
        assert self._link
        try:
            return self._final((await self._link.ask([f"RCPT {argument}"]))[0])
        except OSError as error:
            raise self._relay.failure(error) from error

    async def data(self, parts: Sequence[bytes | memoryview]) -> str:
        assert self._link
        try:
            (reply,) = await self._link.ask(["DATA"])
            if reply[0] in "45":
                return reply
            if not reply.startswith("354"):
                raise self._out_of_step(reply)
            reply = self._final(await self._link.send_message(parts))
        except OSError as error:
            raise self._relay.failure(error) from error
        self._link.needs_reset = False
        return reply

    def close(self) -> None:
        if self._link:
            self._relay.release(self._link)
            self._link = None

    async def _open(self, link: Link, argument: str, xforward: Xforward) -> str:
        self._link = link
        commands = ["RSET"] if link.needs_reset else []
        commands += xforward.commands(link.extensions.get("XFORWARD", "").split()[1:])
        link.needs_reset = True
        link.transactions += 1
        *preparations, reply = await link.ask([*commands, f"MAIL {argument}"])
        for preparation in preparations:
            if preparation[0] != "2":
                raise self._out_of_step(preparation)
        return self._final(reply)

    def _final(self, reply: str) -> str:
        if reply[0] == "3":
            raise self._out_of_step(reply)
        return reply

    def _out_of_step(self, reply: str) -> ConnectionError:
        assert self._link
        self._link.reusable = False
        return ConnectionError(f"unexpectedly answered {reply[:200]!r}")
