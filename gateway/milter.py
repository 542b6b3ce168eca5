"""The milter's connections. Any fault of ours makes Postfix answer its client with a 4xx."""

import asyncio
import logging
import socket
from typing import cast

from postlion.gateway.connections import Connections
from postlion.gateway.metrics import DEFERRALS
from postlion.gateway.milter_wire import (
    CONTINUE,
    DISCARD,
    TEMPFAIL,
    MilterError,
    MilterMessage,
    MilterSession,
    refusal,
)
from postlion.gateway.screening import Screening, verdict_headers

log = logging.getLogger(__name__)

# Postfix says nothing while a slow client uploads, so only a long silence means it is gone.
IDLE_SECONDS = 7200


class Milter(asyncio.Protocol):
    def __init__(
        self, screening: Screening, connections: Connections, client: str | None = None
    ) -> None:
        self._client = client
        self._screening = screening
        self._connections = connections
        self._session = MilterSession(screening.settings.max_message_size)
        self._loop = asyncio.get_running_loop()
        self._answering: asyncio.Task[None] | None = None
        self._acknowledges_late = False
        self._was_heard = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = self._loop.call_later(IDLE_SECONDS, self._close_if_silent)
        self._connections.add(self)
        if not self._screening.admits(transport, self._client):
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._connections.discard(self)
        if self._answering:
            self._answering.cancel()

    def data_received(self, data: bytes) -> None:
        self._was_heard = True
        self._session.feed(data)
        if self._answering:
            self._transport.pause_reading()  # Postfix waits for the answer; others are made to.
        else:
            self._advance()

    def pause_writing(self) -> None:
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._transport.resume_reading()

    def close_if_idle(self) -> None:
        if not self._answering and not self._session.message:
            self._transport.close()

    def _close_if_silent(self) -> None:
        if self._was_heard:
            self._was_heard = False
            self._timer = self._loop.call_later(IDLE_SECONDS, self._close_if_silent)
        else:
            self._transport.abort()

    def _advance(self) -> None:
        session = self._session
        try:
            message = session.next_message()
        except MilterError as error:
            log.warning("dropping a milter connection: %s", error)
            self._transport.abort()
            return
        replies, session.replies = session.replies, b""
        if replies:
            self._transport.write(replies)
            self._acknowledges_late = True
        if message:
            self._answering = self._loop.create_task(self._answer(message))
        elif session.has_quit:
            self._transport.close()
        elif self._acknowledges_late and not replies:
            self._acknowledge_now()

    def _acknowledge_now(self) -> None:
        """Spare each message a 40 ms stall.

        Having replied once, Linux holds its ACKs back to ride on the next reply. Postfix expects
        none, and holds the rest of the message back until the ACK comes (Nagle's algorithm).
        """
        self._acknowledges_late = False
        connection = self._transport.get_extra_info("socket")
        if connection.family != socket.AF_UNIX and hasattr(socket, "TCP_QUICKACK"):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    async def _answer(self, message: MilterMessage) -> None:
        try:
            answer = await self._decide(message)
        except Exception:
            log.exception("deferring mail: internal error")
            self._screening.metrics.count(DEFERRALS, "internal")
            answer = TEMPFAIL
        self._answering = None
        if not self._transport.is_closing():
            self._session.replies += answer
            self._transport.resume_reading()
            self._advance()

    async def _decide(self, message: MilterMessage) -> bytes:
        raw = self._session.rebuild(message)
        message.body.clear()
        screening = self._screening
        outcome = await screening.judge(
            "milter", message.envelope, raw, picked_up=message.picked_up, is_whole=message.is_whole
        )
        if reply := outcome.reply:
            answer = {"2": DISCARD, "4": TEMPFAIL}.get(reply[0]) or refusal(reply)
        elif (verdict := outcome.verdict) is None or screening.settings.shadow:
            answer = CONTINUE
        else:
            headers, tag = verdict_headers(verdict), screening.subject_tag(verdict)
            answer = self._session.edits(message, headers, tag, screening.is_forged_result)
            answer += CONTINUE
        screening.journal.note(outcome)
        return answer
