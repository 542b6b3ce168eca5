"""`attachments`: programs, macros, forms and locked archives. The points are set by judgement.

Only a program in disguise counts towards rejection, and by default that is not enough alone.
"""

from collections.abc import Iterator, Sequence

from postlion.filters.deep import CONTENT_MODELS
from postlion.filters.payload.file_kinds import (
    HEAD_BYTES,
    Danger,
    Flaw,
    is_worth_opening,
    surface_flaw,
)
from postlion.filters.payload.options import AttachmentsOptions
from postlion.filters.verdict import Finding, ThreadFilter, points_of
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.mail.mime import Part

_BODIES = (b"text/plain", b"text/html")
_FILES_ON_THE_LOOP = 20


class Attachments(ThreadFilter):
    name = "attachments"

    def __init__(self, options: AttachmentsOptions) -> None:
        self._points = {danger: float(getattr(options, danger)) for danger in Danger}

    def wants(self, envelope: Envelope, message: Message, earlier: Sequence[Finding]) -> bool:
        """A glance at the first bytes spares pictures, PDFs and signatures the thread."""
        for count, (_, name, head) in enumerate(_files(message)):
            if count >= _FILES_ON_THE_LOOP or is_worth_opening(name, head):
                return True
            if surface_flaw(name, head):
                return True
        return False

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        from postlion.filters.payload.unpacking import Unpacker  # zipfile is slow to import.

        unpacker = Unpacker()
        flaws: list[Flaw] = []
        for part, name, head in _files(message):
            if flaw := surface_flaw(name, head):
                flaws.append(flaw)
            if is_worth_opening(name, head):
                flaws += unpacker.flaws(name, part.decode())
        worst = max(flaws, key=lambda flaw: self._points[flaw.danger], default=None)
        if worst is None or not self._points[worst.danger]:
            return None
        # repr spells out the characters that would reverse or hide part of the reason.
        reason = f"{worst.name[-200:]!r} {worst.what}"
        if worst.danger is not Danger.DISGUISED:
            return Finding(self.name, self._points[worst.danger], reason, tag_only=True)
        # Malware comes under a friendly note, so the note earns it nothing.
        credit = min(points_of(earlier, CONTENT_MODELS), 0)
        return Finding(self.name, round(self._points[worst.danger] - credit, 2), reason)


def _files(message: Message) -> Iterator[tuple[Part, str, bytes]]:
    for part in message.parts:
        if (part.file_name or _is_unnamed_file(part)) and not part.is_forwarded_message:
            name = part.file_name or "unnamed file"
            yield part, name, part.decode(2 * HEAD_BYTES)[:HEAD_BYTES]


def _is_unnamed_file(part: Part) -> bool:
    disposition = part.fields.get(b"content-disposition")
    is_attached = bool(disposition and disposition[0].lower().startswith(b"attachment"))
    return is_attached or part.media_type not in _BODIES
