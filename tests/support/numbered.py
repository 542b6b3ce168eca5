"""Numbered mail: sent as a remote server would send it, and then accounted for."""

import itertools
import re
import threading
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from postlion.store.database import Database
from postlion.store.quarantine import Quarantine
from postlion.store.settings import StoreSettings
from support import sample, wait_for
from support.gateway import connect, transact
from support.postfix import Postfix
from support.sink import Sink

_OUTSIDER = "127.0.0.9"
_IN_A_SESSION = 5
_AWKWARD = b".\r\n..dots\r\nFrom here\r\n" + b"long " * 300 + b"\r\n"
_ADDED_FIELDS = re.compile(rb"(?:(?:Received:|X-Spam-\w+:|\t)[^\r\n]*\r\n)*")
_sample = cache(sample)


def is_for_quarantine(number: int) -> bool:
    return number % 7 == 0


def numbered(number: int) -> bytes:
    name = "gtube" if is_for_quarantine(number) else ("en-ham", "zh-ham")[number % 2]
    copies = 40 if number % 50 == 1 else 1
    return b"X-Number: %d\r\n%b%b%d\r\n" % (number, _sample(name), _AWKWARD * copies, number)


def recipient(number: int) -> str:
    return f"user{number}@site.test"


class Senders:
    """They try each message again until Postfix accepts it or refuses it for good."""

    def __init__(self, postfix: Postfix, count: int) -> None:
        self.accepted: list[int] = []
        self.refused: list[int] = []
        self._postfix, self._numbers = postfix, itertools.count(1)
        self._backlog = 20 * count  # Or an after-queue Postfix would take all before the faults.
        self._stopping = self._giving_up = False
        self._threads = [threading.Thread(target=self._send, daemon=True) for _ in range(count)]

    def __enter__(self) -> "Senders":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_) -> None:
        self._stopping = True
        try:
            if not failure:
                wait_for(lambda: not any(t.is_alive() for t in self._threads), patience=120)
        finally:
            self._giving_up = True

    def _send(self) -> None:
        waiting: deque[int] = deque()
        while (waiting or not self._stopping) and not self._giving_up:
            if self._postfix.queued() < self._backlog:
                with suppress(OSError), connect(self._postfix.port, _OUTSIDER) as smtp:
                    # A new message goes first, or one that cannot be held would block the rest.
                    if not self._stopping:
                        fresh = max(_IN_A_SESSION - len(waiting), 1)
                        waiting.extendleft(itertools.islice(self._numbers, fresh))
                    for _ in range(min(_IN_A_SESSION, len(waiting))):
                        waiting.rotate(-1)
                        code = transact(smtp, numbered(waiting[-1]), recipient(waiting[-1]))
                        if code // 100 == 4:
                            break
                        (self.accepted if code == 250 else self.refused).append(waiting.pop())
            time.sleep(0.05)


@dataclass
class Account:
    accepted: int
    delivered: int  # This and the next count every copy.
    held: int
    lost: int
    bounced: int
    altered: int
    misjudged: int
    duplicates: int


def account_for(senders: Senders, postfix: Postfix, sink: Sink, state_dir: Path) -> Account:
    delivered = [
        (mail.data, re.findall(r"RCPT TO:<(.*?)>", " ".join(mail.commands)))
        for mail in sink.messages.queue
        if not mail.commands[0].startswith("MAIL FROM:<>")  # Bounces are counted from the log.
    ]
    quarantine = Quarantine(Database(StoreSettings(state_dir=state_dir)))
    held = [(quarantine.raw(e.id), e.recipients) for e in quarantine.entries(limit=10**9)]
    copies: Counter[int] = Counter()
    altered = misjudged = 0
    for is_held, found in ((False, delivered), (True, held)):
        for raw, recipients in found:
            number = int(match[1]) if (match := re.search(rb"X-Number: (\d+)", raw)) else 0
            copies[number] += 1
            added = raw.removesuffix(numbered(number))
            altered += not _ADDED_FIELDS.fullmatch(added) or recipients != [recipient(number)]
            flags = re.findall(rb"X-Spam-Flag: (\w+)", added)
            misjudged += is_held != is_for_quarantine(number) or not (is_held or flags == [b"NO"])
    return Account(
        accepted=len(senders.accepted),
        delivered=len(delivered),
        held=len(held),
        lost=len(set(senders.accepted) - set(copies)),
        bounced=len(senders.refused) + postfix.log().count("status=bounced"),
        altered=altered,
        misjudged=misjudged,
        duplicates=copies.total() - len(copies),
    )
