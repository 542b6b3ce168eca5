"""Write state so that it survives a crash, and so that the service can use what root wrote."""

import fcntl
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from postlion import PostlionError

DATABASE = "postlion.sqlite"


class _Ownership:
    """The user and the umask are the whole process's: first in sets them, and last out restores."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._before = (0, 0, 0)

    def enter(self, state_dir: Path) -> None:
        """`leave` must follow, even if this raises."""
        with self._lock:
            if not self._inside:
                self._before = os.geteuid(), os.getegid(), os.umask(0o022)
            self._inside += 1
            state_dir.mkdir(parents=True, exist_ok=True)
            owner = state_dir.stat()
            if os.geteuid() == 0 and owner.st_uid != 0:
                os.setegid(owner.st_gid)
                os.seteuid(owner.st_uid)

    def leave(self) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                user, group, umask = self._before
                if os.geteuid() != user:
                    os.seteuid(user)
                    os.setegid(group)
                os.umask(umask)


_ownership = _Ownership()


@contextmanager
def as_owner_of(state_dir: Path) -> Iterator[None]:
    """Root acts as the folder's owner here, so it can follow no link that the service planted."""
    try:
        _ownership.enter(state_dir)
        yield
    except OSError as error:
        raise PostlionError(
            f"cannot write to state_dir {state_dir}: {error.strerror or error}"
        ) from error
    finally:
        _ownership.leave()


@contextmanager
def locked(state_dir: Path, job: str, wait: bool = True) -> Iterator[None]:
    """One process at a time does this job. A lock dies with its process, so none goes stale."""
    with as_owner_of(state_dir):
        file = (state_dir / f".{job}.lock").open("ab")
    with file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError:
            raise PostlionError(f"a {job} is running in {state_dir}; try again after it") from None
        yield


@contextmanager
def written_durably(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def replace_durably(path: Path, data: bytes, like: os.stat_result | None = None) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with written_durably(draft) as file:
            if like:
                os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), like.st_uid, like.st_gid)
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
