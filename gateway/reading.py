"""Parse costly messages in a thread, so that other mail does not wait for them.

Size says little about cost: 100 KB of crafted HTML takes as long as 200 ordinary messages. The
thread would slow each honest newsletter, so mail of middling size goes there only for a while
after one has proved costly.
"""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from postlion.filters.features import features_of
from postlion.mail.message import Message

MIDDLING_BYTES, LARGE_BYTES = 16 * 1024, 256 * 1024
COSTLY_SECONDS = 0.02
WARY_SECONDS = 600


class Reader:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "reading")
        self._wary_until = 0.0

    async def read(self, message: Message) -> None:
        """Afterwards the filters find the message's views ready. For middling and large mail."""
        if len(message.raw) >= LARGE_BYTES or time.monotonic() < self._wary_until:
            await asyncio.wrap_future(self._thread.submit(self._read, message))
        else:
            self._read(message)

    def _read(self, message: Message) -> None:
        start = time.thread_time()
        with suppress(Exception):  # Each filter will meet it again, and report it as its own.
            features_of(message)
        if len(message.raw) < LARGE_BYTES and time.thread_time() - start > COSTLY_SECONDS:
            self._wary_until = time.monotonic() + WARY_SECONDS
