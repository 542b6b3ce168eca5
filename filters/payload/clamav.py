"""`clamav`: stream the message to clamd (INSTREAM), which unpacks and scans it.

If clamd is down or reports an error, the filter fails: mail flows on, unscanned, and it is logged.
"""

import asyncio
from collections.abc import Sequence

from postlion.filters.payload.options import ClamavOptions
from postlion.filters.verdict import AsyncFilter, Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

_CHUNK_BYTES = 256 * 1024
_GUESSES = ("Heuristics.", "PUA.")


class ClamdError(Exception):
    """clamd answered, but with no verdict."""


class Clamav(AsyncFilter):
    name = "clamav"

    def __init__(self, options: ClamavOptions) -> None:
        self._options = options

    async def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        options = self._options
        reply = await self._scan(memoryview(message.raw)[: options.max_size])
        if reply.endswith(" FOUND"):
            signature = reply.removesuffix(" FOUND")
            is_guess = signature.startswith(_GUESSES)
            points = options.heuristic_points if is_guess else options.points
            return Finding(self.name, float(points), f"clamd found {signature}", tag_only=is_guess)
        if reply != "OK":
            raise ClamdError(reply)
        if len(message.raw) > options.max_size:
            return Finding(
                self.name, 0.0, f"only the first {options.max_size:,} bytes were scanned"
            )
        return None

    async def _scan(self, data: memoryview) -> str:
        options = self._options
        if options.host:
            reader, writer = await asyncio.open_connection(options.host, options.port)
        else:
            reader, writer = await asyncio.open_unix_connection(str(options.socket))
        try:
            writer.write(b"zINSTREAM\0")
            for start in range(0, len(data), _CHUNK_BYTES):
                chunk = data[start : start + _CHUNK_BYTES]
                writer.write(len(chunk).to_bytes(4) + chunk)
                await writer.drain()
            writer.write(bytes(4))
            reply = await reader.readuntil(b"\0")
        finally:
            writer.transport.abort()
        return reply[:-1].decode("latin-1").removeprefix("stream: ")
