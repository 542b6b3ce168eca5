"""The plain form of one character, from Unicode's data, OpenCC and a table of Han variants.

The tables load on first use, since most mail needs none of them.
"""

import json
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from importlib.resources import files

HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U000323af"
KANA = "\u3041-\u3096\u30a1-\u30fa"
# Format characters, variation selectors and fillers: nothing that a reader sees.
INVISIBLE = (
    "\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)

_DECORATED_LETTER = re.compile(r"LATIN (?:CAPITAL LETTER|SMALL LETTER|LETTER SMALL CAPITAL) (\w)$")
_INVISIBLE_RUN = re.compile(f"[{INVISIBLE}][{INVISIBLE}]*")
_IS_HAN = re.compile(f"[{HAN}]").match


def without_invisible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE_RUN.sub("", text)


class Table(dict[int, str]):
    """For str.translate: computes each character's replacement when it is first met."""

    def __init__(self, replace: Callable[[str], str]) -> None:
        self._replace = replace

    def __missing__(self, code: int) -> str:
        replacement = self._replace(chr(code))
        if len(self) < 50_000:
            self[code] = replacement
        return replacement


def undecorated(character: str) -> str:
    """What NFKC leaves undone: negative circled letters and digits, small capitals, strikes."""
    if "\u0300" <= character <= "\u036f":
        return ""
    category = unicodedata.category(character)
    if category in ("No", "Nd") and (digit := unicodedata.digit(character, -1)) >= 0:
        return str(digit)
    if category in ("So", "Ll") and (
        name := _DECORATED_LETTER.search(unicodedata.name(character, ""))
    ):
        return name[1].lower()
    return character


def simplified(character: str) -> str:
    """The everyday simplified form of a traditional or variant Han character."""
    if not _IS_HAN(character):
        return character
    character = _to_simplified(character)
    if _commonness(character):
        return character
    import yitizi

    variants = [_to_simplified(variant) for variant in yitizi.get(character)]
    best = max(variants, key=_commonness, default=character)
    return best if _commonness(best) else character


def _to_simplified(character: str) -> str:
    # Twice, because a few of OpenCC's results are traditional forms of something else.
    return _opencc()(_opencc()(character))


def _commonness(character: str) -> int:
    """GB 2312 lists the everyday characters: the commonest first, then the rest."""
    code = character.encode("gb2312", "ignore")
    return 0 if not code else 2 if code < b"\xd8" else 1


@cache
def _opencc() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
    return convert


def latin_twin(character: str) -> str:
    """The Latin letter that this one passes for (Unicode TS 39), or else itself."""
    if character.isascii():
        return character
    twins = _latin_twins()
    twin = twins.get(character) or twins.get(character.lower(), character)
    return "i" if twin == "l" and character.isupper() else twin


@cache
def _latin_twins() -> dict[str, str]:
    table = json.loads(files("confusable_homoglyphs").joinpath("confusables.json").read_bytes())
    return {
        character: plain
        for character, twins in table.items()
        if len(character) == 1 and character.isalpha() and character < "\u2e80"
        for twin in twins
        if len(plain := undecorated(twin["c"][0])) == len(twin["c"]) == 1
        and plain.isascii()
        and plain.isalpha()
    }
