"""Look inside zip archives, Office files and pages, within fixed limits for one message."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from postlion.filters.payload.file_kinds import (
    HEAD_BYTES,
    Danger,
    Flaw,
    is_old_office,
    is_worth_opening,
    is_zip,
    surface_flaw,
)
from postlion.mail.charsets import decode_text

MOST_EXPANDED_BYTES = 20_000_000
MOST_MEMBERS = 2_000
MOST_NESTING = 3
_FEW_FILES = 10  # An archive with more is a project or a product, where programs are at home.

_VBA_STREAM = "_VBA_PROJECT".encode("utf-16-le")
_MACRO_MEMBER = re.compile(r"vbaproject\.bin$|/macrosheets/", re.I)
_FORM = re.compile(rb"<form\b|type\s*+=\s*+[\"']?password", re.I)
_DIRECTORY_ENTRY = b"PK\x01\x02"
# zipfile can stop these two early. It expands a block of bzip2 or LZMA whatever its size.
_BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


class Unpacker:
    def __init__(self) -> None:
        self._bytes_left = MOST_EXPANDED_BYTES
        self._members_left = MOST_MEMBERS

    def flaws(self, name: str, data: bytes, depth: int = 0) -> Iterator[Flaw]:
        if is_zip(data):
            try:
                yield from self._in_archive(name, data, depth)
            except Exception:  # zipfile has no one error for a damaged file.
                yield Flaw(Danger.UNEXAMINED, name, "is a damaged archive")
        elif is_old_office(data):
            if _VBA_STREAM in data:
                yield Flaw(Danger.MACROS, name, "is an Office file with macros")
        elif _FORM.search(data.replace(b"\0", b"")):  # Dropping NULs is enough to read UTF-16.
            yield Flaw(Danger.FORM, name, "is a web page with a form")

    def _in_archive(self, name: str, data: bytes, depth: int) -> Iterator[Flaw]:
        too_much = Flaw(Danger.UNEXAMINED, name, "holds more than is examined")
        # Counted first, because zipfile builds the whole directory at once.
        if depth >= MOST_NESTING or data.count(_DIRECTORY_ENTRY) > 10 * self._members_left:
            yield too_much
            return
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if member.filename[-1:] != "/"]
            for member in members:
                if self._members_left == 0:
                    yield too_much
                    return
                self._members_left -= 1
                for flaw in self._in_member(archive, member, name, depth):
                    if len(members) <= _FEW_FILES or not _is_at_home(flaw):
                        yield flaw

    def _in_member(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, outer: str, depth: int
    ) -> Iterator[Flaw]:
        name, head = f"{outer}/{_member_name(member)}", b""
        if _MACRO_MEMBER.search(name):
            yield Flaw(Danger.MACROS, outer, "is an Office file with macros")
        elif member.flag_bits & 1:
            yield Flaw(Danger.ENCRYPTED, outer, "is an encrypted archive")
        elif member.compress_type not in _BOUNDED_METHODS:
            yield Flaw(Danger.UNEXAMINED, name, "is compressed in a way that is not examined")
        else:
            try:
                with archive.open(member) as file:
                    head = file.read(HEAD_BYTES)
                    if is_worth_opening(name, head):
                        yield from self._expand(name, head, file, member.file_size, depth)
            except Exception:  # One broken member must not hide the others.
                yield Flaw(Danger.UNEXAMINED, name, "is damaged")
        if flaw := surface_flaw(name, head):
            yield flaw

    def _expand(
        self, name: str, head: bytes, file: IO[bytes], size: int, depth: int
    ) -> Iterator[Flaw]:
        if size > self._bytes_left:
            yield Flaw(Danger.UNEXAMINED, name, "expands to more than is examined")
        else:
            self._bytes_left -= size
            yield from self.flaws(name, head + file.read(size), depth + 1)


def _is_at_home(flaw: Flaw) -> bool:
    """Scripts and pages among many files are source code. A compiled program still counts."""
    is_source = flaw.name.lower().endswith((".js", ".bat", ".cmd", ".ps1", ".jar"))
    return flaw.danger in (Danger.UNIX, Danger.FORM) or (
        flaw.danger is Danger.PROGRAM and is_source
    )


def _member_name(member: zipfile.ZipInfo) -> str:
    """Without the UTF-8 flag a name is in its maker's code page, which is often GBK."""
    is_utf8 = member.flag_bits & 0x800
    return member.filename if is_utf8 else decode_text(member.filename.encode("cp437", "replace"))
