"""Write state so that it survives a crash, and so that the service can use what root wrote."""

import ctypes
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from postlion import PostlionError

DATABASE = "postlion.sqlite"


def _use_files_as(user: int, group: int) -> tuple[int, int]:
    """Return who it was before. Unlike seteuid, this leaves the other threads as they are."""
    libc = ctypes.CDLL(None)
    return libc.setfsuid(user), libc.setfsgid(group)


@contextmanager
def as_owner_of(state_dir: Path) -> Iterator[None]:
    """Root acts as the folder's owner here, so it can follow no link that the service planted."""
    with ExitStack() as restoring:
        restoring.callback(os.umask, os.umask(0o022))
        try:
            state_dir.mkdir(parents=True, exist_ok=True)
            if os.geteuid() == 0 and (owner := state_dir.stat()).st_uid != 0:
                restoring.callback(_use_files_as, *_use_files_as(owner.st_uid, owner.st_gid))
            yield
        except OSError as error:
            raise PostlionError(
                f"cannot write to state_dir {state_dir}: {error.strerror or error}"
            ) from error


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
