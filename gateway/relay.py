"""The SMTP client that hands mail to the next hop, byte for byte.

A connection is used again only if every reply on it was read and was positive. One that fails is
dropped without the final dot, so the next hop discards what it has of the message.
"""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import suppress

from postlion.gateway.link import Link
from postlion.gateway.next_hop import RELAYED_EXTENSIONS, NextHopError
from postlion.gateway.settings import TcpAddress
from postlion.gateway.smtp_wire import Xforward

IDLE_SECONDS = 2  # An idle connection occupies a Postfix process. Postfix caches its own as long.
MAX_TRANSACTIONS = 90  # Postfix slows a client down after 100 RSETs without a delivery.


class Relay:
    def __init__(
        self, address: TcpAddress, hostname: str, timeout: float, tls: ssl.SSLContext | None
    ) -> None:
        self._address, self._hostname, self._timeout = address, hostname, timeout
        self._tls = tls
        self._idle: list[Link] = []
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
            _, link = await asyncio.get_running_loop().create_connection(
                lambda: Link(self._timeout, self._forget), self._address.host, self._address.port
            )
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
        link = self._idle.pop()  # The newest, so that spare ones expire.
        link.wake()
        return link

    def release(self, link: Link) -> None:
        if link.is_reusable() and link.transactions < MAX_TRANSACTIONS:
            link.rest(IDLE_SECONDS)
            self._idle.append(link)
        else:
            link.close()

    def failure(self, error: OSError) -> NextHopError:
        return NextHopError(f"{self._address}: {str(error) or 'timed out'}")

    def _forget(self, link: Link) -> None:
        if link in self._idle:
            self._idle.remove(link)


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
        self._link.is_sound = False
        return ConnectionError(f"unexpectedly answered {reply[:200]!r}")
