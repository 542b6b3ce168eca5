"""The folder where Dovecot leaves users' reports. Any local user may write there.

A report is a file NAME.spam or NAME.ham: the user's name on one line, then the message.
"""

import os
import pwd
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

LARGEST_REPORT = 64 * 1024 * 1024
_LABELS = {".spam": True, ".ham": False}


class Report(NamedTuple):
    user: str
    is_spam: bool
    raw: bytes


def waiting(spool: Path) -> list[Path]:
    """Oldest first, since names start with the time."""
    with os.scandir(spool) as entries:
        files = (Path(entry) for entry in entries if not entry.is_dir(follow_symlinks=False))
        return sorted(path for path in files if path.suffix in _LABELS)


def read_report(path: Path, shared_accounts: Sequence[str]) -> Report:
    """Raise OSError or ValueError for what is no report."""
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode) or status.st_nlink != 1:
            raise ValueError("it is not a plain file")
        if status.st_size > LARGEST_REPORT:
            raise ValueError(f"it is over {LARGEST_REPORT >> 20} MB")
        claimed, _, raw = file.read(LARGEST_REPORT).partition(b"\n")
    if not raw.strip():
        raise ValueError("it holds no message")
    try:
        owner = pwd.getpwuid(status.st_uid).pw_name
    except KeyError:
        owner = f"uid {status.st_uid}"
    # Anybody could write any name, and so escape the limit on one user's influence.
    user = claimed.decode(errors="replace").strip()[:255] if owner in shared_accounts else ""
    return Report(user or owner, _LABELS[path.suffix], raw)
