"""The features of the mail that the last training read, so that the next parses only what is new.

Entries are found by a hash of the message's bytes. Each run writes the file afresh, so nothing of
deleted mail outlives it. It holds hashes and no text, and may be deleted at any time.
"""

import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import zstandard

from postlion import PostlionError
from postlion.filters.features import FEATURES_VERSION
from postlion.store.files import as_owner_of
from postlion.train.examples import Example

FILE = "training-cache.sqlite"
_HEAD = struct.Struct("<3I?IQ48s16s?")


class Reading(NamedTuple):
    example: Example
    identity: bytes
    was_tagged: bool

    def pack(self) -> bytes:
        example = self.example
        facts = (example.is_chinese, example.length, example.text_digest, example.signature)
        # The steps between sorted slots are small, so their high bytes compress to nothing.
        planes = np.diff(example.slots, prepend=np.uint32(0)).view(np.uint8).reshape(-1, 4).T
        head = _HEAD.pack(*example.sizes, *facts, self.identity, self.was_tagged)
        return head + zstandard.compress(planes.tobytes(), 1)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        text, signals, headers, *facts, identity, was_tagged = _HEAD.unpack_from(packed)
        planes = np.frombuffer(zstandard.decompress(packed[_HEAD.size :]), np.uint8).reshape(4, -1)
        slots = planes.T.copy().view(np.uint32).ravel().cumsum(dtype=np.uint32)
        return cls(Example(slots, (text, signals, headers), *facts), identity, was_tagged)


def cache_key(raw: bytes, *options: str) -> bytes:
    digest = blake2b(repr((FEATURES_VERSION, options)).encode(), digest_size=16)
    digest.update(raw)
    return digest.digest()


@contextmanager
def lookups(state_dir: Path | None) -> Iterator[Callable[[bytes], bytes | None]]:
    """A missing or damaged cache merely has no entries."""
    database = None
    if state_dir:
        with suppress(sqlite3.Error):
            database = sqlite3.connect(
                f"{(state_dir / FILE).absolute().as_uri()}?immutable=1&mode=ro", uri=True
            )

    def find(key: bytes) -> bytes | None:
        with suppress(sqlite3.Error):
            if database and (
                row := database.execute("SELECT packed FROM mail WHERE key = ?", (key,)).fetchone()
            ):
                return bytes(row[0])
        return None

    try:
        yield find
    finally:
        if database:
            database.close()


@contextmanager
def rewriting(state_dir: Path | None) -> Iterator[Callable[[bytes, bytes], object]]:
    if state_dir is None:
        yield lambda key, packed: None
        return
    draft = state_dir / f".{FILE}"
    try:
        with as_owner_of(state_dir):
            draft.unlink(missing_ok=True)
            draft.touch(0o600)
            database = sqlite3.connect(draft)
            database.executescript(
                "PRAGMA journal_mode = OFF; CREATE TABLE mail (key BLOB UNIQUE, packed BLOB)"
            )
        with closing(database):
            yield lambda *entry: database.execute("INSERT OR IGNORE INTO mail VALUES (?, ?)", entry)
            database.commit()
        with as_owner_of(state_dir):
            draft.replace(state_dir / FILE)
    except sqlite3.Error as error:
        raise PostlionError(f"cannot write to state_dir {state_dir}: {error}") from error
    finally:
        draft.unlink(missing_ok=True)
