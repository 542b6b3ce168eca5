"""One SMTP client's connection: aiosmtpd reads and dispatches its commands, within our limits."""

import asyncio
import sys
from operator import attrgetter
from typing import AnyStr

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP

from postlion.gateway.connections import Connections
from postlion.gateway.deadline import Deadline
from postlion.gateway.memory import Share
from postlion.gateway.screening import Screening
from postlion.gateway.smtp_wire import DataDecoder
from postlion.gateway.turns import BULK_BYTES, give_way

ENDLESS_BYTES = 2 * 1024 * 1024  # Far more than flow control lets a pipelining client send ahead.
PROGRESS_BYTES = 1024  # A client that sends less of a message in client_timeout counts as silent.
_REPLIES_IN_A_TURN = 64
_COMMANDS = ["HELO", "EHLO", "STARTTLS", "XFORWARD", "MAIL", "RCPT", "DATA"]
_COMMANDS += ["RSET", "NOOP", "VRFY", "QUIT"]
_METHODS = attrgetter(*[f"smtp_{command}" for command in _COMMANDS])

# It would prepare each command twice for a log that is off.
aiosmtpd.smtp.sanitized_log = lambda *_: None


class SmtpServer(SMTP):
    command_size_limit = 4096  # DSN parameters outgrow the usual 512.
    line_length_limit = 128 * 1024  # Here only the size of the read buffer.

    def __init__(
        self, screening: Screening, connections: Connections, hostname: str, client: str | None
    ) -> None:
        self._screening, self._connections, self._client = screening, connections, client
        self._settings = screening.settings
        self._share = Share(screening.memory)
        self._unsent = b""
        self._replies = self._unanswered_bytes = 0
        super().__init__(
            _NoHooks(),
            hostname=hostname,
            ident="ESMTP postlion",
            enable_SMTPUTF8=True,
            loop=asyncio.get_running_loop(),
        )
        self._silence = Deadline(self.loop, self._timeout_cb)
        self._timeout_handle = _NO_TIMER
        self._smtp_methods = dict(zip(_COMMANDS, _METHODS(self), strict=True))

    def __dir__(self) -> list[str]:
        """aiosmtpd inspects all that is listed here on each connection, which is slow."""
        return []

    def close_if_idle(self) -> None:
        self._hang_up("421 4.3.2 Shutting down, try again later")

    def data_received(self, data: bytes) -> None:
        self._unanswered_bytes += len(data)
        if self._unanswered_bytes > ENDLESS_BYTES:  # aiosmtpd would read on for ever.
            self._hang_up("421 4.5.0 Command line too long")
        else:
            self._reader.feed_data(data)

    async def push(self, status: AnyStr) -> None:
        await self._reply(status if isinstance(status, str) else status.decode(), False)

    async def _reply(self, reply: str, may_wait: bool) -> None:
        """A reply that may wait is sent with the next, if that command is here (RFC 2920 §3.2)."""
        transport = self._writer.transport
        if transport.is_closing():
            raise ConnectionResetError
        self._silence.set(self._settings.client_timeout)
        self._unsent += f"{reply}\r\n".encode()
        self._unanswered_bytes = 0
        self._replies += 1
        ends_turn = self._replies % _REPLIES_IN_A_TURN == 0
        if may_wait and not ends_turn and b"\n" in self._reader._buffer:  # type: ignore[attr-defined]
            return
        transport.write(self._unsent)
        self._unsent = b""
        if ends_turn:
            await self._writer.drain()
            await give_way()

    def _hang_up(self, reply: str) -> None:
        transport = self._writer.transport
        if not transport.is_closing():
            transport.write(self._unsent + f"{reply}\r\n".encode())
            if transport.get_write_buffer_size():
                transport.abort()  # It reads nothing, so close() would never end.
            else:
                transport.close()

    async def _read_data(self) -> DataDecoder:
        decoder, progress = DataDecoder(self._settings.max_message_size), 0
        # Each read empties the buffer, so what follows the message goes back in the right order.
        while chunk := await self._reader.read(sys.maxsize):
            self._unanswered_bytes = 0
            rest = decoder.feed(chunk)
            if decoder.is_dropped:
                self._share.release()
            elif not self._share.resize(decoder.size):
                decoder.drop()
            if rest is not None:
                if rest:
                    self._reader.feed_data(rest)
                return decoder
            if decoder.size >= progress + PROGRESS_BYTES:
                progress = decoder.size
                self._silence.set(self._settings.client_timeout)
            if len(chunk) >= BULK_BYTES:
                await give_way()
        raise ConnectionResetError

    # What aiosmtpd calls

    async def _handle_client(self) -> None:
        self._connections.add(self)
        try:
            if self.transport and self._screening.admits(self.transport, self._client):
                await super()._handle_client()
            else:
                self._hang_up("421 4.7.0 This client is not in allowed_clients")
        except ConnectionError:
            pass  # The client left, and so still has its message.
        finally:
            self._writer.close()
            self._silence.close()
            self._set_post_data_state()
            self._connections.discard(self)
            # Cycles, which would otherwise be left to the garbage collector.
            self._smtp_methods, self._client_connected_cb = {}, None

    def _reset_timeout(self, duration: float | None = None) -> None:
        """A command has come. Until its reply, the client is waiting for us."""
        self._silence.suspend()

    def _timeout_cb(self) -> None:
        self._hang_up("421 4.4.2 Timed out")

    def _set_post_data_state(self) -> None:
        """End the transaction. It is also called on HELO and RSET."""
        self._share.release()


class _NoHooks:
    def __dir__(self) -> list[str]:
        return []


class _NoTimer(asyncio.TimerHandle):
    """aiosmtpd insists on having a timer to cancel."""

    def __init__(self) -> None:
        pass

    def cancel(self) -> None:
        pass


_NO_TIMER = _NoTimer()
