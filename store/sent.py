"""Hashes of what local users sent: a table of fixed size in one file, which all workers share.

A key has one bucket, and a full bucket forgets its oldest entry. Nothing is locked or synced: the
worst that a race or a crash can do is lose one reply its credit.
"""

import os
import struct
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from postlion.store.files import as_owner_of

BUCKETS = 1 << 16
SLOTS = 8  # In a bucket. The file stays within 8 MiB.
_SLOT = struct.Struct("<12sI")  # A hash, and the minute at which it was noted.
_BUCKET_BYTES = SLOTS * _SLOT.size


class SentLog:
    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._path = str(state_dir / "sent.hashes")

    def note(self, keys: Iterable[bytes], now: float) -> None:
        """Raise PostlionError if the file cannot be written."""
        with as_owner_of(self._state_dir):
            file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o640)
            try:
                for key in keys:
                    digest, offset, slots = _bucket(file, key)
                    ranks = [(other != digest, minute) for other, minute in slots]
                    place = offset + ranks.index(min(ranks)) * _SLOT.size
                    os.pwrite(file, _SLOT.pack(digest, int(now // 60)), place)
            finally:
                os.close(file)

    def has_any(self, keys: Iterable[bytes], since: float) -> bool:
        """`keys` is not read unless something has been noted."""
        try:
            file = os.open(self._path, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return False
        try:
            buckets = (_bucket(file, key) for key in keys)
            return any(
                other == digest and minute >= since // 60
                for digest, _, slots in buckets
                for other, minute in slots
            )
        finally:
            os.close(file)


def _bucket(file: int, key: bytes) -> tuple[bytes, int, list[tuple[bytes, int]]]:
    digest = blake2b(key, digest_size=12).digest()
    offset = int.from_bytes(digest[:4]) % BUCKETS * _BUCKET_BYTES
    data = os.pread(file, _BUCKET_BYTES, offset).ljust(_BUCKET_BYTES, b"\0")
    return digest, offset, list(_SLOT.iter_unpack(data))
