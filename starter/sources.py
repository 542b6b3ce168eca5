"""The starter's training mail: the corpora's `train` parts, cleared of what gives labels away."""

import random
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

from written import as_message, written_mail

from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_mail
from postlion.mail.message import Message

SPACED_MARK = re.compile(r" (?=[,.;:!?)%])|(?<=[($]) ")
SPACED_JOINER = re.compile(r"(?<=\w) ?(['/@-]) (?=\w)")
MASKED_DIGITS = re.compile(r"(?<![a-wyzA-Z])x+(?![a-wyzA-Z])")
LIST_TAG = re.compile(r"^(?:\s*\[[\w .-]+\])+\s*", re.A)
LIST_FOOTER = re.compile(r"\n_{20,}\n.*mailing list.*\n(?:.*\n?){0,4}\Z", re.I)
BARE_SUBJECTS = (
    "",
    "Re:",
    "Fwd:",
    "photo",
    "IMG_2041",
    "Scan 0012",
    "test",
    "hi",
    "照片",
    "测试",
    "扫描件",
)
BARE_FILES = ("", "a.jpg", "a.png", "a.pdf", "a.docx", "a.xlsx")
FEWEST_CHARACTERS_OF_SPAM = 20
SMS_SAMPLE = 3000


class Item(NamedTuple):
    source: str
    is_spam: bool
    original: Message  # What a site would hold, by which its training recognises an overlap.
    message: Message


def retold(message: Message, subject: str, text: str) -> Message:
    """The same links and attachments, with other words."""
    message = Message(message.raw)
    message.subject, message.content.text = subject, text
    return message


def corpus(corpora: Path, name: str) -> Iterator[tuple[bool, Message]]:
    for stored in list_mail(corpora / name / "train"):
        is_spam, message = stored.role is Role.SPAM, Message(stored.read())
        if not is_spam or len(message.normalised.text) >= FEWEST_CHARACTERS_OF_SPAM:
            yield is_spam, message


def digits(chance: random.Random, count: int) -> str:
    first = {11: "13", 10: "400"}.get(count, "")
    return first + "".join(chance.choices("0123456789", k=count - len(first)))


def items(corpora: Path) -> Iterator[Item]:
    chance = random.Random(0)
    for name in ("spamassassin", "modern", "list-ham"):
        for is_spam, message in corpus(corpora, name):
            yield Item(name, is_spam, message, message)

    # Two corpora are not written as mail is. Most of each is put back into its natural form.
    for is_spam, message in corpus(corpora, "enron"):
        texts = [message.subject, message.text]
        if chance.random() < 0.7:
            texts = [SPACED_JOINER.sub(r"\1", SPACED_MARK.sub("", text)) for text in texts]
        yield Item("enron", is_spam, message, retold(message, *texts))
    for is_spam, message in corpus(corpora, "zh-sms"):
        subject, text = message.subject, message.text
        if chance.random() < 0.7:
            subject, text = "", MASKED_DIGITS.sub(lambda x: digits(chance, len(x[0])), text)
        yield Item("zh-sms", is_spam, message, retold(message, subject, text))

    # Its spam came through other lists than its ham did.
    for is_spam, message in corpus(corpora, "zh-mail"):
        plain = retold(
            message, LIST_TAG.sub("", message.subject), LIST_FOOTER.sub("", message.text)
        )
        plain.sites = {url: site for url, site in message.sites.items() if "listinfo" not in url}
        yield Item("zh-mail", is_spam, message, plain)

    for language in ("zh", "en"):
        for raw in written_mail(f"ham/{language}-*.txt"):
            yield Item(f"written-{language}", False, Message(raw), Message(raw))
        for raw in written_mail(f"spam/{language}-*.txt"):
            yield Item(f"written-{language}", True, Message(raw), Message(raw))

    # People send files with hardly a word, while the corpora's wordless mail is all spam.
    for subject, name in product(BARE_SUBJECTS, BARE_FILES):
        part = f"--b\nContent-Type: application/octet-stream; name={name}\n\nx\n--b--"
        head = f"Subject: {subject}\nContent-Type: multipart/mixed; boundary=b\n\n"
        message = Message((head + part if name else head).encode())
        yield Item("bare", False, message, message)

    personal = (corpora / "texts/zh-personal.txt").read_text("utf-8").splitlines()
    for line in chance.sample(personal, SMS_SAMPLE):
        message = Message(as_message("", line.strip('"')))
        yield Item("zh-personal", False, message, message)
