"""Close the gaps that are put inside words to break them up: 普*税, 【农 -行】, v.i.a.g.r.a."""

import re
from itertools import accumulate

from postlion.mail.characters import HAN
from postlion.mail.words import jieba

_SENTENCE_MARKS = ",。、;:!?"
_BRACKETS = frozenset("【】《》〈〉「」『』()[]“”‘’\"'")
_ORDINARY = _BRACKETS | frozenset(" \t-—/.·&+")  # These also stand between words in honest text.
_FILLER = rf"(?:[^\w\r\n{_SENTENCE_MARKS}]|_)"
_GAP = re.compile(rf"({_FILLER}++)")
_GAPPED_RUN = re.compile(rf"[{HAN}](?<![{HAN}]{{2}})[{HAN}]*+(?:{_FILLER}{{1,6}}+[{HAN}]++)++")
_PUNCTUATED_RUN = re.compile(
    rf"[{_SENTENCE_MARKS}](?<=[{HAN}].)(?:[{HAN}][{_SENTENCE_MARKS}](?=[{HAN}])){{2,}}+"
)
_MARKS_AS_SPACES = str.maketrans(dict.fromkeys(_SENTENCE_MARKS, " "))

# Symbols that no word holds, and marks that honest text puts between letters too.
_ODD = "*~^|#\u00a1-\u00ac\u00b0-\u00b3\u00b5-\u00bf\u00d7\u2020-\u2025\u203b\u2190-\u2bff"
_JOINING = "-_.+/"
_GAP_IN_WORD = re.compile(rf"[{_ODD}](?<=[a-z].)[{_ODD}]{{0,2}}+(?=[a-z])")
_SPELLED_OUT = re.compile(
    rf"([{_JOINING}{_ODD}])(?<=[a-z].)(?<![a-z]{{2}}.)[a-z](?:\1[a-z](?![a-z])){{2,}}+"
)
_JOIN_OR_ADDRESS = re.compile(rf"((?:://|www\.|@)\S*+)|[{_JOINING}](?<=[a-z].)(?=[a-z])")
# A text's shape rules gaps out ten times quicker than the patterns can.
_SHAPES = bytes.maketrans(b"bcdefghijklmnopqrstuvwxyz-_+/~^|#", b"a" * 25 + b"....****")
_FEWEST_JOINS, _BYTES_PER_JOIN = 8, 10  # Denser than prose gets from hyphens and domains.


def close_latin_gaps(text: str, disguised: list[str]) -> str:
    def close(match: re.Match[str]) -> str:
        letters = "".join(filter(str.isalpha, match[0]))
        if len(letters) > 3:  # Shorter ones are abbreviations, code or arithmetic.
            disguised.append(text[match.start() - 1] + letters)
        return letters

    shape = text.encode().translate(_SHAPES)
    has_odd_gap = (b"*" in shape or not text.isascii()) and _GAP_IN_WORD.search(text)
    if has_odd_gap or b".a.a." in shape:
        text = _SPELLED_OUT.sub(close, text)
    odd = 0
    if has_odd_gap:
        text, odd = _GAP_IN_WORD.subn("", text)
    joins = odd + shape.count(b"a.a")
    if joins >= _FEWEST_JOINS and joins * _BYTES_PER_JOIN > len(shape):
        text = _JOIN_OR_ADDRESS.sub(r"\1", text)
    return text


def close_chinese_gaps(text: str, disguised: list[str]) -> str:
    text = _PUNCTUATED_RUN.sub(lambda match: match[0].translate(_MARKS_AS_SPACES), text)
    return _GAPPED_RUN.sub(lambda match: _close_run(match[0], disguised), text)


def _close_run(run: str, disguised: list[str]) -> str:
    """Read the run without its gaps, and drop those that then lie inside a word."""
    pieces = _GAP.split(run)
    fragments, gaps = pieces[::2], pieces[1::2]
    words = iter(jieba().cut("".join(fragments)))
    word, word_end = "", 0
    for index, (gap, at) in enumerate(zip(gaps, accumulate(map(len, fragments)), strict=False)):
        while word_end < at:
            word = next(words)
            word_end += len(word)
        after = word_end - at
        is_odd = not _ORDINARY.issuperset(gap)
        is_spelled_out = len(gaps) > 1 and len(fragments[index]) == len(fragments[index + 1]) == 1
        leaves_one_character = after == 1 or after == len(word) - 1
        if after and (
            is_odd or is_spelled_out or (leaves_one_character and jieba().has_word(word))
        ):
            pieces[2 * index + 1] = ""
            if is_odd or (is_spelled_out and len(gaps) > 4):  # Short headings are often spaced.
                disguised.append(word)
        elif not _BRACKETS.issuperset(gap):
            pieces[2 * index + 1] = " "
    return "".join(pieces)
