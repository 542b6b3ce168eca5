"""One worker process: an event loop that serves the listeners it inherited.

On RETIRE it accepts no more connections and serves those it has to their end. On SIGTERM, or when
the supervisor dies, it finishes only the messages in hand.
"""

import asyncio
import logging
import signal
import socket
import sys
from collections.abc import Callable
from functools import partial

from postlion import PostlionError
from postlion.filters.chain import Chain
from postlion.gateway.connections import Connections
from postlion.gateway.hops import open_next_hop
from postlion.gateway.listeners import BACKLOG, Address, Listeners
from postlion.gateway.memory import return_large_blocks
from postlion.gateway.milter import Milter, dismiss_silent_milters
from postlion.gateway.monitor import Monitor
from postlion.gateway.proxy import Proxy
from postlion.gateway.proxy_header import HeaderGate
from postlion.gateway.screening import Screening

log = logging.getLogger(__name__)

RETIRE = signal.SIGUSR1
REFRESH_SECONDS = 0.5
# The event loop waits this long for a busy thread, dozens of times for each message.
SWITCH_SECONDS = 0.0002


async def work(screening: Screening, listeners: Listeners, lifeline: int) -> None:
    """`lifeline` is a pipe that becomes readable when the supervisor is gone."""
    loop = asyncio.get_running_loop()
    return_large_blocks()
    sys.setswitchinterval(SWITCH_SECONDS)
    settings = screening.settings
    hostname = socket.gethostname()
    screening.chain.warm_up()  # Again: the first messages would wait while pages are copied.
    following = loop.create_task(_follow_state(screening.chain))
    connections = Connections()
    dismissing = loop.create_task(dismiss_silent_milters(connections))
    next_hop = open_next_hop(settings, hostname)
    noting = loop.create_task(screening.journal.run())

    def behind_gate(serve: Callable[..., asyncio.Protocol]) -> Callable[[], asyncio.Protocol]:
        if not settings.proxy_peers:
            return serve
        return partial(HeaderGate, screening.is_proxy_peer, serve, connections)

    listen = settings.listen
    protocols: dict[Address | None, Callable[[], asyncio.Protocol]] = {
        listen.smtp: behind_gate(partial(Proxy, screening, next_hop, connections, hostname)),
        listen.milter: behind_gate(partial(Milter, screening, connections)),
        listen.metrics: Monitor(screening, connections).protocol,
    }
    servers = {
        address: await loop.create_server(protocols[address], sock=listener, backlog=BACKLOG)
        for address, listener in listeners.sockets.items()
    }
    retired = asyncio.Event()
    grace = asyncio.timeout(None)

    def retire() -> None:
        for address, server in servers.items():
            if address != listen.metrics or not connections.stopping:  # /readyz has news to give.
                server.close()
        connections.retiring = True
        retired.set()

    def stop() -> None:
        if not connections.stopping:
            connections.stopping = True
            loop.remove_reader(lifeline)
            grace.reschedule(loop.time() + settings.stop_timeout)
            retire()

    try:
        async with grace:
            loop.add_signal_handler(RETIRE, retire)
            loop.add_signal_handler(signal.SIGTERM, stop)
            loop.add_reader(lifeline, stop)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])  # Held back since the fork.
            await retired.wait()
            await connections.wait_until_closed()
    except TimeoutError:
        pass  # No 250 was sent for what is left, so its senders will try again.
    connections.stopping = True  # A late signal has nothing more to stop.
    following.cancel()
    dismissing.cancel()
    next_hop.close()
    noting.cancel()
    await asyncio.wait([noting])


async def _follow_state(chain: Chain) -> None:
    """Pick up new models and corrections, so that neither needs a reload."""
    last_error = ""
    while True:
        version = chain.model_version
        try:
            await asyncio.to_thread(chain.refresh)  # A large model takes seconds to load.
        except Exception as error:
            if str(error) != last_error:
                unforeseen = not isinstance(error, PostlionError | OSError)
                log.error("staying with model %s: %s", version, error, exc_info=unforeseen)
            last_error = str(error)
        else:
            if chain.model_version != version:
                log.info("now using model %s", chain.model_version)
        await asyncio.sleep(REFRESH_SECONDS)
