"""A worker's open connections, and how they end when the worker does."""

import asyncio
from typing import Protocol


class Connection(Protocol):
    def close_if_idle(self) -> None:
        """Hang up, unless a message is in hand."""


class Connections:
    def __init__(self) -> None:
        self.retiring = False  # New connections go to other workers.
        self.stopping = False  # Each connection is to end after its present message.
        self._open: set[Connection] = set()

    def add(self, connection: Connection) -> None:
        self._open.add(connection)

    def discard(self, connection: Connection) -> None:
        self._open.discard(connection)

    def present(self) -> list[Connection]:
        return list(self._open)

    async def wait_until_closed(self) -> None:
        while True:
            # Sleeping first lets a connection that was only just accepted make itself known.
            await asyncio.sleep(0.05)
            if not self._open:
                return
            if self.stopping:
                for connection in self.present():
                    connection.close_if_idle()
