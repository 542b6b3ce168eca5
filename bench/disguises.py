"""The tricks of the evasion benchmark. Each rewrites a message's subject and displayed text."""

import base64
import html
import random
import re
from collections import defaultdict
from functools import cache

import opencc
import yitizi
from pypinyin import lazy_pinyin

from postlion.mail.message import Message

RATE = 0.3  # Of the places where a trick could be played.
PADDING_BYTES = 20_000
HAN = "[\u4e00-\u9fff]"
INSIDE_A_WORD = re.compile(f"(?<={HAN})(?={HAN})|(?<=[A-Za-z])(?=[A-Za-z])")
URL = re.compile(r"((?:https?://|www\.)\S+)")
LOOK_ALIKES = dict(zip("aceiopsxyABCEHKMOPTX", "асеіорѕхуАВСЕНКМОРТХ", strict=True))
REPLACED_HEADERS = re.compile(rb"^(?:subject|content-[\w-]+):.*\n(?:[ \t].*\n)*", re.I | re.M)


def rebuilt(raw: bytes, subject: str, body: str, is_html: bool) -> bytes:
    head = REPLACED_HEADERS.sub(b"", raw.replace(b"\r\n", b"\n").partition(b"\n\n")[0] + b"\n")
    head += b"Subject: =?utf-8?b?%b?=\n" % base64.b64encode(subject.encode())
    head += b"Content-Type: text/%b; charset=utf-8\n" % (b"html" if is_html else b"plain")
    return head + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(body.encode())


@cache
def homophones() -> dict[str, list[str]]:
    """Among the 3,755 commonest characters."""
    codes = (bytes([row, cell]) for row in range(0xB0, 0xD8) for cell in range(0xA1, 0xFF))
    by_sound = defaultdict(list)
    for character in "".join(code.decode("gb2312", "ignore")[:1] for code in codes):
        by_sound[lazy_pinyin(character)[0]].append(character)
    return {c: [other for other in same if other != c] for same in by_sound.values() for c in same}


class Disguiser:
    def __init__(self, good_texts: list[str]) -> None:
        self.chance = random.Random(0)
        self.good_texts = good_texts
        self.to_traditional = opencc.OpenCC("s2tw").convert
        self.tricks = {
            "only re-encoded": self.in_words(lambda text: text),
            "inserted symbols": self.in_words(lambda text: self.insert(text, "*~^|_#·★")),
            "traditional characters": self.in_words(self.to_traditional),
            "variant characters": self.in_words(lambda text: self.swap(text, yitizi.get)),
            "homophones": self.in_words(lambda text: self.swap(text, homophones().get)),
            "zero-width characters": self.in_words(
                lambda text: self.insert(text, "\u200b\u200c\u2060")
            ),
            "look-alike letters": self.in_words(lambda text: self.swap(text, LOOK_ALIKES.get)),
            "tags inside words": self.with_tags,
            "hidden good text": self.with_hidden_text,
            "20 KB of good text before": lambda raw: self.padded(raw, "{padding}\n\n{text}"),
            "20 KB of good text after": lambda raw: self.padded(raw, "{text}\n\n{padding}"),
        }

    def insert(self, text: str, fillers) -> str:
        return INSIDE_A_WORD.sub(
            lambda _: self.chance.choice(fillers) * (self.chance.random() < RATE), text
        )

    def swap(self, text: str, others) -> str:
        return "".join(
            self.chance.choice(choices)
            if self.chance.random() < RATE and (choices := others(c))
            else c
            for c in text
        )

    def padding(self) -> str:
        texts, size = [], 0
        while size < PADDING_BYTES:
            texts.append(self.chance.choice(self.good_texts))
            size += len(texts[-1].encode()) + 1
        return "\n".join(texts).encode()[:PADDING_BYTES].decode(errors="ignore")

    @staticmethod
    def outside_links(text: str, change) -> str:
        return "".join(
            piece if at % 2 else change(piece) for at, piece in enumerate(URL.split(text))
        )

    def in_words(self, change):
        def trick(raw: bytes) -> bytes:
            message = Message(raw)
            return rebuilt(
                raw, change(message.subject), self.outside_links(message.text, change), False
            )

        return trick

    def with_tags(self, raw: bytes) -> bytes:
        message = Message(raw)
        marked = html.escape(self.outside_links(message.text, lambda text: self.insert(text, "\0")))
        tags = ("<b></b>", "<!-- -->", "<span></span>", "<x>")
        body = re.sub("\0", lambda _: self.chance.choice(tags), marked).replace("\n", "<br>")
        return rebuilt(raw, message.subject, body, True)

    def with_hidden_text(self, raw: bytes) -> bytes:
        message = Message(raw)
        style = self.chance.choice(("display:none", "font-size:0", "color:#fff", "opacity:0"))
        body = html.escape(message.text).replace("\n", "<br>")
        return rebuilt(
            raw,
            message.subject,
            f'{body}<div style="{style}">{html.escape(self.padding())}</div>',
            True,
        )

    def padded(self, raw: bytes, layout: str) -> bytes:
        message = Message(raw)
        return rebuilt(
            raw, message.subject, layout.format(text=message.text, padding=self.padding()), False
        )
