"""Find the messages in an mbox, in any of its dialects."""

import re
from collections.abc import Iterator
from mmap import mmap

# A line of prose may start with "From " too, but it has no time in it and no header after it.
SEPARATOR = re.compile(rb"From (?:.{0,300}\d\d:\d\d.{0,40}|\S{0,300} ?\r?)\n(?=[!-9;-~]+:)")
_HEAD_END = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH = re.compile(rb"^content-length: *(\d{1,12})", re.I | re.M)
_LINE_ENDS = re.compile(rb"(?:\r?\n){0,2}")
_QUOTED_FROM = re.compile(rb"^>(>*From )", re.M)


def message_spans(data: bytes | mmap) -> Iterator[tuple[int, int, bool]]:
    """Each message's start and end, and whether its "From " lines were quoted."""
    separator = SEPARATOR.search(data)
    while separator:
        start = separator.end()
        if stated := _stated_end(data, start):
            end, following = stated
            separator = SEPARATOR.match(data, following)
        else:
            separator = _next_separator(data, start)
            end = separator.start() if separator else len(data)
            tail = data[max(start, end - 4) : end]
            end -= 2 if tail == b"\r\n\r\n" else tail.endswith(b"\n\n")
        yield start, end, stated is None


def _next_separator(data: bytes | mmap, at: int) -> re.Match[bytes] | None:
    while (at := data.find(b"\nFrom ", at) + 1) > 0:
        if separator := SEPARATOR.match(data, at):
            return separator
    return None


def _stated_end(data: bytes | mmap, start: int) -> tuple[int, int] | None:
    """Dovecot gives a Content-Length instead of quoting. It counts if a message follows it."""
    head_end = _HEAD_END.search(data, start, start + 200_000)
    length = head_end and _CONTENT_LENGTH.search(data[start : head_end.end()])
    if not head_end or not length or (end := head_end.end() + int(length[1])) > len(data):
        return None
    gap = _LINE_ENDS.match(data, end)
    following = gap.end() if gap else end
    return (end, following) if following == len(data) or SEPARATOR.match(data, following) else None


def unquote(message: bytes) -> bytes:
    return _QUOTED_FROM.sub(rb"\1", message) if b">From " in message else message
