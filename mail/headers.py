"""Read a header block: its fields, encoded words (RFC 2047) and parameters (RFC 2231)."""

import binascii
import re
from itertools import groupby
from urllib.parse import unquote_to_bytes

from postlion.mail.charsets import decode_text
from postlion.mail.limits import Budget, Limit
from postlion.mail.transfer import decode_base64

Fields = dict[bytes, list[bytes]]  # Lower-case name to raw values, in the message's order.

_FIELD_BYTES, _HEADER_BYTES = Limit.FIELD_BYTES.most, Limit.HEADER_BYTES.most
_FIELD = re.compile(rb"([!-9;-~]++)[ \t]*+:[ \t]*+(.*+(?:\n[ \t].*+)*+)\n?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]*)?\?([bBqQ])\?([^?]*+)\?=")
_PARAMETER = re.compile(
    rb'[;\s]([\w-]++)(?:\*(\d{1,4}))?(\*?)\s*+=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\r\n]*+))'
)
_ESCAPE = re.compile(rb'\\(["\\])')
_NEXT_PARAMETER = re.compile(rb"\s[\w-]+=.*")


def read_fields(raw: bytes, start: int, end: int, budget: Budget) -> tuple[Fields, int]:
    """The fields and where they end. As in Postfix, the first line that is none ends them."""
    fields: Fields = {}
    stop = start
    while stop - start <= _HEADER_BYTES and (field := _FIELD.match(raw, stop, end)):
        name, value = field.groups()
        stop = field.end()
        if len(value) > _FIELD_BYTES:
            value = value[: budget.clip(Limit.FIELD_BYTES, len(value))]
        fields.setdefault(name.lower(), []).append(value)
    if budget.take(Limit.HEADER_BYTES, stop - start) < stop - start:
        blank_line = _BLANK_LINE.search(raw, stop - 1, end)
        stop = blank_line.start() + 1 if blank_line else end
    return fields, stop


def decode_field(value: bytes, body_charset: bytes = b"") -> str:
    """The value as a mail client shows it, on one line."""
    if b"=?" not in value:
        return " ".join(decode_text(value, nearby=body_charset).split())
    # Split gives plain bytes, then charset, encoding and text for each encoded word.
    pieces = _ENCODED_WORD.split(value)
    chunks = [(b"", pieces[0])]
    for at in range(1, len(pieces), 4):
        charset, encoding, text, following = pieces[at : at + 4]
        data = decode_base64(text) if encoding in b"bB" else binascii.a2b_qp(text, header=True)
        chunks.append((charset.lower(), data))
        if following.strip():
            chunks.append((b"", following))
    # A character may be split across neighbouring words, so their bytes are joined first.
    shown = "".join(
        decode_text(b"".join(data for _, data in group), charset, body_charset)
        for charset, group in groupby(chunks, key=lambda chunk: chunk[0])
    )
    return " ".join(shown.split())


def parameter(value: bytes, name: bytes) -> tuple[bytes, bytes]:
    """A parameter's bytes and the charset that it declares; either may be empty."""
    plain = charset = b""
    sections: dict[int, bytes] = {}
    for key, index, extended, quoted, bare in _PARAMETER.findall(value):
        text = _ESCAPE.sub(rb"\1", quoted) if b"\\" in quoted else quoted or bare.strip()
        if key.lower() != name:
            continue
        if not (index or extended):
            plain = plain or (text if quoted else _NEXT_PARAMETER.sub(b"", text))
            continue
        position = int(index or 0)
        if extended and position == 0 and text.count(b"'") >= 2:
            charset, _, text = text.split(b"'", 2)
        sections.setdefault(position, unquote_to_bytes(text) if extended else text)
    return b"".join(sections[at] for at in sorted(sections)) or plain, charset


def file_name(disposition: bytes, content_type: bytes) -> str:
    name, charset = parameter(disposition, b"filename")
    if not name:
        name, charset = parameter(content_type, b"name")
    return decode_text(name, charset) if charset else decode_field(name)
