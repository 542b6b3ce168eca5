"""The memory that one worker gives to the messages in hand. A message that finds none is deferred.

Small messages have a pool of their own, so that large ones cannot crowd them out. A message that
is turned away frees what it held, so some of a crowd always get through.
"""

import ctypes
import logging
from dataclasses import dataclass

from postlion.gateway.metrics import DEFERRALS, Metrics

log = logging.getLogger(__name__)

SMALL_BYTES = 512 * 1024
SMALL_POOL_BYTES = 128 * SMALL_BYTES  # More messages than Postfix's default process limit.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def return_large_blocks() -> None:
    """Or glibc keeps blocks of up to 32 MiB, and a burst of large mail stays resident."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2 * 1024 * 1024)
        mallopt(_M_TRIM_THRESHOLD, 8 * 1024 * 1024)


@dataclass(slots=True)
class _Pool:
    size: int
    used: int = 0


class MessageMemory:
    def __init__(self, size: int, metrics: Metrics) -> None:
        self.small, self.large = _Pool(SMALL_POOL_BYTES), _Pool(size)
        self._metrics = metrics

    def note_shortage(self, size: int) -> None:
        log.warning("deferring mail: no memory left for a message of %d bytes so far", size)
        self._metrics.count(DEFERRALS, "memory")


class Share:
    """What one connection holds."""

    def __init__(self, memory: MessageMemory) -> None:
        self._memory = memory
        self._pool, self._size = memory.small, 0

    def resize(self, size: int) -> bool:
        """Return False, and hold nothing, if there is no room."""
        self.release()
        self._pool = pool = self._memory.small if size <= SMALL_BYTES else self._memory.large
        # A message by itself always fits, or it would be deferred until it bounced.
        if size and pool.used and pool.used + size > pool.size:
            self._memory.note_shortage(size)
            return False
        pool.used += size
        self._size = size
        return True

    def release(self) -> None:
        self._pool.used -= self._size
        self._size = 0
