"""The milter's connections. Any fault of ours makes Postfix answer its client with a 4xx."""

import asyncio
import logging
import socket
from typing import cast

from postlion.gateway.connections import Connections
from postlion.gateway.memory import Share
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
from postlion.gateway.turns import BULK_BYTES, give_way

log = logging.getLogger(__name__)

# Postfix says nothing while a slow client uploads, so only a long silence means it is gone.
IDLE_SECONDS = 7200


async def dismiss_silent_milters(connections: Connections) -> None:
    """One round for all, since a timer for each connection would add to every message's cost."""
    while True:
        await asyncio.sleep(IDLE_SECONDS)
        for connection in connections.present():
            if isinstance(connection, Milter):
                connection.close_if_silent()


class Milter(asyncio.Protocol):
    def __init__(
        self, screening: Screening, connections: Connections, client: str | None = None
    ) -> None:
        self._client = client
        self._screening = screening
        self._connections = connections
        self._session = MilterSession(screening.settings.max_message_size)
        self._share = Share(screening.memory)
        self._loop = asyncio.get_running_loop()
        self._answering: asyncio.Task[None] | None = None
        self._giving_way: asyncio.Task[None] | None = None
        self._is_congested = False
        self._acknowledges_late = False
        self._was_heard = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._connections.add(self)
        if not self._screening.admits(transport, self._client):
            self._transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._share.release()
        self._connections.discard(self)
        if self._answering:
            self._answering.cancel()

    def data_received(self, data: bytes) -> None:
        self._was_heard = True
        if len(data) > 2 * BULK_BYTES:
            self._transport.pause_reading()  # Or libuv would read up to 8 MB more at once.
            self._giving_way = self._loop.create_task(self._take_in_turns(data))
        else:
            self._take(data)

    def pause_writing(self) -> None:
        self._is_congested = True
        self._transport.pause_reading()

    def resume_writing(self) -> None:
        self._is_congested = False
        self._resume_reading()

    def close_if_idle(self) -> None:
        if not (self._answering or self._giving_way or self._session.message):
            self._transport.close()

    def close_if_silent(self) -> None:
        """That is, since the last call."""
        if not self._was_heard:
            self._transport.abort()
        self._was_heard = False

    def _take(self, data: bytes) -> None:
        self._session.feed(data)
        if self._answering:
            self._transport.pause_reading()  # Postfix waits for the answer; others are made to.
        else:
            self._advance()

    async def _take_in_turns(self, data: bytes) -> None:
        try:
            for start in range(0, len(data), BULK_BYTES):
                await give_way()
                if self._transport.is_closing():
                    return
                self._take(data[start : start + BULK_BYTES])
        except Exception:  # As the event loop does for data_received.
            log.exception("dropping a milter connection: internal error")
            self._transport.abort()
        self._giving_way = None
        self._resume_reading()

    def _resume_reading(self) -> None:
        is_busy = self._answering or self._giving_way or self._is_congested
        if not is_busy and not self._transport.is_closing():
            self._transport.resume_reading()

    def _advance(self) -> None:
        session = self._session
        try:
            message = session.next_message()
            self._find_room(message or session.message)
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

    def _find_room(self, message: MilterMessage | None) -> None:
        if self._share.resize(self._session.bytes_held(message)):
            return
        if message is None or message.is_dropped:
            raise MilterError("there is no memory for its packet")
        message.drop()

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
        unjudged = CONTINUE if self._screening.settings.shadow else TEMPFAIL
        try:
            answer = unjudged if message.is_dropped else await self._decide(message)
        except Exception:
            log.exception("deferring mail: internal error")
            self._screening.metrics.count(DEFERRALS, "internal")
            answer = unjudged
        self._answering = None
        if not self._transport.is_closing():
            self._session.replies += answer
            self._resume_reading()
            self._advance()

    async def _decide(self, message: MilterMessage) -> bytes:
        raw = message.take_content()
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
