"""A Maildir as the next hop, for trying postlion without Postfix. All recipients share it."""

import asyncio
import os
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from postlion.gateway.next_hop import RELAYED_EXTENSIONS, NextHopError
from postlion.gateway.smtp_wire import Xforward


class Maildir:
    """It keeps no state between steps, so it serves as its own Delivery."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        for name in ("tmp", "new", "cur"):
            (self._path / name).mkdir(mode=0o700, parents=True, exist_ok=True)

    async def extensions(self) -> Sequence[str]:
        return RELAYED_EXTENSIONS

    def begin(self) -> "Maildir":
        return self

    async def mail(self, argument: str, xforward: Xforward) -> str:
        return "250 2.1.0 Ok"

    async def rcpt(self, argument: str) -> str:
        return "250 2.1.5 Ok"

    async def data(self, parts: Sequence[bytes | memoryview]) -> str:
        try:
            return f"250 2.0.0 Ok: saved as {await asyncio.to_thread(self._save, parts)}"
        except OSError as error:
            raise NextHopError(f"maildir:{self._path}: {error.strerror}") from error

    def close(self) -> None:
        """Nothing stays open between steps."""

    def _save(self, parts: Sequence[bytes | memoryview]) -> str:
        self.create()
        name = f"{int(time.time())}.{uuid.uuid4().hex}.postlion"
        draft = self._path / "tmp" / name
        try:
            with draft.open("xb") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(self._path / "new" / name)
        finally:
            draft.unlink(missing_ok=True)
        # Our 250 makes the message ours to keep, so its name too must survive a power cut.
        folder = os.open(self._path / "new", os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return name
