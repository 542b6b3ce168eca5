"""Serve the console over HTTP until it is told to stop."""

import logging
from pathlib import Path

import uvicorn

from postlion import PostlionError
from postlion.console.app import create_app
from postlion.console.settings import ConsoleSettings
from postlion.console.site import Site
from postlion.gateway.listeners import bind

log = logging.getLogger(__name__)

_GRACE_SECONDS = 10


def serve(settings: ConsoleSettings) -> None:
    if (address := settings.console.listen) is None:
        raise PostlionError("console.listen is null; set it to an address such as 127.0.0.1:10080")
    site = Site(settings)
    if not site.accounts.names():
        raise PostlionError("nobody could log in; first run `postlion console password NAME`")
    try:
        listener = bind(address)
    except OSError as error:
        raise PostlionError(
            f"cannot listen on {address}: {error.strerror or error}; check console.listen"
        ) from None
    config = uvicorn.Config(
        create_app(site),
        log_config=None,
        access_log=False,  # It would hold the digests' links, and what operators searched for.
        server_header=False,
        lifespan="off",
        ws="none",
        forwarded_allow_ips=[str(network) for network in settings.console.proxies],
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    site.warm_up()
    log.info("ready: %s%s", "unix:" if isinstance(address, Path) else "http://", address)
    uvicorn.Server(config).run([listener])
