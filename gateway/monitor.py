"""The HTTP listener for Prometheus and for probes. Workers answer it, so an answer proves one.

Readiness ignores the database and the next hop. Mail flows without the first, and gateways share
the second, so taking them out of service would help nobody.
"""

import asyncio
from contextlib import suppress
from http import HTTPStatus

from postlion.gateway.connections import Connections
from postlion.gateway.screening import Screening

_PATIENCE = 10  # Seconds for a whole exchange.
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Monitor:
    def __init__(self, screening: Screening, connections: Connections) -> None:
        self._screening, self._connections = screening, connections

    def protocol(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), self._serve)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        exchange = _Exchange(writer)
        self._connections.add(exchange)
        try:
            with suppress(OSError, EOFError, asyncio.LimitOverrunError):
                async with asyncio.timeout(_PATIENCE):
                    method, _, rest = (await reader.readuntil(b"\r\n\r\n")).partition(b" ")
                    status, body = await self._answer(method, rest.split(b" ")[0].split(b"?")[0])
                    head = (
                        f"HTTP/1.1 {status.value} {status.phrase}\r\nConnection: close\r\n"
                        f"Content-Type: {_CONTENT_TYPE}\r\nContent-Length: {len(body)}\r\n\r\n"
                    )
                    if not writer.is_closing():
                        writer.write(head.encode() + (b"" if method == b"HEAD" else body))
        finally:
            writer.close()
            self._connections.discard(exchange)

    async def _answer(self, method: bytes, path: bytes) -> tuple[HTTPStatus, bytes]:
        screening = self._screening
        if method not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, b"use GET\n"
        if path == b"/healthz":
            return HTTPStatus.OK, b"ok\n"
        if path == b"/readyz":
            if self._connections.stopping:
                return HTTPStatus.SERVICE_UNAVAILABLE, b"stopping\n"
            return HTTPStatus.OK, f"ready model={screening.chain.model_version}\n".encode()
        if path == b"/metrics":
            screening.journal.publish()
            while (page := screening.metrics.page(screening.chain)) is None:
                await asyncio.sleep(0.005)
            return HTTPStatus.OK, page
        return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"


class _Exchange:
    """Keeps a retiring worker alive until it has answered."""

    def __init__(self, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._has_had_time = False

    def close_if_idle(self) -> None:
        """The first call is spared: the request may be on its way."""
        if self._has_had_time:
            self._writer.close()
        self._has_had_time = True
