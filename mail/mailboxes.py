"""List the mail under a path: Maildirs in any layout, mboxes, loose files, or a TREC index.

Nothing here writes to a mailbox.
"""

import mmap
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from postlion import PostlionError
from postlion.mail import mbox
from postlion.mail.folders import Role, keyword_flags, keyword_role, role_by_keywords, role_of
from postlion.mail.stored import COMPRESSED, StoredMessage, expand

_TREC_LINE = re.compile(r"(spam|ham)[ \t]+(\S.*?)\s*", re.I)
_STARTS_AS_TREC = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:spam|ham)[ \t]+\S*/\S+\s*$", re.I | re.M)
_STARTS_AS_MAIL = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From .*\n)?[A-Za-z][\w.-]*:")
_NOT_MAIL = re.compile(
    r"\.|dovecot|courier|maildir(?:size|folder)$|subscriptions$|.*\.(?:msf|sieve|svbin)$"
)
_MBOX_STATE = re.compile(rb"^(status|x-status|x-keywords|x-imap): *(.*)", re.I | re.M)
_HEAD_BYTES = 1024


def list_mail(path: Path, role: Role | None = None) -> Iterator[StoredMessage]:
    """With a role, that is the role of the path itself, whatever its name or keywords say."""
    try:
        if str(path) == "-":
            yield from _in_memory("-", sys.stdin.buffer.read(), role or Role.HAM)
        elif path.is_dir():
            yield from _in_folder(path, role or _own_role(path), trust_keywords=role is None)
        elif path.is_file():
            yield from _in_file(path, role or _own_role(path), is_named=True)
        else:
            yield from _in_memory(str(path), path.read_bytes(), role or Role.HAM)
    except OSError as error:
        raise PostlionError(f"cannot read {error.filename or path}: {error.strerror}") from error


def list_labelled(
    mailboxes: Sequence[Path], ham: Sequence[Path] = (), spam: Sequence[Path] = ()
) -> list[StoredMessage]:
    """Where paths overlap, --ham and --spam say more than a folder's name."""
    found: dict[tuple[str, int], StoredMessage] = {}
    for role, paths in ((None, mailboxes), (Role.HAM, ham), (Role.SPAM, spam)):
        for path in paths:
            messages = list(list_mail(path, role))
            if not messages:
                raise PostlionError(
                    f"{path} holds no mail; name a Maildir, an mbox or a folder of .eml files"
                )
            if role:
                messages = [_as_stated(message, role) for message in messages]
            found |= {(os.path.abspath(m.path), m.number): m for m in messages}  # noqa: PTH100
    return list(found.values())


def _as_stated(message: StoredMessage, role: Role) -> StoredMessage:
    """A person vouches for this mail, but not for a Junk folder that lies inside their ham."""
    return replace(message, role=role if message.role is role else Role.NEITHER, is_stated=True)


def _is_box(folder: Path) -> bool:
    """A Maildir's `cur` or `new`, and not a Maildir or a user that happens to be called so."""
    return folder.name in ("cur", "new") and folder.is_dir() and not (folder / "cur").is_dir()


def _own_role(path: Path) -> Role:
    path = path.resolve()
    for folder in (path, path.parent):
        if _is_box(folder):
            return role_of(folder.parent.name, Role.HAM)
    return role_of(path.name, Role.HAM)


def _in_folder(folder: Path, role: Role, trust_keywords: bool) -> Iterator[StoredMessage]:
    entries = _entries(folder)
    if _is_box(folder):
        yield from _in_maildir(folder.parent, entries, role, trust_keywords)
        return
    for index in (folder / "full" / "index", folder / "index"):
        if index.is_file() and _STARTS_AS_TREC.match(_head(index)):
            yield from _in_trec_index(index)
            return
    # `new` is listed first: a message that moves on to `cur` meanwhile is then not missed.
    boxes = [folder / name for name in ("new", "cur") if _is_box(folder / name)]
    if boxes:
        yield from _in_maildir(
            folder, [e for box in boxes for e in _entries(box)], role, trust_keywords
        )
    for entry in entries:
        # Links are not followed: one user's link must not lead root into others' files.
        if entry.is_dir(follow_symlinks=False):
            if not (boxes and entry.name in ("cur", "new", "tmp")):
                # What came before "Maildir" was a user's name, which may well be "spam".
                is_home = entry.name == "Maildir" and trust_keywords
                inner = Role.HAM if is_home else role_of(entry.name, role)
                yield from _in_folder(Path(entry), inner, trust_keywords)
        elif not boxes and entry.is_file() and not _NOT_MAIL.match(entry.name):
            yield from _in_file(Path(entry), role, is_named=False)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except FileNotFoundError:  # Its owner has just deleted it.
        return []


def _in_maildir(
    maildir: Path, entries: list[os.DirEntry[str]], role: Role, trust_keywords: bool
) -> Iterator[StoredMessage]:
    keywords = keyword_flags(maildir) if trust_keywords else {}
    name = str(maildir)
    for entry in {entry.name.partition(":")[0]: entry for entry in entries}.values():
        if entry.is_file() and not _NOT_MAIL.match(entry.name):
            flags = entry.name.partition(":2,")[2].partition(",")[0]
            stated = {keywords.get(flag) for flag in flags}
            own_role = role_by_keywords(stated, role)
            if "T" in flags or "D" in flags:
                own_role = Role.NEITHER
            yield StoredMessage(entry.path, name, own_role, "S" in flags, own_role in stated)


def _head(path: Path) -> bytes:
    with path.open("rb", buffering=0) as file:
        return file.read(_HEAD_BYTES)


def _in_file(path: Path, role: Role, is_named: bool) -> Iterator[StoredMessage]:
    """A file that the user named is mail. One found in a folder must look like it."""
    try:
        head = _head(path)
    except FileNotFoundError:
        return
    whole = StoredMessage(str(path), str(path.parent), role)
    if head.startswith(COMPRESSED):
        data = expand(path.read_bytes(), str(path))
        if mbox.SEPARATOR.match(data):
            yield from _in_memory(str(path), data, role_of(path.stem, role))
        elif is_named or _STARTS_AS_MAIL.match(data):
            yield whole
    elif mbox.SEPARATOR.match(head):
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            yield from _in_mbox(whole, mapped, role if is_named else role_of(path.name, role))
    elif is_named and _STARTS_AS_TREC.match(head):
        yield from _in_trec_index(path)
    elif is_named or path.suffix.lower() == ".eml" or _STARTS_AS_MAIL.match(head):
        yield whole


def _in_memory(name: str, data: bytes, role: Role) -> Iterator[StoredMessage]:
    data = expand(data, name)
    whole = StoredMessage(name, name, role, data=data)
    if not mbox.SEPARATOR.match(data):
        yield whole
        return
    for message in _in_mbox(whole, data, role):
        start, end, is_quoted = message.span or (0, len(data), False)
        yield replace(message, data=mbox.unquote(data[start:end]) if is_quoted else data[start:end])


def _in_mbox(whole: StoredMessage, data: bytes | mmap.mmap, role: Role) -> Iterator[StoredMessage]:
    spans = list(mbox.message_spans(data))
    for number, span in enumerate(spans, 1):
        head = (
            data[span[0] : min(span[1], span[0] + 20_000)].replace(b"\r", b"").partition(b"\n\n")[0]
        )
        state = {name.lower(): value.decode("latin-1") for name, value in _MBOX_STATE.findall(head)}
        if b"x-imap" in state and b"FOLDER INTERNAL DATA" in head:
            continue
        own_role = role_by_keywords(
            set(map(keyword_role, state.get(b"x-keywords", "").split())), role
        )
        yield replace(
            whole,
            folder=whole.path if len(spans) > 1 else whole.folder,
            role=Role.NEITHER if "D" in state.get(b"x-status", "") else own_role,
            is_read="R" in state.get(b"status", ""),
            number=number if len(spans) > 1 else 0,
            span=span,
        )


def _in_trec_index(index: Path) -> Iterator[StoredMessage]:
    for number, line in enumerate(index.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip():
            continue
        entry = _TREC_LINE.fullmatch(line.lstrip())
        if not entry:
            raise PostlionError(f"{index}, line {number}: expected `spam PATH` or `ham PATH`")
        path = os.path.normpath(index.parent / entry[2])
        if not Path(path).is_file():
            raise PostlionError(f"{index}, line {number}: {path} does not exist")
        yield StoredMessage(path, str(index), Role(entry[1].lower()), is_stated=True)
