"""SMTP's syntax, without sockets: paths, XFORWARD attributes and the DATA stream (RFC 5321)."""

import io
import re
from collections.abc import Iterable, Iterator

import numpy as np

from postlion.mail.envelope import Envelope, MailPath

XFORWARD_NAMES = ("NAME", "ADDR", "PORT", "PROTO", "HELO", "IDENT", "SOURCE")
MAX_COMMAND_BYTES = 512
SLICE_BYTES = 256 * 1024  # Work done on a large message before other connections get a turn.

_PATH = re.compile(r'(FROM|TO):\s*(?:<((?:"(?:\\.|[^"\\])*+"|[^">])*+)>|(\S+))\s*(.*)', re.I)
_XTEXT_ESCAPE = re.compile(r"\+([0-9A-Fa-f]{2})")
_PLAIN_XTEXT = re.compile(r"[\w.:\[\]-]{1,255}", re.ASCII)
_TERMINATOR = b"\r\n.\r\n"
# Patterns that open with LF alone are found far sooner than by bytes.find and bytes.replace.
_LEADING_DOT = re.compile(rb"\n\.")
_STUFFED_DOT = re.compile(rb"\n\.(?<=\r\n\.)")
_FINAL_DOT = re.compile(rb"\n\.\r\n(?<=\r\n\.\r\n)")
_CR, _LF = np.frombuffer(b"\r\n", np.uint8)


def parse_path(argument: str, keyword: str) -> MailPath | None:
    """Read the argument of MAIL or RCPT. Judging the address is left to the next hop."""
    match = _PATH.fullmatch(argument)
    # The argument is relayed as it is, and the next hop might take a CR for the line's end.
    if not match or match[1].upper() != keyword or "\r" in argument or "\0" in argument:
        return None
    return MailPath(match[2] or match[3] or "", match[4])


class Xforward:
    """What Postfix says about its own client, kept as it was sent (XFORWARD_README)."""

    def __init__(self) -> None:
        self._xtext: dict[str, str] = {}

    @classmethod
    def of(cls, envelope: Envelope) -> "Xforward":
        """For mail that is sent on later. Without SOURCE, Postfix would rewrite its headers."""
        address = envelope.client_address
        known = {
            "ADDR": f"IPV6:{address}" if ":" in address else address,
            "HELO": envelope.helo,
            "IDENT": envelope.queue_id,
            "SOURCE": "REMOTE",
        }
        xforward = cls()
        xforward._xtext = {n: value for n, value in known.items() if _PLAIN_XTEXT.fullmatch(value)}
        return xforward

    def update(self, argument: str) -> bool:
        """Take one command's attributes, or none of them and return False if it is malformed."""
        attributes = {}
        for word in argument.split():
            name, equals, value = word.partition("=")
            if not equals or name.upper() not in XFORWARD_NAMES:
                return False
            attributes[name.upper()] = value
        self._xtext.update(attributes)
        return bool(attributes)

    def get(self, name: str) -> str:
        value = self._xtext.get(name, "")
        if "+" in value:
            value = _XTEXT_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), value)
        return "" if value.upper() == "[UNAVAILABLE]" else value

    @property
    def address(self) -> str:
        return self.get("ADDR").lower().removeprefix("ipv6:")

    @property
    def picked_up(self) -> bool:
        """Whether Postfix queued this message without any SMTP client.

        SOURCE=LOCAL alone proves nothing: `local_header_rewrite_clients` can grant it to anyone.
        """
        if self.get("SOURCE").upper() != "LOCAL":
            return False
        return not any(self.get(name) for name in ("ADDR", "NAME", "PROTO", "HELO"))

    def commands(self, accepted_names: Iterable[str]) -> list[str]:
        commands: list[str] = []
        for name in accepted_names:
            if name in self._xtext:
                word = f" {name}={self._xtext[name]}"
                if not commands or len(commands[-1]) + len(word) + 2 > MAX_COMMAND_BYTES:
                    commands.append("XFORWARD")
                commands[-1] += word
        return commands


class DataDecoder:
    """Collects a message from the DATA stream, in chunks cut anywhere.

    Only CRLF.CRLF ends it. Bare CR and LF become CRLF, so that the next hop cannot see an end
    where we saw none (SMTP smuggling). Past the size limit, bytes are counted and dropped.
    """

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._message = io.BytesIO()  # It grows in place, and gives up its bytes without a copy.
        self._held = b"\r\n"  # The DATA command's line end, which may open the terminator.
        self.size = -2
        self.is_dropped = False

    def feed(self, chunk: bytes) -> bytes | None:
        """Return what follows the terminator, or None until that has come."""
        data = self._held + chunk
        dot = b"." in data and _STUFFED_DOT.search(data)  # The first test is enough for base64.
        if dot and (end := _FINAL_DOT.search(data, dot.start())):
            piece, rest = data[: end.start() + 1], data[end.end() :]
        else:
            held = next(n for n in (4, 3, 2, 1, 0) if data.endswith(_TERMINATOR[:n]))
            piece, self._held, rest = data[: len(data) - held], _TERMINATOR[:held], None
        needs_repair = _has_bare_line_end(piece)
        if dot and dot.end() <= len(piece):
            piece = _STUFFED_DOT.sub(b"\n", piece)
        if needs_repair:
            piece = _repair_line_ends(piece)
        if not self.is_dropped:
            self._message.write(piece[2:] if self.size < 0 else piece)
        self.size += len(piece)
        if self.size > self._max_size:
            self.drop()
        return rest

    def drop(self) -> None:
        """From now on only count, and look for the end."""
        self.is_dropped = True
        self._message.close()

    def take_message(self) -> bytes | None:
        """Return the message, or None if it was dropped."""
        raw = None if self.is_dropped else self._message.getvalue()
        self._message.close()
        return raw


def _has_bare_line_end(data: bytes) -> bool:
    """With numpy, since bytes.count would be half the cost of relaying large mail."""
    codes = np.frombuffer(data, np.uint8)
    is_paired = (codes[:-1] == _CR).tobytes() == (codes[1:] == _LF).tobytes()
    return not is_paired or data.startswith(b"\n") or data.endswith(b"\r")


def _repair_line_ends(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def with_crlf(raw: bytes) -> bytes:
    """A message that did not come through DataDecoder, made fit for encode_data."""
    return _repair_line_ends(raw).removesuffix(b"\r\n") + b"\r\n"


def encode_data(parts: Iterable[bytes | memoryview]) -> Iterator[bytes]:
    """Dot-stuff a message whose lines all end in CRLF, and end it. A small one is one slice."""
    at_line_start, ready = True, b""
    for part in parts:
        for start in range(0, len(part), SLICE_BYTES):
            if len(ready) >= SLICE_BYTES:
                yield ready
                ready = b""
            piece = bytes(part[start : start + SLICE_BYTES])
            if b"." in piece:
                piece = _LEADING_DOT.sub(b"\n..", piece)
            if at_line_start and piece.startswith(b"."):
                ready += b"."
            at_line_start = piece.endswith(b"\n")
            ready += piece
    yield ready + b".\r\n"
