"""Things to put into a store."""

import time

from postlion.mail.envelope import Envelope, MailPath
from postlion.store.quarantine import Quarantine
from postlion.store.records import NANOSECONDS, Record

DAY = 86_400


def record(age: float = 0, action: str = "tag", score: float = 7.0, **fields) -> Record:
    """`age` is in seconds."""
    return Record(time.time_ns() - int(age * NANOSECONDS), action, score, **fields)


def envelope(*recipients: str) -> Envelope:
    paths = [MailPath(address, "NOTIFY=NEVER") for address in recipients or ["wang@site.test"]]
    return Envelope("203.0.113.9", sender=MailPath("li@sender.test"), recipients=paths)


def hold(quarantine: Quarantine, *recipients: str, age: float = 0, raw: bytes = b"\xff\0") -> str:
    return quarantine.hold(record(age, "quarantine"), envelope(*recipients), bytes(16), raw)
