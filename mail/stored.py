"""One message on disk: where it lies, and how to read it even if it is renamed or compressed."""

import bz2
import gzip
import io
import os
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from postlion import PostlionError
from postlion.mail.folders import Role
from postlion.mail.mbox import unquote

LARGEST_EXPANSION = 256 * 1024 * 1024


class UnpackingError(PostlionError):
    """One file is at fault, and the rest of its mailbox may be sound."""


def _open_lz4(file: BinaryIO) -> Any:
    import lz4.frame

    return lz4.frame.open(file)


def _open_dovecot_lz4(file: BinaryIO) -> Any:
    """Dovecot frames LZ4 its own way: a 17-byte header, then blocks that follow their size."""
    import lz4.block

    block_size = min(int.from_bytes(file.read(len(_DOVECOT_LZ4) + 4)[-4:]), 1 << 20)
    expanded = io.BytesIO()
    while expanded.tell() <= LARGEST_EXPANSION and (size := int.from_bytes(file.read(4))):
        try:
            expanded.write(lz4.block.decompress(file.read(size), block_size))
        except lz4.block.LZ4BlockError as error:
            raise ValueError(error) from error
    expanded.seek(0)
    return expanded


def _open_zstd(file: BinaryIO) -> Any:
    import zstandard

    try:
        return io.BytesIO(zstandard.open(file).read(LARGEST_EXPANSION + 1))
    except zstandard.ZstdError as error:
        raise ValueError(error) from error


_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_OPENERS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\x04\x22\x4d\x18": _open_lz4,
    _DOVECOT_LZ4: _open_dovecot_lz4,
    b"\x28\xb5\x2f\xfd": _open_zstd,
}
COMPRESSED = tuple(_OPENERS)


def expand(data: bytes, source: str) -> bytes:
    if not data.startswith(COMPRESSED):
        return data
    opener = next(opener for magic, opener in _OPENERS.items() if data.startswith(magic))
    try:
        expanded: bytes = opener(io.BytesIO(data)).read(LARGEST_EXPANSION + 1)
    except (OSError, EOFError, ValueError, RuntimeError, zlib.error) as error:
        raise UnpackingError(f"{source} is compressed, but damaged: {error}") from error
    if len(expanded) > LARGEST_EXPANSION:
        raise UnpackingError(
            f"{source} expands to over {LARGEST_EXPANSION >> 20} MB; unpack it first"
        )
    return expanded


@dataclass(frozen=True, slots=True)
class StoredMessage:
    path: str
    folder: str
    role: Role
    is_read: bool = False
    is_stated: bool = False  # A person gave this message its role, by a keyword or an option.
    number: int = 0  # Its place in an mbox, from 1.
    span: tuple[int, int, bool] | None = None  # As mbox.message_spans gives it.
    data: bytes | None = None  # For what cannot be read a second time, such as a pipe.

    @property
    def source(self) -> str:
        return f"{self.path}:{self.number}" if self.number else self.path

    def read(self) -> bytes | None:
        """None if its owner has deleted or moved it since the folder was listed."""
        if self.data is not None:
            return self.data
        try:
            try:
                return self._read(self.path)
            except FileNotFoundError:
                renamed = self._renamed()
                return self._read(renamed) if renamed else None
        except FileNotFoundError:
            return None
        except OSError as error:
            raise PostlionError(f"cannot read {self.path}: {error.strerror}") from error

    def _read(self, path: str) -> bytes:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path costs more than the read)
            if self.span is None:
                return expand(file.readall(), self.source)
            start, end, is_quoted = self.span
            data = os.pread(file.fileno(), end - start, start)
        return unquote(data) if is_quoted else data

    def _renamed(self) -> str | None:
        """A change of flags renames the file, but keeps the part before the colon."""
        path = Path(self.path)
        if path.parent.name not in ("cur", "new"):
            return None
        key = path.name.partition(":")[0]
        with os.scandir(path.parent.with_name("cur")) as entries:
            return next((e.path for e in entries if e.name.partition(":")[0] == key), None)
