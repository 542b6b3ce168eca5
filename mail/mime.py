"""Walk a message's MIME tree (RFC 2046) by offsets, so that unread parts are never copied.

Broken structure is read as a forgiving mail client would read it, and never raises.
"""

import re
from dataclasses import dataclass, replace

from postlion.mail.charsets import decode_text
from postlion.mail.headers import Fields, file_name, parameter, read_fields
from postlion.mail.limits import Budget, Limit
from postlion.mail.transfer import decode_transfer

_FILE_PROLOGUE = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From [^:\s].*\n)?")
_MEDIA_TYPE = re.compile(rb'[\s"]*+(?:\([^)]*+\)\s*+)?([\w.+-]++)\s*+/\s*+([\w.+-]++)')
_CHARSET = re.compile(rb"""charset(?:\*0)?\*?\s*+=\s*+(?:3d)?["']?\s*+([\w.:-]++)""", re.I)
_ENCODING = re.compile(rb"base64|quoted-printable")
_BLANK_LINE = re.compile(rb"\r?\n")
_DELIMITER_TAIL = re.compile(rb"(--)?[ \t]*+(?:\r?\n|\r?\Z)")
_ANY_DELIMITER = re.compile(rb"^[ \t]{0,8}--(\S.{0,200}?)[ \t]{0,8}\r?\ncontent-", re.I | re.M)
_STRAY_LINES = re.compile(rb"(?:[^\r\n].{0,998}+\n){1,5}?(?=content-t)", re.I)
_GUESS_WITHIN = 4096  # Bytes searched for a boundary that was not declared.
_FORWARDED = (b"message/rfc822", b"message/global", b"message/news", b"message/partial")


@dataclass(slots=True)
class Part:
    """A leaf of the tree, or a forwarded message, which precedes its own leaves."""

    media_type: bytes
    fields: Fields
    file_name: str
    content: memoryview  # Still in its transfer encoding.
    passed_over: bool = False  # An alternative that the reader's client would not choose.

    def decode(self, most: int | None = None) -> bytes:
        declared = b" ".join(self.fields.get(b"content-transfer-encoding", ())).lower()
        encoding = _ENCODING.search(declared)
        return decode_transfer(bytes(self.content[:most]), encoding[0] if encoding else b"")

    def text(self, budget: Budget) -> str:
        data = self.decode(budget.take(Limit.TEXT_BYTES, len(self.content)))
        return decode_text(data, self.charset)

    @property
    def charset(self) -> bytes:
        declared = _CHARSET.search(b";".join(self.fields.get(b"content-type", ())))
        return declared[1] if declared else b""

    @property
    def is_text(self) -> bool:
        """Clients show delivery reports as text too."""
        return self.media_type.startswith((b"text/", b"message/d"))

    @property
    def is_forwarded_message(self) -> bool:
        return self.media_type in _FORWARDED


def read_message(raw: bytes, budget: Budget, depth: int = 0) -> tuple[Fields, list[Part]]:
    prologue = _FILE_PROLOGUE.match(raw)
    fields, body = read_fields(raw, prologue.end() if prologue else 0, len(raw), budget)
    return fields, _read_body(raw, fields, body, len(raw), b"text/plain", budget, depth)


def _read_body(
    raw: bytes, fields: Fields, start: int, end: int, default: bytes, budget: Budget, depth: int
) -> list[Part]:
    if blank := _BLANK_LINE.match(raw, start, end):
        start = blank.end()
    media_type, declaration = _content_type(fields, default)
    disposition = fields.get(b"content-disposition", (b"",))[0]
    is_named = b"name" in (disposition + declaration).lower()
    name = file_name(disposition, declaration) if is_named else ""
    if media_type == b"application/octet-stream" and name.lower().endswith(".eml"):
        media_type = _FORWARDED[0]  # As some clients attach a message.
    part = Part(media_type, fields, name, memoryview(raw)[start:end])
    is_multipart = media_type.startswith(b"multipart/")
    if not (is_multipart or part.is_forwarded_message):
        return [part]
    as_text = [replace(part, media_type=b"text/plain")]
    if budget.clip(Limit.NESTING, depth + 1) <= depth:
        return as_text
    if is_multipart:
        return _read_multipart(raw, start, end, media_type, declaration, budget, depth) or as_text
    inner_fields, inner_parts = read_message(part.decode(), budget, depth + 1)
    return [
        replace(part, fields=fields | {b"subject": inner_fields.get(b"subject", [b""])}),
        *inner_parts,
    ]


def _content_type(fields: Fields, default: bytes) -> tuple[bytes, bytes]:
    """Clients disagree on which of several Content-Types counts, so the most revealing does."""
    declared = [
        (
            b"/".join(match.groups()).lower() if (match := _MEDIA_TYPE.match(value)) else default,
            value,
        )
        for value in fields.get(b"content-type", (b"",))
    ]
    if len(declared) > 1:
        for wanted in (b"multipart/", b"message/", b"text/html", b"text/"):
            for media_type, value in declared:
                if media_type.startswith(wanted):
                    return media_type, value
    return declared[0]


def _read_multipart(
    raw: bytes, start: int, end: int, kind: bytes, declaration: bytes, budget: Budget, depth: int
) -> list[Part]:
    boundary = parameter(declaration, b"boundary")[0].rstrip()
    spans = _split(raw, start, end, boundary, budget) if boundary else []
    if not spans and (guess := _ANY_DELIMITER.search(raw, start, min(end, start + _GUESS_WITHIN))):
        spans = _split(raw, start, end, guess[1], budget)
    default = _FORWARDED[0] if kind == b"multipart/digest" else b"text/plain"
    children = []
    for part_start, part_end in spans:
        fields, body = read_fields(raw, part_start, part_end, budget)
        if stray := _STRAY_LINES.match(raw, body, part_end):
            more, body = read_fields(raw, stray.end(), part_end, budget)
            fields = more | fields
        children.append(_read_body(raw, fields, body, part_end, default, budget, depth + 1))
    if kind == b"multipart/alternative":
        _pass_over_alternatives(children)
    return [part for child in children for part in child]


def _split(
    raw: bytes, start: int, end: int, boundary: bytes, budget: Budget
) -> list[tuple[int, int]]:
    """Where each part lies. The closing delimiter may be missing, or come too early."""
    delimiter = b"--" + boundary
    spans = []
    opened: int | None = None
    at = start
    while (found := raw.find(delimiter, at, end)) >= 0:
        at = found + len(delimiter)
        tail = _DELIMITER_TAIL.match(raw, at, end)
        before = raw[max(start, found - 9) : found].rstrip(b" \t")
        if not tail or before[-1:] not in (b"", b"\n"):
            # Nested boundaries often extend their parent's, so near misses are cheap but not free.
            if not budget.take(Limit.HEADER_BYTES, 20):
                break
            continue
        if opened is not None:
            line_end = 2 if before.endswith(b"\r\n") else 1
            spans.append((opened, max(opened, found - line_end)))
        opened = None if tail[1] else tail.end()
        if opened is not None and not budget.take(Limit.PARTS):
            break
    if opened is not None and opened < end:
        spans.append((opened, end))
    return spans


def _pass_over_alternatives(children: list[list[Part]]) -> None:
    """A client shows the HTML, so a harmless plain part beside it must count for nothing."""
    with_html = [parts for parts in children if any(p.media_type == b"text/html" for p in parts)]
    for parts in children:
        if with_html and parts is not with_html[-1]:
            for part in parts:
                part.passed_over = True
