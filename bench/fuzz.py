"""Fuzz our own parsers with atheris, guided by coverage.

    pip install atheris
    python bench/fuzz.py message|mailbox|smtp|milter SECONDS

It starts from the project's samples. A find is written to the working directory as `crash-…` or
`timeout-…`; mend it, and keep it as a small test.
"""

import asyncio
import bz2
import contextlib
import gzip
import re
import sys
import tempfile
from pathlib import Path

import atheris

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

with atheris.instrument_imports(include=["postlion"]):
    from postlion import PostlionError
    from postlion.cli.config import Config
    from postlion.filters.chain import Chain
    from postlion.gateway.milter_wire import MilterError, MilterSession
    from postlion.gateway.proxy_header import read_header
    from postlion.gateway.smtp_wire import DataDecoder, Xforward, encode_data, parse_path, with_crlf
    from postlion.mail.envelope import Envelope
    from postlion.mail.mailboxes import list_mail
    from postlion.mail.message import Message
    from postlion.mail.splice import replace_verdict
    from support.milter import connection, negotiation, transaction

SAMPLES = [
    with_crlf(path.read_bytes())
    for folder in ("samples", "tests/mail/cases")
    for path in sorted((ROOT / folder).glob("*.eml"))
]
HEADERS = [(b"X-Spam-Flag", b"NO")]
WORDS = [
    *("Content-Type: ", "multipart/alternative; boundary=b", "message/rfc822", "text/html"),
    *("; charset=", "utf-7", "utf-16", "hz-gb-2312", "; filename*0*=", "=?gbk?b?", "?=", "\r\n--b"),
    *("<style>", "<a href=http://", "xn--", " style=", "color:rgba(", "font:", "@media{", "&#x"),
    *("\r\n.\r\n", "X-Spam-Flag: YES", "\nFrom a 10:00\n", "Content-Length: ", "spam ../a"),
    *("\u200b", "发", "微信", "а", "\U0001d41f"),
]


def message(scratch: Path):
    """Every filter gives an answer and a reason."""
    chain = Chain(Config(state_dir=scratch))
    loop = asyncio.new_event_loop()

    def test(data: bytes) -> None:
        for finding in loop.run_until_complete(chain.judge(Envelope(), data)).findings:
            assert not finding.failed
            finding.reason.encode()
        assert Message(data).identity

    return test, SAMPLES


def mailbox(scratch: Path):
    """A file is read, or refused with a message for the operator."""

    def test(data: bytes) -> None:
        (scratch / "box").write_bytes(data)
        with contextlib.suppress(PostlionError):
            for stored in list_mail(scratch / "box"):
                stored.read()

    box = b"".join(b"From a Sat Jan  2 10:00:00 2027\n%b\n" % raw for raw in SAMPLES[:2])
    return test, [box, gzip.compress(box), bz2.compress(box), b"spam ./box\n", b"\x28\xb5\x2f\xfd"]


def smtp(scratch: Path):
    """However the stream is cut, the next hop reads one message, with our verdict alone."""

    def decoded(stream: bytes, size: int) -> bytes:
        decoder = DataDecoder(1 << 20)
        for at in range(0, len(stream), size):
            if decoder.feed(stream[at : at + size]) is not None:
                break
        return decoder.take_message()

    def test(data: bytes) -> None:
        with contextlib.suppress(ValueError):
            read_header(data)
        line = data.partition(b"\n")[0].decode(errors="surrogateescape")
        parse_path(line, "FROM")
        if (xforward := Xforward()).update(line):
            xforward.get("ADDR")
        stream = data + b"\r\n.\r\n"
        raw = decoded(stream, len(stream))
        assert raw == decoded(stream, len(data) % 13 + 1)
        marked = b"".join(replace_verdict(raw, HEADERS, "[垃圾]"))
        assert marked.partition(b"\r\n\r\n")[0].lower().count(b"\nx-spam-") == 0
        relayed = b"".join(encode_data([marked]))
        assert not re.search(rb"\r(?!\n)|(?<!\r)\n", relayed)
        assert relayed.index(b"\r\n.\r\n") == len(relayed) - 5
        assert decoded(relayed, len(relayed)) == marked

    commands = [b'FROM:<"a b"@c> RET=HDRS', b"ADDR=+41 NAME=b", b"PROXY TCP6 ::1 ::1 1 2\r\n"]
    return test, [*SAMPLES[:4], *commands, b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c" + bytes(12)]


def milter(scratch: Path):
    """From any point of a conversation, packets give edits or a MilterError."""

    def test(data: bytes) -> None:
        session = MilterSession(2000)
        with contextlib.suppress(MilterError):
            for half in (data[: len(data) // 2], data[len(data) // 2 :]):
                session.feed(half)
                while finished := session.next_message():
                    finished.take_content()
                    session.edits(finished, HEADERS, "[垃圾]", lambda value: True)

    return test, [negotiation() + connection() + transaction(raw, b"li") for raw in SAMPLES[:4]]


def main(target, seconds: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        corpus, words = Path(name, "corpus"), Path(name, "words")
        test, seeds = target(Path(name))
        corpus.mkdir()
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        escaped = ("".join(f"\\x{byte:02x}" for byte in word.encode()) for word in WORDS)
        words.write_text("".join(f'"{word}"\n' for word in escaped))
        options = [f"-max_total_time={seconds}", f"-dict={words}", "-timeout=5", "-max_len=6000"]
        atheris.Setup([sys.argv[0], str(corpus), *options], test)
        atheris.Fuzz()


if __name__ == "__main__":
    targets = {target.__name__: target for target in (message, mailbox, smtp, milter)}
    if len(sys.argv) != 3 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    main(targets[sys.argv[1]], sys.argv[2])
