"""Sums that all of a gateway's processes add to. They outlive any worker, and a reload."""

import fcntl
import json
import os
import tempfile
from collections import Counter
from collections.abc import Mapping


class SharedTotals:
    """Make it before forking. A process that dies holding the lock gives it up."""

    def __init__(self) -> None:
        if hasattr(os, "memfd_create"):  # A container may have no /tmp to write to.
            self._file = os.memfd_create("postlion-metrics")
        else:
            self._file, path = tempfile.mkstemp()
            os.unlink(path)  # noqa: PTH108

    def add(self, amounts: Mapping[str, float]) -> Counter[str] | None:
        """Return the new totals. Rather than wait for another process, add nothing: None."""
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return None
        try:
            old = os.pread(self._file, os.fstat(self._file).st_size, 0)
            totals: Counter[str] = Counter(json.loads(old or b"{}"))
            if amounts:
                totals.update(amounts)
                os.pwrite(self._file, json.dumps(totals).encode().ljust(len(old)), 0)
            return totals
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN)
