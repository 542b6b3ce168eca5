"""The SMTP proxy: Postfix's content_filter or smtpd_proxy_filter.

It keeps no queue. MAIL and RCPT go to the next hop as they arrive, and the answer to the final dot
is the next hop's own. Any fault of ours is a 451, which leaves the message with the client.

aiosmtpd reads and dispatches commands. The commands of a transaction are ours, because its own
rewrite addresses, refuse DSN parameters and long lines, and read DATA a line at a time.
"""

import asyncio
import logging
import sys
from collections.abc import Sequence
from typing import AnyStr

from aiosmtpd.smtp import SMTP

from postlion.filters.verdict import Verdict
from postlion.gateway.connections import Connections
from postlion.gateway.metrics import DEFERRALS
from postlion.gateway.next_hop import Delivery, NextHop, NextHopError
from postlion.gateway.screening import Screening, verdict_headers
from postlion.gateway.settings import MAX_RECIPIENTS
from postlion.gateway.smtp_wire import XFORWARD_NAMES, DataDecoder, Xforward, parse_path
from postlion.gateway.tls import start_tls
from postlion.mail.envelope import Envelope
from postlion.mail.splice import replace_verdict

log = logging.getLogger(__name__)

NEXT_HOP_DOWN = "451 4.4.0 Next hop unavailable, try again later"
_HANDSHAKE_SECONDS = 30
_COMMANDS = ["HELO", "EHLO", "STARTTLS", "XFORWARD", "MAIL", "RCPT", "DATA"]
_COMMANDS += ["RSET", "NOOP", "VRFY", "QUIT"]


class Proxy(SMTP):
    command_size_limit = 4096  # DSN parameters outgrow the usual 512.
    line_length_limit = 128 * 1024  # Here only the size of the read buffer.

    def __init__(
        self,
        screening: Screening,
        next_hop: NextHop,
        connections: Connections,
        hostname: str,
        client: str | None = None,
    ) -> None:
        self._client = client
        self._is_encrypted = False
        self._screening = screening
        self._settings = screening.settings
        self._next_hop = next_hop
        self._connections = connections
        self._xforward = Xforward()
        self._envelope = Envelope()
        self._delivery: Delivery | None = None
        self._last_active = 0.0
        self._judging = False
        self._broken_off = False
        super().__init__(
            _NoHooks(),
            hostname=hostname,
            ident="ESMTP postlion",
            enable_SMTPUTF8=True,
            timeout=self._settings.client_timeout,
            loop=asyncio.get_running_loop(),
        )

    def __dir__(self) -> list[str]:
        """aiosmtpd inspects all that is listed here on each connection, to find the commands."""
        return [f"smtp_{command}" for command in _COMMANDS]

    # The connection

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
            self._set_post_data_state()
            self._connections.discard(self)

    def close_if_idle(self) -> None:
        if self._delivery is None:
            self._hang_up("421 4.3.2 Shutting down, try again later")

    def _hang_up(self, reply: str) -> None:
        if self.transport and not self.transport.is_closing():
            self._writer.write(f"{reply}\r\n".encode())
            if self._writer.transport.get_write_buffer_size() > self.command_size_limit:
                self._writer.transport.abort()  # It reads nothing, so close() would never end.
            else:
                self._writer.close()

    async def push(self, status: AnyStr) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._last_active = self.loop.time()
        await super().push(status)

    def _reset_timeout(self, duration: float | None = None) -> None:
        """Note the time instead of setting a new timer for each command."""
        self._last_active = self.loop.time()
        if self._timeout_handle is None:
            super()._reset_timeout()

    def _timeout_cb(self) -> None:
        limit = self._settings.client_timeout
        remaining = limit if self._judging else self._last_active + limit - self.loop.time()
        if remaining > 0:
            super()._reset_timeout(remaining)
        else:
            self._hang_up("421 4.4.2 Timed out")

    def _set_post_data_state(self) -> None:
        """End the transaction. aiosmtpd also calls this on HELO and RSET."""
        if self._delivery:
            self._delivery.close()
        self._delivery = None
        self._xforward = Xforward()
        self._broken_off = False

    async def handle_exception(self, error: Exception) -> str:
        self._set_post_data_state()
        self._broken_off = True
        if isinstance(error, NextHopError):
            log.warning("deferring mail: next hop %s", error)
            return self._counted(NEXT_HOP_DOWN)
        if not isinstance(error, ConnectionError):
            log.error("deferring mail: internal error", exc_info=error)
            self._screening.metrics.count(DEFERRALS, "internal")
        return "451 4.3.0 Internal error, try again later"

    # The commands

    async def smtp_EHLO(self, hostname: str | None) -> None:
        if not hostname:
            return await self.push("501 5.5.4 Syntax: EHLO hostname")
        assert self.session
        self._set_post_data_state()
        # extended_smtp stays unset: it would only swap our command_size_limit for 512.
        self.session.host_name = hostname
        lines = [self.hostname, "PIPELINING", *await self._next_hop.extensions()]
        if self._screening.tls and not self._is_encrypted:
            lines.append("STARTTLS")
        offers = "".join(f"250-{line}\r\n" for line in lines)
        return await self.push(f"{offers}250 XFORWARD {' '.join(XFORWARD_NAMES)}")

    async def smtp_STARTTLS(self, arg: str | None) -> None:
        if not self._screening.tls or self._is_encrypted or self._delivery:
            return await self.push("454 4.7.0 TLS is not available now")
        assert self.session
        await self.push("220 2.0.0 Ready to start TLS")
        try:
            await start_tls(self._reader, self._writer, self._screening.tls, _HANDSHAKE_SECONDS)
        except OSError as error:
            log.warning("a client's TLS handshake failed: %s", error)
            self.connection_lost(None)  # The event loop does not say so after a handshake.
            raise asyncio.CancelledError from None
        self._is_encrypted, self.session.host_name = True, None
        self._set_post_data_state()  # Nothing said in the clear counts (RFC 3207 §4.2).
        return None

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if self._delivery:
            await self.push("503 5.5.1 A transaction is in progress")
        elif self._xforward.update(arg or ""):
            await self.push("250 2.0.0 Ok")
        else:
            await self.push("501 5.5.4 Syntax: XFORWARD attribute=value ...")

    async def smtp_MAIL(self, arg: str | None) -> None:
        await self.push(await self._mail(arg or ""))

    async def smtp_RCPT(self, arg: str | None) -> None:
        await self.push(await self._rcpt(arg or ""))

    async def smtp_DATA(self, arg: str | None) -> None:
        if not self._delivery or not self._envelope.recipients:
            return await self.push(self._out_of_turn("RCPT"))
        await self.push("354 End data with <CR><LF>.<CR><LF>")
        try:
            decoder = await self._read_data()
        except Exception:
            # Staying connected would read the rest of the message as commands.
            self._hang_up("421 4.3.0 Could not read the message, try again later")
            raise
        self._judging = True
        try:
            reply = await self._pass_on(decoder, self._delivery)
        finally:
            self._judging = False
        self._set_post_data_state()
        return await self.push(reply)

    async def _mail(self, argument: str) -> str:
        assert self.session
        if not self.session.host_name:
            return "503 5.5.1 Send EHLO first"
        if self._delivery:
            return "503 5.5.1 A transaction is in progress"
        if not (sender := parse_path(argument, "FROM")):
            return "501 5.5.4 Syntax: MAIL FROM:<address>"
        if self._settings.tls.required and not self._is_encrypted:
            self._broken_off = True  # RFC 3207's 530 would bounce queued mail.
            return self._counted("451 4.7.0 Send STARTTLS first", "tls")
        if self._connections.stopping:
            self.close_if_idle()
            raise ConnectionResetError
        xforward = self._xforward
        self._envelope = Envelope(
            client_address=xforward.address,
            client_name=xforward.get("NAME"),
            helo=xforward.get("HELO"),
            sender=sender,
            queue_id=xforward.get("IDENT"),
        )
        self._delivery = self._next_hop.begin()
        reply = self._counted(await self._delivery.mail(argument, xforward))
        if reply[0] != "2":
            self._set_post_data_state()
            self._broken_off = reply[0] == "4"
        return reply

    async def _rcpt(self, argument: str) -> str:
        if not self._delivery:
            return self._out_of_turn("MAIL")
        if not (recipient := parse_path(argument, "TO")):
            return "501 5.5.4 Syntax: RCPT TO:<address>"
        if len(self._envelope.recipients) >= MAX_RECIPIENTS:
            return "452 4.5.3 Too many recipients"
        reply = self._counted(await self._delivery.rcpt(argument))
        if reply[0] == "2":
            self._envelope.recipients.append(recipient)
        return reply

    def _out_of_turn(self, needed: str) -> str:
        # The rest of a transaction that we broke off must not get a 5xx: Postfix would bounce it.
        if self._broken_off:
            return "451 4.3.0 The transaction failed, try again later"
        return f"503 5.5.1 Send {needed} first"

    async def _read_data(self) -> DataDecoder:
        decoder = DataDecoder(self._settings.max_message_size)
        # Each read empties the buffer, so what follows the message goes back in the right order.
        while chunk := await self._reader.read(sys.maxsize):
            self._last_active = self.loop.time()
            if (rest := decoder.feed(chunk)) is not None:
                if rest:
                    self._reader.feed_data(rest)
                return decoder
        raise ConnectionResetError

    async def _pass_on(self, decoder: DataDecoder, delivery: Delivery) -> str:
        envelope = self._envelope
        if (raw := decoder.take_message()) is None:
            log.warning("a message of %d bytes is over max_message_size", decoder.size)
            # Queued mail waits for the operator to raise the limit, instead of bouncing.
            code = "452 4" if envelope.queue_id else "552 5"
            return self._counted(f"{code}.3.4 Message too large", "size")
        queued = self._settings.mode == "after-queue" or bool(envelope.queue_id)
        screening = self._screening
        outcome = await screening.judge(
            "smtp", envelope, raw, picked_up=self._xforward.picked_up, queued=queued
        )
        try:
            if not outcome.reply:
                outcome.reply = NEXT_HOP_DOWN  # What the log says if the next hop never answers.
                outcome.reply = self._counted(
                    await delivery.data(self._marked(raw, outcome.verdict))
                )
        finally:
            screening.journal.note(outcome)
        return outcome.reply

    def _marked(self, raw: bytes, verdict: Verdict | None) -> Sequence[bytes | memoryview]:
        if verdict is None or self._settings.shadow:
            return [raw]
        tag, is_forged = self._screening.subject_tag(verdict), self._screening.is_forged_result
        return replace_verdict(raw, verdict_headers(verdict), tag, is_forged)

    def _counted(self, reply: str, cause: str = "next_hop") -> str:
        if reply[0] == "4":
            self._screening.metrics.count(DEFERRALS, cause)
        return reply


class _NoHooks:
    def __dir__(self) -> list[str]:
        return []
