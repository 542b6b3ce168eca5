"""The listening sockets. The supervisor owns them, so they outlast any worker and any reload."""

import errno
import socket
from collections.abc import Iterable
from pathlib import Path

from postlion import PostlionError
from postlion.gateway.settings import Listen, TcpAddress

BACKLOG = 1024

Address = TcpAddress | Path


class Listeners:
    def __init__(self) -> None:
        self.sockets: dict[Address, socket.socket] = {}

    def update(self, listen: Listen) -> None:
        """Listen on just these addresses, keeping those already open. On failure change nothing."""
        wanted = {address: key for key, address in listen if address is not None}
        if listen.smtp is None and listen.milter is None:
            raise PostlionError("nothing to listen on; set listen.smtp, listen.milter or both")
        before = set(self.sockets)
        for address, key in wanted.items():
            if address in before:
                continue
            try:
                self.sockets[address] = bind(address)
            except OSError as error:
                self._close(self.sockets.keys() - before)
                in_use = error.errno == errno.EADDRINUSE
                fix = "stop the program that uses it, or change" if in_use else "check"
                raise PostlionError(
                    f"cannot listen on {address}: {error.strerror or error}; {fix} listen.{key}"
                ) from None
        self._close(before - wanted.keys())

    def close(self) -> None:
        self._close(list(self.sockets))

    def _close(self, addresses: Iterable[Address]) -> None:
        for address in addresses:
            self.sockets.pop(address).close()
            if isinstance(address, Path):
                address.unlink(missing_ok=True)


def bind(address: Address) -> socket.socket:
    target: str | tuple[object, ...]
    if isinstance(address, Path):
        _remove_if_stale(address)
        family, target = socket.AF_UNIX, str(address)
    else:
        family, *_, target = socket.getaddrinfo(address.host, address.port)[0]
    listener = socket.socket(family)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(target)
        if isinstance(address, Path):
            address.chmod(0o660)  # Postfix gets in through the group.
        listener.listen(BACKLOG)
    except OSError:
        listener.close()
        raise
    return listener


def _remove_if_stale(path: Path) -> None:
    """A killed gateway leaves its socket file behind."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()
