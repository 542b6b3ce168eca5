"""What SMTP says about a message, apart from its content."""

from dataclasses import dataclass, field
from typing import NamedTuple


class MailPath(NamedTuple):
    """The argument of MAIL FROM or RCPT TO."""

    address: str  # Without angle brackets; empty for the null sender.
    parameters: str = ""  # As the client wrote them, such as "NOTIFY=NEVER".


@dataclass(slots=True)
class Envelope:
    """Empty for a file. The client is the one that Postfix saw, never Postfix itself."""

    client_address: str = ""
    client_name: str = ""
    helo: str = ""
    login: str = ""
    sender: MailPath | None = None
    recipients: list[MailPath] = field(default_factory=list)
    queue_id: str = ""
