"""Large transfers take turns, so that however many there are, other mail waits for one slice."""

import asyncio
from weakref import WeakKeyDictionary

BULK_BYTES = 64 * 1024  # Whoever has handled this much at once gives way.

_queues: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()


async def give_way() -> None:
    """Of all who call this, one goes on in each round of the event loop."""
    async with _queues.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
        await asyncio.sleep(0)
