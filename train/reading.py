"""Turn the mail that the operator points at into labelled examples, each message once."""

import logging
import os
import re
import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from postlion.filters.linear import Variant
from postlion.mail.delivery import without_report_wrapper
from postlion.mail.folders import Role
from postlion.mail.message import Message
from postlion.mail.stored import StoredMessage, UnpackingError
from postlion.train import cache
from postlion.train.cache import Reading
from postlion.train.examples import Example, Examples

log = logging.getLogger(__name__)

_BATCH, _WORTH_PROCESSES = 200, 10
_WEEK = 7 * 24 * 3600
_FEW_RESCUES = 5
_FLAGGED = re.compile(rb"\s*yes", re.I)


@dataclass
class Corpus:
    examples: Examples
    stored: list[StoredMessage]  # In the examples' order.
    left_out: Counter[str] = field(default_factory=Counter)  # By reason.


def open_message(stored: StoredMessage, subject_tag: str) -> Message | None:
    raw = _intact(stored)
    return Message(without_report_wrapper(raw), subject_tag) if raw else None


def _intact(stored: StoredMessage) -> bytes | None:
    """One user's broken file must not stop every night's training."""
    try:
        return stored.read()
    except UnpackingError as error:
        log.warning("Skipping a message: %r", str(error))
        return None


def read_corpus(
    listed: Sequence[StoredMessage],
    subject_tag: str = "",
    variant: Variant = "default",
    advance: Callable[[int], None] = lambda count: None,
    state_dir: Path | None = None,
    corrected: Mapping[bytes, Role] | None = None,
) -> Corpus:
    """Where a person has said otherwise than the folder, the mail is left to the correction."""
    labelled = [stored for stored in listed if stored.role is not Role.NEITHER]
    left_out: Counter[str] = Counter()
    copies: dict[bytes, list[tuple[StoredMessage, Example]]] = {}
    readings = []
    for reading in _read_all(labelled, subject_tag, variant, state_dir):
        advance(1)
        readings.append(reading)
    pairs = list(zip(labelled, readings, strict=True))
    tagged = Counter(stored.role for stored, reading in pairs if reading and reading.was_tagged)
    # Without a rule that files it into Junk, tagged mail in an inbox was not rescued by anyone.
    is_unfiled = tagged[Role.HAM] > max(tagged[Role.SPAM], _FEW_RESCUES)
    for stored, reading in pairs:
        if reading is None:
            left_out["empty, damaged or gone"] += 1
            continue
        said = (corrected or {}).get(reading.identity)
        is_our_word = reading.was_tagged and not (said or stored.is_stated)
        if said and said is not stored.role:
            left_out["corrected by a person"] += 1
        elif is_our_word and not _owner_had_a_chance(stored):
            left_out["tagged as spam, unread and under a week old"] += 1
        elif is_our_word and is_unfiled and stored.role is Role.HAM:
            left_out["tagged as spam, like much else outside Junk; does a rule file it?"] += 1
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
    listed: Sequence[StoredMessage], subject_tag: str, variant: Variant, state_dir: Path | None
) -> Iterator[Reading | None]:
    batches = [listed[start : start + _BATCH] for start in range(0, len(listed), _BATCH)]
    read = partial(_read_batch, subject_tag=subject_tag, variant=variant, state_dir=state_dir)
    with _mapper(len(batches)) as map_batches, cache.rewriting(state_dir) as keep:
        for entry in chain.from_iterable(map_batches(read, batches)):
            if entry:
                keep(*entry)
            yield Reading.unpack(entry[1]) if entry else None


@contextmanager
def _mapper(jobs: int) -> Iterator[Callable[..., Iterator[Any]]]:
    if jobs < _WORTH_PROCESSES:
        yield map
        return
    # A Pool's workers, unlike an executor's, end when their parent is killed.
    ignore_ctrl_c = (signal.SIGINT, signal.SIG_IGN)
    with get_context("fork").Pool(
        min(os.cpu_count() or 1, 8), signal.signal, ignore_ctrl_c
    ) as pool:
        yield pool.imap


def _read_batch(
    batch: Sequence[StoredMessage], subject_tag: str, variant: Variant, state_dir: Path | None
) -> list[tuple[bytes, bytes] | None]:
    """Each message's cache key and packed reading."""

    def parse(raw: bytes) -> bytes:
        message = Message(without_report_wrapper(raw), subject_tag)
        was_tagged = bool(_FLAGGED.match(message.fields.get(b"x-spam-flag", [b""])[0]))
        return Reading(Example.of(message, variant), message.identity, was_tagged).pack()

    entries: list[tuple[bytes, bytes] | None] = []
    with cache.lookups(state_dir) as find:
        for stored in batch:
            if raw := _intact(stored):
                key = cache.cache_key(raw, subject_tag, variant)
                entries.append((key, find(key) or parse(raw)))
            else:
                entries.append(None)
    return entries
