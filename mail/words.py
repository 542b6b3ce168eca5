"""Cut normalised text into words: Chinese by jieba's dictionary, the rest at spaces and marks."""

import re
from functools import cache
from typing import Any

from postlion.mail.characters import HAN

WORD = re.compile(rf"([{HAN}]+)|[^\W_{HAN}]+(?:'[a-z]+)?")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+(?:'[a-z]+)?")


@cache
def jieba() -> Any:
    """The dictionary takes a tenth of a second to load, which English mail never pays."""
    import rjieba

    return rjieba


def tokenise(text: str) -> list[str]:
    """A long Chinese word also gives the words inside it: 开发票 gives 发票."""
    if text.isascii():
        return _ASCII_WORD.findall(text)  # One call, where the loop would be most of sda's cost.
    tokens: list[str] = []
    for match in WORD.finditer(text):
        if match[1]:
            tokens += jieba().cut_for_search(match[1])
        else:
            tokens.append(match[0])
    return tokens
