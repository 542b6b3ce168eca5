"""How much of one message is read. They bound the work, never what is delivered."""

from enum import Enum


class Limit(Enum):
    HEADER_BYTES = (1_000_000, "bytes of headers")
    FIELD_BYTES = (32_000, "bytes in one header")
    PARTS = (1_000, "MIME parts")
    NESTING = (30, "levels of MIME nesting")
    TEXT_BYTES = (4_000_000, "bytes of text parts")
    HTML_TAGS = (50_000, "HTML tags")
    HTML_ELEMENTS = (100_000, "HTML elements")
    ATTRIBUTES = (300, "attributes in one HTML tag")
    CHARACTERS = (200_000, "characters of text")
    LINKS = (2_000, "links")

    def __init__(self, most: int, unit: str) -> None:
        self.most = most
        self.unit = unit

    def __str__(self) -> str:
        return f"{self.most:,} {self.unit}"


class Budget:
    """What one message has used of each limit."""

    def __init__(self) -> None:
        self._used: dict[str, int] = {}
        self.exceeded: list[Limit] = []

    def clip(self, limit: Limit, amount: int) -> int:
        """How much of the amount is allowed, for a limit that applies to each item alone."""
        return amount if amount <= limit.most else self._refuse(limit, limit.most)

    def used(self, limit: Limit) -> int:
        return self._used.get(limit.unit, 0)

    def take(self, limit: Limit, amount: int = 1) -> int:
        """How much of the amount is allowed, for a limit on the whole message."""
        used = self.used(limit)
        if used + amount > limit.most:
            amount = self._refuse(limit, limit.most - used)
        self._used[limit.unit] = used + amount
        return amount

    def _refuse(self, limit: Limit, allowed: int) -> int:
        if limit not in self.exceeded:
            self.exceeded.append(limit)
        return allowed
