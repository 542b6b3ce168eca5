"""What a mail folder's name, and a message's flags, say about the mail."""

import base64
import re
from contextlib import suppress
from enum import StrEnum
from pathlib import Path


class Role(StrEnum):
    HAM = "ham"
    SPAM = "spam"
    NEITHER = "skipped"  # Trash holds both kinds, and drafts are not mail yet.


_JUNK = re.compile(
    r"(?:(?:learn|report|confirmed|missed)[ _-]?)?(?:junk|spam|bulk)(?:[ _-]?(?:e-?)?mail)?"
    r"|垃圾(?:电子|電子)?(?:[邮郵]件|信件?)[夹夾匣箱]?|垃圾電郵"
)
_NOT_JUNK = re.compile(
    r"(?:not?|non)[ _-]?(?:junk|spam)|ham|false[ _-]?positives?|[非不]是?垃圾[邮郵]?件?|误判|誤判"
)
_DISCARDED = re.compile(
    r"trash|bin|deleted(?:[ _-]?(?:items|messages))?|drafts?|templates|outbox|expunged"
    r"|已?[删刪]除的?(?:[邮郵]件|[项項]目)?|垃圾[桶箱筒]|[废廢][件纸紙][箱篓簍]|回收站|草稿[箱夹夾匣]?"
    r"|quarantined?|virus(?:es)?|(?:病毒|[广廣]告)(?:[邮郵]件|文件[夹夾])|隔[离離][区區]"
)
_MODIFIED_UTF7 = re.compile(r"&([A-Za-z0-9+,]*)-")
_KEYWORDS = {"junk": Role.SPAM, "notjunk": Role.HAM, "nonjunk": Role.HAM}


def readable_name(name: str) -> str:
    """Undo IMAP's modified UTF-7 (RFC 3501 §5.1.3). A name in UTF-8 stays as it is."""

    def decode(match: re.Match[str]) -> str:
        with suppress(ValueError):
            return base64.b64decode(match[1] + "==", b"+,").decode("utf-16-be") or "&"
        return match[0]

    return _MODIFIED_UTF7.sub(decode, name)


def role_of(name: str, inherited: Role) -> Role:
    """The role of a folder within one of the inherited role."""
    name = readable_name(name).lower().removesuffix(".sbd").removesuffix(".mbox")
    role = inherited
    for level in name.split(".") if name.startswith((".", "inbox.")) else [name]:
        if role is not Role.NEITHER and _JUNK.fullmatch(level):
            role = Role.SPAM
        elif role is Role.SPAM and _NOT_JUNK.fullmatch(level):
            role = Role.HAM
        elif _DISCARDED.fullmatch(level):
            role = Role.NEITHER
    return role


def keyword_role(keyword: str) -> Role | None:
    return _KEYWORDS.get(keyword.lower().removeprefix("$"))


def keyword_flags(maildir: Path) -> dict[str, Role]:
    """The lower-case flags that stand for $Junk and $NotJunk in this Dovecot folder."""
    try:
        lines = (maildir / "dovecot-keywords").read_text(errors="replace").splitlines()
    except FileNotFoundError:
        return {}
    entries = (line.partition(" ") for line in lines)
    return {
        chr(ord("a") + int(index)): role
        for index, _, keyword in entries
        if index.isdecimal() and int(index) < 26 and (role := keyword_role(keyword.strip()))
    }


def role_by_keywords(stated: set[Role | None], folder_role: Role) -> Role:
    """A keyword is one person's word on one message, so it beats the folder. Two cancel out."""
    roles = [role for role in stated if role]
    return roles[0] if len(roles) == 1 and folder_role is not Role.NEITHER else folder_role
