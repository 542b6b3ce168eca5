"""What a file is, going by its name and by its first bytes."""

import re
from enum import StrEnum
from typing import NamedTuple

from postlion.mail.characters import without_invisible

HEAD_BYTES = 1024


class Danger(StrEnum):
    """Each is the name of the option that gives its points."""

    DISGUISED = "disguised"
    PROGRAM = "program"
    FORM = "form"
    MACROS = "macros"
    ENCRYPTED = "encrypted"
    UNEXAMINED = "unexamined"
    UNIX = "unix"


class Flaw(NamedTuple):
    danger: Danger
    name: str
    what: str  # Completes a sentence that begins with the file's name.


def _extensions(names: str) -> frozenset[str]:
    return frozenset(names.split())


_PROGRAMS = _extensions(
    "exe scr com pif cpl dll msi msp msc msix appx bat cmd vbs vbe js jse wsf wsh hta ps1 lnk scf "
    "reg chm jar apk xll iso vhd vhdx"
)
_DOCUMENTS = _extensions(
    "pdf doc docx xls xlsx ppt pptx rtf txt csv wps ofd jpg jpeg png gif bmp mp3 mp4 wav zip rar"
)
_MACRO_DOCUMENTS = _extensions("docm dotm xlsm xltm xlam pptm potm ppsm ppam")
_PAGES = _extensions("htm html shtml xhtml svg")
_DIRECTION_OVERRIDE = re.compile("[\u202d\u202e]")
_WINDOWS_SCRIPT = re.compile(rb"\s*+(?:@echo\s+off\b|#@~\^)", re.I)
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*+<(?:!doctype\s+html|html|head|body|form)\b", re.I)
_SHORTCUT = b"L\0\0\0\x01\x14\x02\0"
_UNIX_PROGRAMS = (b"\x7fELF", b"#!/", b"#! /", b"\xcf\xfa\xed\xfe")
_ZIP = b"PK\x03\x04"
_OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"


def surface_flaw(name: str, head: bytes) -> Flaw | None:
    """What shows without opening the file."""
    inner, last = _last_extensions(name)
    # A page or a picture saved from the web is often named after its site.
    is_named_program = last in _PROGRAMS and (last != "com" or inner in _DOCUMENTS)
    if is_named_program or _is_windows_program(head):
        if _DIRECTION_OVERRIDE.search(name):
            return Flaw(Danger.DISGUISED, name, "is a program whose name is shown backwards")
        if last in _DOCUMENTS and last != "txt":
            return Flaw(Danger.DISGUISED, name, "is a program under a document's name")
        if is_named_program and inner in _DOCUMENTS:
            return Flaw(Danger.DISGUISED, name, "is a program with a double extension")
        if last != "txt":  # The usual way to show someone a script.
            return Flaw(Danger.PROGRAM, name, "is a program, a script or a disk image")
    if "\u202e" in name:
        return Flaw(Danger.PROGRAM, name, "has a name that is shown backwards")
    if last in _MACRO_DOCUMENTS:
        return Flaw(Danger.MACROS, name, "is an Office file with macros")
    if head.startswith(_UNIX_PROGRAMS):
        return Flaw(Danger.UNIX, name, "is a Unix program or script")
    return None


def is_zip(head: bytes) -> bool:
    return head.startswith(_ZIP)


def is_old_office(head: bytes) -> bool:
    return head.startswith(_OLE)


def is_worth_opening(name: str, head: bytes) -> bool:
    is_page = _last_extensions(name)[1] in _PAGES or bool(_PAGE.match(head))
    return is_page or is_zip(head) or is_old_office(head)


def _last_extensions(name: str) -> tuple[str, str]:
    # Windows ignores trailing dots and spaces.
    extensions = without_invisible(name).lower().rstrip(". \0").rpartition("/")[2].split(".")[1:]
    inner, last = ["", "", *filter(None, extensions)][-2:]
    return inner.strip(" _\u00a0\u3000\u2800"), last.strip()


def _is_windows_program(head: bytes) -> bool:
    if head.startswith(b"MZ"):
        return b"\0" in head[:64]  # A text may begin with those letters too.
    is_script = bool(_WINDOWS_SCRIPT.match(head)) or b"<hta:application" in head.lower()
    return is_script or head.startswith(_SHORTCUT)
