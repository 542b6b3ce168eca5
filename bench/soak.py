"""One worker's own memory over many small messages, no two alike, with the history on.

Each has a connection of its own, and every tenth goes through the SMTP proxy. Its own memory is the
pages that it shares with no other process.
"""

import random
import time
from collections.abc import Iterator
from pathlib import Path

from corpora import read, row
from load import Script, cpu_seconds, memory_mb, milter_script, play, smtp_script
from rig import arguments, discarding_sink, gateway_with, trained_state

from postlion.gateway.smtp_wire import with_crlf
from postlion.mail.message import Message
from support.gateway import Gateway

READINGS = 10
TEMPLATE = """From: "{word}" <{word}@{word}.example>
To: user@site.test
Subject: {subject}
Message-ID: <{word}@example.org>
Content-Type: text/{kind}; charset=utf-8

{text} {word} http://www.{word}.example/{word}
"""


def jobs(gateway: Gateway, texts: list[str], numbers: range) -> Iterator[tuple[int, Script]]:
    """Fresh words, addresses and domains, so that any unbounded cache would grow."""
    for number in numbers:
        text, word = random.choice(texts), random.randbytes(5).hex()
        kind = "html" if number % 7 == 0 else "plain"
        fields = {"word": word, "subject": " ".join(text[:30].split()), "kind": kind, "text": text}
        raw = with_crlf(TEMPLATE.format(**fields).encode())
        if number % 10:
            yield gateway.milter_port, milter_script(raw)
        else:
            yield gateway.port, smtp_script(raw)


def main(corpora: Path, state: Path | None, messages: int) -> None:
    mail = read(corpora / "spamassassin/test") + read(corpora / "zh-sms/test")[::10]
    texts = [Message(raw).text[:300] for raw, _ in mail]
    row("Messages", "Own memory, MB", "With shared pages, MB", "CPU seconds", "Seconds")
    with (
        trained_state(corpora, state) as state,
        discarding_sink() as sink,
        gateway_with(state, sink) as gateway,
    ):
        (worker,) = gateway.workers()
        start, step = time.monotonic(), messages // READINGS
        for done in range(step, messages + 1, step):
            play(jobs(gateway, texts, range(done - step, done)))
            own = memory_mb(worker, "Private_Clean", "Private_Dirty")
            figures = (memory_mb(worker, "Rss"), cpu_seconds([worker]), time.monotonic() - start)
            row(f"{done:,}", f"{own:.1f}", *(f"{figure:.0f}" for figure in figures))


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--messages", type=int, default=1_000_000)
    main(**vars(parser.parse_args()))
