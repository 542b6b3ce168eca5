"""What a filter finds, and what the chain makes of it."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple, Protocol

from postlion.mail.envelope import Envelope
from postlion.mail.message import Message


class Action(StrEnum):
    ACCEPT = "accept"
    TAG = "tag"
    QUARANTINE = "quarantine"
    REJECT = "reject"


class Mark(StrEnum):
    NOVEL = "novel"  # Unlike any mail that the models were trained on.
    UNAUTHENTIC = "unauthentic"  # The From domain authenticates its mail, and this does not pass.


class Finding(NamedTuple):
    filter: str
    points: float  # Log-odds of spam, in bits.
    why: str | Callable[[], str]  # A function, where the reason costs time that mail need not wait.
    tag_only: bool = False  # Positive points count towards tagging, and no further.
    failed: bool = False  # The filter gave no answer, which limits the verdict to tagging.
    marks: tuple[Mark, ...] = ()  # For later filters, and for whoever reviews the mail.
    headers: tuple[tuple[bytes, bytes], ...] = ()  # Names and ASCII values to add to the message.
    picture_text: str = ""  # From a ThreadFilter. Later filters see it as part of the body.

    @property
    def reason(self) -> str:
        """May quote the message, so it stays out of logs and headers."""
        return self.why if isinstance(self.why, str) else self.why()


def points_of(findings: Iterable[Finding], filters: Container[str]) -> float:
    return sum(finding.points for finding in findings if finding.filter in filters)


class Verdict(NamedTuple):
    action: Action
    score: float  # The sum of the findings' points.
    required: float  # The score from which mail is tagged.
    findings: tuple[Finding, ...]
    model_version: str


class Filter(Protocol):
    """One opinion about a message. The chain turns opinions into a Verdict.

    It runs on the event loop. Work that takes long or waits belongs in one of the two kinds below.
    """

    name: str  # Operators search logs for this, so it outlives refactors.

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        """Return the evidence, or None when there is nothing to report.

        Raise on failure: a broken model should never look like clean mail.
        """
        ...


class ThreadFilter:
    """A filter that computes for long. It runs in a thread, under the message's deadline."""

    name: str

    @abstractmethod
    def wants(self, envelope: Envelope, message: Message, earlier: Sequence[Finding]) -> bool:
        """Asked on the event loop, so that other mail never pays for the thread."""

    @abstractmethod
    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        """As Filter.check."""


class AsyncFilter:
    """A filter that waits on the network, under the message's deadline.

    Neighbours in the chain run side by side, so they do not see each other's findings.
    """

    name: str

    @abstractmethod
    async def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        """As Filter.check."""


AnyFilter = Filter | ThreadFilter | AsyncFilter
