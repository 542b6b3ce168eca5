"""Turn the mail that the operator points at into labelled examples, each message once."""

import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from postlion import PostlionError
from postlion.filters.linear import Variant
from postlion.mail.delivery import without_report_wrapper
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_mail
from postlion.mail.message import Message
from postlion.mail.stored import StoredMessage
from postlion.train.examples import Example, Examples

_BATCH = 200
_WEEK = 7 * 24 * 3600
_FLAGGED = re.compile(rb"\s*yes", re.I)


class Reading(NamedTuple):
    example: Example
    identity: bytes
    was_tagged: bool


@dataclass
class Corpus:
    examples: Examples
    stored: list[StoredMessage]  # In the examples' order.
    left_out: Counter[str] = field(default_factory=Counter)  # By reason.


def list_labelled(
    mailboxes: Sequence[Path], ham: Sequence[Path] = (), spam: Sequence[Path] = ()
) -> list[StoredMessage]:
    """Where paths overlap, --ham and --spam say more than a folder's name."""
    found: dict[tuple[str, int], StoredMessage] = {}
    for role, paths in ((None, mailboxes), (Role.HAM, ham), (Role.SPAM, spam)):
        for path in paths:
            messages = list(list_mail(path, role))
            if not messages:
                raise PostlionError(
                    f"{path} holds no mail; name a Maildir, an mbox or a folder of .eml files"
                )
            found |= {(os.path.abspath(m.path), m.number): m for m in messages}  # noqa: PTH100
    return list(found.values())


def open_message(stored: StoredMessage, subject_tag: str) -> Message | None:
    raw = stored.read()
    return Message(without_report_wrapper(raw), subject_tag) if raw else None


def read_corpus(
    listed: Sequence[StoredMessage],
    subject_tag: str = "",
    variant: Variant = "default",
    advance: Callable[[int], None] = lambda count: None,
) -> Corpus:
    labelled = [stored for stored in listed if stored.role is not Role.NEITHER]
    left_out: Counter[str] = Counter()
    copies: dict[bytes, list[tuple[StoredMessage, Example]]] = {}
    for stored, reading in zip(labelled, _read_all(labelled, subject_tag, variant), strict=True):
        advance(1)
        if reading is None:
            left_out["empty or gone"] += 1
        elif reading.was_tagged and not _owner_had_a_chance(stored):
            left_out["tagged as spam, unread and under a week old"] += 1
        else:
            copies.setdefault(reading.identity, []).append((stored, reading.example))
    kept = []
    for same in copies.values():
        spam = sum(stored.role is Role.SPAM for stored, _ in same)
        if 2 * spam == len(same):
            left_out["filed as both ham and spam"] += len(same)
            continue
        role = Role.SPAM if 2 * spam > len(same) else Role.HAM
        kept.append(next(copy for copy in same if copy[0].role is role))
        left_out["duplicates"] += len(same) - 1
    sources = [stored for stored, _ in kept]
    examples = Examples(
        [example for _, example in kept],
        [stored.role is Role.SPAM for stored in sources],
        lambda row: open_message(sources[row], subject_tag),
        variant,
    )
    return Corpus(examples, sources, +left_out)


def _owner_had_a_chance(stored: StoredMessage) -> bool:
    """Until then, where tagged mail lies is only the filter's own opinion."""
    if stored.is_read or Path(stored.path).parent.name not in ("cur", "new"):
        return True
    try:
        return time.time() - Path(stored.path).stat().st_mtime > _WEEK
    except OSError:
        return False


def _read_all(
    listed: Sequence[StoredMessage], subject_tag: str, variant: Variant
) -> Iterator[Reading | None]:
    batches = [listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH)]
    read = partial(_read_batch, subject_tag=subject_tag, variant=variant)
    if len(batches) < 10:
        yield from chain.from_iterable(map(read, batches))
        return
    pool = ProcessPoolExecutor(min(os.cpu_count() or 1, 8), get_context("fork"))
    try:
        yield from chain.from_iterable(pool.map(read, batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _read_batch(
    batch: Sequence[StoredMessage], subject_tag: str, variant: Variant
) -> list[Reading | None]:
    messages = (open_message(stored, subject_tag) for stored in batch)
    return [
        Reading(
            Example.of(message, variant),
            message.identity,
            bool(_FLAGGED.match(message.fields.get(b"x-spam-flag", [b""])[0])),
        )
        if message
        else None
        for message in messages
    ]
