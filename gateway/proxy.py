"""The SMTP proxy: Postfix's content_filter or smtpd_proxy_filter.

It keeps no queue. MAIL and RCPT go to the next hop as they arrive, and the answer to the final dot
is the next hop's own. Any fault of ours is a 451, which leaves the message with the client.

The commands of a transaction are ours, because aiosmtpd's rewrite addresses, refuse DSN parameters
and long lines, and read DATA a line at a time.
"""

import asyncio
import logging
from collections.abc import Sequence

from postlion.filters.verdict import Verdict
from postlion.gateway.connections import Connections
from postlion.gateway.metrics import DEFERRALS
from postlion.gateway.next_hop import Delivery, NextHop, NextHopError
from postlion.gateway.screening import Screening, verdict_headers
from postlion.gateway.settings import MAX_RECIPIENTS
from postlion.gateway.smtp_server import SmtpServer
from postlion.gateway.smtp_wire import XFORWARD_NAMES, DataDecoder, Xforward, parse_path
from postlion.gateway.tls import start_tls
from postlion.mail.envelope import Envelope
from postlion.mail.splice import replace_verdict

log = logging.getLogger(__name__)

NEXT_HOP_DOWN = "451 4.4.0 Next hop unavailable, try again later"
_HANDSHAKE_SECONDS = 30


class Proxy(SmtpServer):
    def __init__(
        self,
        screening: Screening,
        next_hop: NextHop,
        connections: Connections,
        hostname: str,
        client: str | None = None,
    ) -> None:
        self._is_encrypted = False
        self._next_hop = next_hop
        self._delivery: Delivery | None = None
        super().__init__(screening, connections, hostname, client)

    def close_if_idle(self) -> None:
        if self._delivery is None:
            super().close_if_idle()

    def _set_post_data_state(self) -> None:
        super()._set_post_data_state()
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
            await self._reply("250 2.0.0 Ok", may_wait=True)
        else:
            await self.push("501 5.5.4 Syntax: XFORWARD attribute=value ...")

    async def smtp_RSET(self, arg: str) -> None:
        # Postfix tests a cached connection so, and quietly opens another if this one fails. Left
        # alone, a busy one would keep the old settings for five minutes after a reload.
        if self._connections.retiring and not self._delivery:
            return self.close_if_idle()
        await super().smtp_RSET(arg)
        return None

    async def smtp_MAIL(self, arg: str | None) -> None:
        await self._reply(await self._mail(arg or ""), may_wait=True)

    async def smtp_RCPT(self, arg: str | None) -> None:
        await self._reply(await self._rcpt(arg or ""), may_wait=True)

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
        self._silence.suspend()
        reply = await self._pass_on(decoder, self._delivery)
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

    async def _pass_on(self, decoder: DataDecoder, delivery: Delivery) -> str:
        envelope = self._envelope
        if (raw := decoder.take_message()) is None:
            if decoder.size <= self._settings.max_message_size:
                return "452 4.3.1 Too much mail in hand, try again later"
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
