"""Undo a transfer encoding (RFC 2045 §6), keeping what can be kept of a damaged one."""

import binascii
import re
import string

_ALPHABET = (string.ascii_letters + string.digits + "+/").encode()
_FOREIGN = bytes(set(range(256)) - set(_ALPHABET + b"="))
_PADDED_RUN = re.compile(rb"[^=]+")
_FULL_LINE = 40  # Encoders write 60 to 76 characters a line; no word is this long.


def decode_transfer(data: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != b"base64":
        return data
    if data.translate(None, _ALPHABET + b"=\r\n"):
        return _decode_beside_plain_lines(data)
    return decode_base64(data)


def decode_base64(data: bytes) -> bytes:
    """Ignores stray characters, and padding that is missing or stands in the middle."""
    runs = _PADDED_RUN.findall(data.translate(None, _FOREIGN))
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs
    )


def _decode_beside_plain_lines(data: bytes) -> bytes:
    """Mailing lists append a plain footer to a base64 body, and some senders encode nothing."""
    decoded: list[bytes] = []
    pending: list[bytes] = []
    in_plain_text = False
    for line in filter(None, map(bytes.strip, data.splitlines())):
        letters = len(line.translate(None, _FOREIGN))
        mostly_letters = letters >= 0.75 * len(line) and line.count(b" ") <= len(line) // 25
        if mostly_letters and (letters >= _FULL_LINE or not in_plain_text):
            pending.append(line)
            in_plain_text = False
        else:
            decoded += (decode_base64(b"".join(pending)) if pending else b"", b"\n", line)
            pending.clear()
            in_plain_text = True
    return b"".join(decoded) + decode_base64(b"".join(pending))
