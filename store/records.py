"""What the history keeps of one message."""

import json
from typing import NamedTuple

from pydantic_core import to_json

NANOSECONDS = 10**9
HOUR = 3600 * NANOSECONDS


class StoredFinding(NamedTuple):
    filter: str
    points: float
    reason: str
    tag_only: bool = False
    failed: bool = False


def pack_findings(findings: list[tuple[str, float, str, bool, bool]]) -> str:
    """A plug-in's points may be numpy's numbers, which JSON does not know."""
    return to_json(findings, fallback=float).decode()


def unpack_findings(packed: str) -> list[StoredFinding]:
    return [StoredFinding(*finding) for finding in json.loads(packed)]


class Record(NamedTuple):
    """A row of the table `history`. All text in it has been through `storable`."""

    id: int  # The time of the verdict, in nanoseconds since 1970.
    action: str
    score: float
    required: float = 5.0
    is_novel: bool = False
    is_unsure: bool = False
    subject: str = ""
    author: str = ""  # The From header.
    sender: str = ""
    recipient_lines: str = ""
    client: str = ""
    helo: str = ""
    queue_id: str = ""
    next_queue_id: str = ""
    message_id: str = ""  # Without angle brackets.
    quarantine_id: str = ""
    size: int = 0
    model: str = ""
    gateway: str = ""  # Its host name.
    via: str = ""
    reply: str = ""
    packed_findings: str = "[]"

    @property
    def time(self) -> float:
        return self.id / NANOSECONDS

    @property
    def recipients(self) -> list[str]:
        return self.recipient_lines.splitlines()

    @property
    def findings(self) -> list[StoredFinding]:
        return unpack_findings(self.packed_findings)

    def names(self) -> list[bytes]:
        """The IDs and addresses by which it is found, in lower case."""
        author = self.author.rpartition("<")[2].rstrip(">")
        lines = (
            f"{self.queue_id}\n{self.next_queue_id}\n{self.message_id}\n{self.quarantine_id}\n"
            f"{author}\n{self.sender}\n{self.recipient_lines}"
        )
        return list(filter(None, lines.lower().encode().split(b"\n")))
