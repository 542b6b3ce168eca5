"""Servers, clients and sample mail for tests. Everything stays on loopback."""

import os
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path

import pytest

REPO = Path(__file__).parents[2]
PATIENCE = 20  # Seconds. Only a failing test waits this long.

_ports_given: set[int] = set()


def sample(name: str) -> bytes:
    """Return a message from samples/ with the line ends that SMTP uses."""
    return (REPO / "samples" / f"{name}.eml").read_bytes().replace(b"\n", b"\r\n")


def free_port() -> int:
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], object], describe: Callable[[], str] = str, patience=PATIENCE):
    """Return the condition's first true value, or fail with the description."""
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting\n{describe()}"
        time.sleep(0.01)
    return result


def require_program(name: str, *, root: bool = False) -> str:
    """Return a system program's path. Without it, skip on a user's machine and fail in CI."""
    path = shutil.which(name, path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if not path or (root and os.geteuid() != 0):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"needs {name}{', and root to run it' if root else ''}")
    return path
