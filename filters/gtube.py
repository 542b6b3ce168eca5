"""The Generic Test for Unsolicited Bulk Email: a string that every filter must call spam."""

from collections.abc import Sequence

from postlion.filters.verdict import Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


class Gtube:
    name = "gtube"

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        if GTUBE in message.text:
            return Finding(self.name, 1000.0, "the text holds the GTUBE test string")
        return None
