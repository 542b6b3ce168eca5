"""c-ares on the event loop. In a thread of its own, each answer would queue for the GIL."""

import asyncio
from collections.abc import Callable

import pycares

# Once a resolver has proved quick, c-ares waits only 250 ms, and doubles that for each new try.
_TRIES = 6
_TICK = 0.1  # Seconds between checks for queries to send again.


class Channel:
    def __init__(self, servers: list[str]) -> None:
        self.loop = asyncio.get_running_loop()
        self._sockets: set[int] = set()
        self._is_ticking = False
        self._ares = pycares.Channel(
            servers=servers or None, timeout=1, tries=_TRIES, sock_state_cb=self._watch
        )

    @property
    def servers(self) -> list[str]:
        return self._ares.servers

    def query(
        self, name: str, kind: str, done: Callable[[pycares.DNSResult | None, int | None], None]
    ) -> None:
        """`done` gets a result or an error's number, perhaps before this returns."""
        try:
            self._ares.query(name, getattr(pycares, f"QUERY_TYPE_{kind}"), callback=done)
        except pycares.AresError as refusal:  # Of a name under .onion, for instance.
            done(None, refusal.args[0])

    def _watch(self, socket: int, readable: bool, writable: bool) -> None:
        self.loop.remove_reader(socket)
        self.loop.remove_writer(socket)
        self._sockets.discard(socket)
        if readable:
            self.loop.add_reader(socket, self._ares.process_read_fd, socket)
        if writable:
            self.loop.add_writer(socket, self._ares.process_write_fd, socket)
        if readable or writable:
            self._sockets.add(socket)
            self._keep_ticking()

    def _keep_ticking(self) -> None:
        if self._sockets and not self._is_ticking:
            self._is_ticking = True
            self.loop.call_later(_TICK, self._tick)

    def _tick(self) -> None:
        self._is_ticking = False
        self._ares.process_fd(pycares.ARES_SOCKET_BAD, pycares.ARES_SOCKET_BAD)
        self._keep_ticking()
