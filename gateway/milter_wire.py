"""Milter protocol 6, without sockets: Postfix's packets become messages, and edits become packets.

A packet is a big-endian length, a command byte, and a payload whose strings end in NUL.
The constants are those of libmilter's mfdef.h and mfapi.h.
"""

import io
import re
import struct
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

from postlion.gateway.settings import MAX_RECIPIENTS
from postlion.mail.envelope import Envelope, MailPath
from postlion.mail.splice import RESULTS_NAME, VERDICT_PREFIX, tag_subject

VERSION = 6
MAX_PACKET_BYTES = 2 * 1024 * 1024  # Twenty times Postfix's default header_size_limit.
MAX_HEADERS = 50_000
_HEADER_OVERHEAD = 48  # What Python needs to keep one.

ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
OMIT_UNKNOWN_DATA_AND_END_OF_HEADERS = 0x100 | 0x200 | 0x40
LEADING_SPACE = 0x100000
# The events that need a reply, each with the flag that waives it and so saves a round trip.
NO_REPLY_FLAGS = {
    ord("L"): 0x80,
    ord("C"): 0x1000,
    ord("H"): 0x2000,
    ord("M"): 0x4000,
    ord("R"): 0x8000,
    ord("T"): 0x10000,
    ord("U"): 0x20000,
    ord("N"): 0x40000,
    ord("B"): 0x80000,
}
WANTED_FLAGS = sum(NO_REPLY_FLAGS.values()) | OMIT_UNKNOWN_DATA_AND_END_OF_HEADERS | LEADING_SPACE

_HEADER, _BODY, _MACROS, _END = b"LBDE"
_NEGOTIATE, _CONNECT, _HELO, _MAIL, _RCPT, _ABORT, _QUIT, _QUIT_AND_REUSE = b"OCHMRAQK"
_LENGTH_AND_COMMAND = struct.Struct("!IB")
_VERDICT_NAME = re.compile(VERDICT_PREFIX, re.IGNORECASE)
_EDIT = struct.Struct("!IcI")  # A packet's length and command, and the header's index.
_OPTIONS = struct.Struct("!III")


class MilterError(Exception):
    """The peer is not speaking the protocol. Hanging up makes Postfix defer the message."""


def packet(command: bytes, payload: bytes = b"") -> bytes:
    return (len(payload) + 1).to_bytes(4) + command + payload


CONTINUE = packet(b"c")
DISCARD = packet(b"d")
TEMPFAIL = packet(b"t")


def refusal(reply: str) -> bytes:
    return packet(b"y", reply.replace("%", "%%").encode() + b"\0")


@dataclass(slots=True)
class MilterMessage:
    envelope: Envelope
    picked_up: bool
    size: int = 0
    is_whole: bool = True  # False once a limit has cut off its body or its recipients.
    is_dropped: bool = False  # There was no memory for it.
    headers: list[bytes] = field(default_factory=list)  # Each is name, NUL, value, NUL.
    # Filled once the headers are complete. It gives up its bytes without a copy.
    content: io.BytesIO = field(default_factory=io.BytesIO)

    def drop(self) -> None:
        self.is_dropped, self.headers = True, []
        self.content.close()

    def take_content(self) -> bytes:
        """Return the message as SMTP would have carried it."""
        with self.content:
            return self.content.getvalue()


class MilterSession:
    """One connection's state. Feed it bytes, then call next_message() and send `replies`."""

    def __init__(self, max_size: int) -> None:
        self.replies = b""
        self.message: MilterMessage | None = None  # The one that is still arriving.
        self.has_quit = False
        self._max_size = max_size
        self._unread = b""
        self._flags, self._answered = 0, _events_to_answer(0)
        self._forget_client()

    def feed(self, data: bytes) -> None:
        self._unread += data

    def bytes_held(self, message: MilterMessage | None) -> int:
        if message is None or message.is_dropped:
            return len(self._unread)
        overhead = _HEADER_OVERHEAD * len(message.headers)
        return len(self._unread) + min(message.size, self._max_size) + overhead

    def next_message(self) -> MilterMessage | None:
        """Read packets up to the end of a message, which the caller must then answer."""
        data, position, finished = self._unread, 0, None
        available, unpack = len(data), _LENGTH_AND_COMMAND.unpack_from
        while finished is None and position + 5 <= available:
            length, command = unpack(data, position)
            if not 1 <= length <= MAX_PACKET_BYTES:
                raise MilterError(f"packet length {length} is outside 1..{MAX_PACKET_BYTES}")
            end = position + 4 + length
            if end > available:
                break
            payload = data[position + 5 : end]
            position = end
            if command == _HEADER:
                self._take_header(payload)
            elif command == _MACROS:
                if payload != self._last_macros:  # Postfix repeats them before every header.
                    self._take_macros(payload)
            elif command in (_BODY, _END):
                self._take_body(payload)
                if command == _END:
                    finished = self._close_message()
            else:
                self._take_event(command, payload)
            if command in self._answered:
                self.replies += CONTINUE
        self._unread = data[position:]
        return finished

    def edits(
        self,
        message: MilterMessage,
        headers: Sequence[tuple[bytes, bytes]],
        subject_tag: str,
        is_forged: Callable[[bytes], bool] | None = None,
    ) -> bytes:
        """Return the packets that do to Postfix's copy what splice.replace_verdict does to ours."""
        packets = []
        if forged := list(filter(_VERDICT_NAME.match, message.headers)):
            for name, count in Counter(h.partition(b"\0")[0].lower() for h in forged).items():
                # Deleting renumbers those that follow, so the last goes first.
                packets += [self._edit(b"m", index, name, b"") for index in range(count, 0, -1)]
        if is_forged:
            fields = (header.partition(b"\0") for header in message.headers)
            results = [value for name, _, value in fields if name.lower().rstrip() == RESULTS_NAME]
            for index in range(len(results), 0, -1):
                if is_forged(results[index - 1]):
                    packets.append(self._edit(b"m", index, RESULTS_NAME, b""))
        if subject_tag:
            subjects = (h for h in message.headers if h[:8].lower() == b"subject\0")
            name, _, value = next(subjects, b"Subject").partition(b"\0")
            packets.append(self._edit(b"m", 1, name, tag_subject(value[:-1], subject_tag)))
        for name, value in reversed(headers):
            packets.append(self._edit(b"i", 0, name, b" " + value))
        return b"".join(packets)

    def _edit(self, command: bytes, index: int, name: bytes, value: bytes) -> bytes:
        if not self._flags & LEADING_SPACE:
            value = value.removeprefix(b" ")
        value = value.replace(b"\r\n", b"\n")
        return b"%b%b\0%b\0" % (_EDIT.pack(len(name) + len(value) + 7, command, index), name, value)

    def _take_header(self, payload: bytes) -> None:
        message = self.message or self._open_message()
        message.size += len(payload) + 1
        # Unlike a body, headers cannot be judged in part: a forged verdict might follow.
        if message.size > self._max_size or len(message.headers) >= MAX_HEADERS:
            raise MilterError(
                f"the headers alone are over max_message_size or {MAX_HEADERS} fields"
            )
        if not message.is_dropped:
            message.headers.append(payload)

    def _take_body(self, payload: bytes) -> None:
        message = self.message or self._open_message()
        if message.is_dropped:
            return
        if not message.content.tell():
            colon = b":" if self._flags & LEADING_SPACE else b": "
            head = b"".join([header.replace(b"\0", colon, 1) for header in message.headers])
            if b"\r" in head:
                head = head.replace(b"\r\n", b"\n")
            message.content.write(head.replace(b"\0", b"\n").replace(b"\n", b"\r\n") + b"\r\n")
        message.size += len(payload)
        if message.size <= self._max_size:
            message.content.write(payload)
        else:
            message.is_whole = False

    def _take_macros(self, payload: bytes) -> None:
        self._last_macros = payload
        words = payload[1:].split(b"\0")
        for name, value in zip(words[::2], words[1::2], strict=False):
            if name in (b"i", b"{i}"):
                self._queue_id = _text(value)
            elif name == b"{auth_authen}":
                self._login = _text(value)

    def _take_event(self, command: int, payload: bytes) -> None:
        if command == _MAIL:
            self._open_message().envelope.sender = _path(payload)
        elif command == _RCPT:
            message = self.message or self._open_message()
            if len(message.envelope.recipients) < MAX_RECIPIENTS:
                message.envelope.recipients.append(_path(payload))
            else:
                message.is_whole = False
        elif command == _NEGOTIATE:
            self._negotiate(payload)
        elif command == _CONNECT:
            self._connect(payload)
        elif command == _HELO:
            self._helo = _text(payload[:-1])
        elif command == _ABORT:
            self._close_message()
        elif command == _QUIT:
            self.has_quit = True
        elif command == _QUIT_AND_REUSE:
            self._forget_client()
        elif command not in NO_REPLY_FLAGS:
            raise MilterError(f"unknown command {bytes([command])!r}")

    def _negotiate(self, payload: bytes) -> None:
        if len(payload) < _OPTIONS.size:
            raise MilterError("the negotiation packet is cut short")
        version, actions, flags = _OPTIONS.unpack_from(payload)
        if actions & ADD_AND_CHANGE_HEADERS != ADD_AND_CHANGE_HEADERS:
            raise MilterError("it does not let us change headers; set milter_protocol = 6")
        self._flags = flags & WANTED_FLAGS
        self._answered = _events_to_answer(self._flags)
        options = _OPTIONS.pack(min(version, VERSION), ADD_AND_CHANGE_HEADERS, self._flags)
        self.replies += packet(b"O", options)

    def _connect(self, payload: bytes) -> None:
        name, _, rest = payload.partition(b"\0")
        family, port, address = rest[:1], rest[1:3], rest[3:-1]
        self._client_name = _text(name)
        self._address = _text(address).lower().removeprefix("ipv6:") if family in b"46" else ""
        # How non_smtpd_milters present the sendmail command. No real client has port 0.
        self._picked_up = (name, address, port) == (b"localhost", b"127.0.0.1", b"\0\0")

    def _open_message(self) -> MilterMessage:
        envelope = Envelope(self._address, self._client_name, self._helo)
        self.message = MilterMessage(envelope, self._picked_up)
        return self.message

    def _close_message(self) -> MilterMessage | None:
        message, self.message = self.message, None
        if message:
            message.envelope.queue_id, message.envelope.login = self._queue_id, self._login
        self._queue_id, self._login, self._last_macros = "", "", b""
        return message

    def _forget_client(self) -> None:
        self.message = None
        self._address = self._client_name = self._helo = self._queue_id = self._login = ""
        self._picked_up, self._last_macros = False, b""


@cache
def _events_to_answer(flags: int) -> frozenset[int]:
    return frozenset(command for command, flag in NO_REPLY_FLAGS.items() if not flags & flag)


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


def _path(payload: bytes) -> MailPath:
    address, _, parameters = _text(payload).rstrip("\0").partition("\0")
    return MailPath(address.removeprefix("<").removesuffix(">"), parameters.replace("\0", " "))
