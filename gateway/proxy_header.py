"""HAProxy's PROXY protocol, versions 1 and 2 (proxy-protocol.txt).

A listed peer must send the header, and nobody else's is read. The address in it, which is that of
a Postfix, then stands for the socket's in the test against allowed_clients.
"""

import asyncio
import logging
import re
from collections.abc import Callable
from ipaddress import ip_address
from typing import NamedTuple, cast

from postlion.gateway.connections import Connections

log = logging.getLogger(__name__)

PATIENCE = 10  # Seconds.
_V1_START, _V1_LONGEST = b"PROXY ", 107
_V1_LINE = re.compile(rb"PROXY (?:UNKNOWN.*|TCP[46] (\S+) \S+ \d{1,5} \d{1,5})")
_V2_START, _V2_FIXED = b"\r\n\r\n\0\r\nQUIT\n", 16
_V2_LOCAL, _V2_PROXY = 0x20, 0x21
_V2_ADDRESS_BYTES = {0x11: 4, 0x21: 16}  # TCP over IPv4, and over IPv6.


class Header(NamedTuple):
    length: int
    client: str | None  # None where the peer speaks for itself, as in a health check.


def read_header(data: bytes) -> Header | None:
    """None until it is whole. Raise ValueError for anything else."""
    if _V2_START.startswith(data[: len(_V2_START)]):
        return _read_binary(data)
    if not _V1_START.startswith(data[: len(_V1_START)]):
        raise ValueError("it sent no PROXY header")
    line, ending, _ = data[:_V1_LONGEST].partition(b"\r\n")
    if not ending and len(data) < _V1_LONGEST:
        return None
    if not (ending and (match := _V1_LINE.fullmatch(line))):
        raise ValueError("its PROXY line is malformed")
    return Header(len(line) + 2, str(ip_address(match[1].decode())) if match[1] else None)


def _read_binary(data: bytes) -> Header | None:
    if len(data) < _V2_FIXED:
        return None
    command, family, length = data[12], data[13], _V2_FIXED + int.from_bytes(data[14:16])
    size = _V2_ADDRESS_BYTES.get(family, 0) if command == _V2_PROXY else 0
    if command not in (_V2_LOCAL, _V2_PROXY) or (size and length < _V2_FIXED + 2 * size + 4):
        raise ValueError("its PROXY header is malformed")
    if len(data) < length:
        return None
    return Header(length, str(ip_address(data[_V2_FIXED : _V2_FIXED + size])) if size else None)


class HeaderGate(asyncio.Protocol):
    """Takes a new connection, and hands it to the real protocol once the client is known."""

    def __init__(
        self,
        is_peer: Callable[[str], bool],
        serve: Callable[[str | None], asyncio.Protocol],
        connections: Connections,
    ) -> None:
        self._is_peer, self._serve, self._connections = is_peer, serve, connections
        self._received = b""
        self._timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        peer = transport.get_extra_info("peername")
        if isinstance(peer, tuple) and self._is_peer(peer[0]):
            self._peer = peer[0]
            self._connections.add(self)
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(PATIENCE, self._drop, "it sent no PROXY header in time")
        else:
            self._hand_over(None, b"")

    def data_received(self, data: bytes) -> None:
        self._received += data
        try:
            header = read_header(self._received)
        except ValueError as error:
            self._drop(str(error))
            return
        if header:
            self.connection_lost(None)
            self._hand_over(header.client, self._received[header.length :])

    def connection_lost(self, exc: Exception | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._connections.discard(self)

    def close_if_idle(self) -> None:
        self._transport.close()

    def _drop(self, why: str) -> None:
        log.warning("turned away %s, which is in proxy_peers: %s", self._peer, why)
        self._transport.abort()

    def _hand_over(self, client: str | None, rest: bytes) -> None:
        protocol = self._serve(client)
        self._transport.set_protocol(protocol)
        protocol.connection_made(self._transport)
        if rest and not self._transport.is_closing():
            protocol.data_received(rest)
