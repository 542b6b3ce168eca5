"""The MIME reader against the standard library's, and its cost on large and hostile mail.

python bench/reading.py lost FOLDER...   words that the library finds and postlion does not
python bench/reading.py growth           CPU time at 0.1, 1 and 10 MB of each hostile kind
"""

import asyncio
import email
import re
import sys
import time
from pathlib import Path

from corpora import row, site

from postlion.cli.config import load_config
from postlion.filters.chain import Chain
from postlion.mail.envelope import Envelope
from postlion.mail.limits import Budget
from postlion.mail.message import Message

WORD = re.compile(r"[A-Za-z]{4,}|[\u4e00-\u9fff]")
PLAIN = "Content-Type: text/plain; charset=utf-8\n\n"
HTML = "Content-Type: text/html; charset=utf-8\n\n"
MULTIPART = "Content-Type: multipart/mixed; boundary=b\n\n"
KINDS = {  # An opening, and what is repeated after it.
    "English": (PLAIN, "the quick brown fox. "),
    "Chinese": (PLAIN, "下周三的项目评审会改到三楼会议室，"),
    "gapped Chinese": (PLAIN, "代*幵*發*票*"),
    "look-alikes": (PLAIN, "pаy\u200bpаl ⓐⓑⓒ "),
    "ligatures": (PLAIN, "\ufdfa"),
    "spelled out": (PLAIN, "a."),
    "odd gaps": (PLAIN, "a*"),
    "punctuated": (PLAIN, "代，"),
    "look-alike word": (PLAIN, "аa"),
    "long link": (HTML + "<a href=http://a.example>", "a."),
    "comments": (HTML, "<!--<a x='"),
    "links": (PLAIN, "www.http://"),
    "digits": (PLAIN, "电话1 2 三"),
    "attachment": (
        "Content-Type: application/pdf\nContent-Transfer-Encoding: base64\n\n",
        "A" * 76 + "\n",
    ),
    "damaged base64": ("Content-Transfer-Encoding: base64\n\n", "QQ== !\n"),
    "padding": ("Content-Transfer-Encoding: base64\n\n", "QQ="),
    "headers": ("", "Subject: =?utf-8?b?QQ==?=\n"),
    "encoded words": ("Subject:", " =?x?q?=E5?= ="),
    "parameters": ("Content-Type: multipart/mixed; name", '; a*0*="\\'),
    "parts": (MULTIPART, "--b\nContent-Type: text/html\n\n<p>x\n"),
    "near boundaries": (MULTIPART, "--bb"),
    "forwards": ("", "Content-Type: message/rfc822\n\n"),
    "deep HTML": (HTML, "<div>x"),
    "unclosed formatting": (HTML, "<p><b id={}>x"),
    "attributes": (HTML + "<p", " a{}=b"),
    "styles": (HTML + "<style>", ".a{}{{color:red}}@{{"),
    "one style": (HTML + "<p style='", "color:rgb(;/*"),
}


def lost(folders: list[str]) -> None:
    row("Folder", "Messages", "With lost words")
    for folder in folders:
        paths = [path for path in Path(folder).rglob("*") if path.is_file()]
        losing = [path for path in paths if _loses_words(path.read_bytes())]
        row(Path(folder).name, len(paths), len(losing))
        print(*losing[:20], sep="\n", file=sys.stderr)


def _loses_words(raw: bytes) -> bool:
    message = Message(raw)
    assert message.tokens is not None
    texts = [part.text(Budget()) for part in message.parts if part.is_text]
    ours = "".join(texts)
    for part in email.message_from_bytes(raw).walk():
        if part.get_content_maintype() == "text":
            try:
                theirs = part.get_payload(decode=True).decode(part.get_content_charset("ascii"))
            except (LookupError, UnicodeError):
                continue
            if any(word not in ours for word in set(WORD.findall(theirs))):
                return True
    return False


async def growth() -> None:
    with site(None, "") as config:
        chain = Chain(load_config(config))
    chain.warm_up()
    row("Mail", "0.1 MB, ms", "1 MB, ms", "10 MB, ms")
    for name, (opening, unit) in KINDS.items():
        times = []
        for size in (10**5, 10**6, 10**7):
            count = size // len(unit.encode())
            body = "".join(map(unit.format, range(count))) if "{}" in unit else unit * count
            raw, start = (opening + body).encode(), time.process_time()
            verdict = await chain.judge(Envelope(), raw)
            times.append(f"{1000 * (time.process_time() - start):.0f}")
            assert not any(finding.failed for finding in verdict.findings)
            if float(times[-1]) > 2000:
                break
        row(name, *times)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["lost", *folders] if folders:
            lost(folders)
        case ["growth"]:
            asyncio.run(growth())
        case _:
            sys.exit(__doc__)
