"""What the SMTP proxy asks of the place where mail goes next."""

from collections.abc import Sequence
from typing import Protocol

from postlion.gateway.smtp_wire import Xforward

# The extensions that ask nothing of a proxy but to pass parameters and bytes on.
RELAYED_EXTENSIONS = ("SIZE", "8BITMIME", "SMTPUTF8", "DSN")


class NextHopError(Exception):
    """The next hop gave no usable answer. The client keeps the message and tries again."""


class Delivery(Protocol):
    """One transaction. Each step returns the SMTP reply for the client or raises NextHopError."""

    async def mail(self, argument: str, xforward: Xforward) -> str: ...

    async def rcpt(self, argument: str) -> str: ...

    async def data(self, parts: Sequence[bytes | memoryview]) -> str: ...

    def close(self) -> None:
        """End the transaction at any step. An unfinished message is not delivered."""


class NextHop(Protocol):
    async def extensions(self) -> Sequence[str]:
        """Return the EHLO lines for those of RELAYED_EXTENSIONS that this hop honours."""

    def begin(self) -> Delivery: ...

    def close(self) -> None: ...
