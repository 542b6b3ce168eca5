"""The little CSS that decides whether text can be seen."""

import re
from functools import lru_cache
from typing import NamedTuple

from webcolors import name_to_rgb

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)
BLACK: Colour = (0, 0, 0)
TRANSPARENT: Colour = (-1000, -1000, -1000)
PICTURE: Colour = (1000, 1000, 1000)  # A background against which any colour may show.

_SMALLEST_READABLE_PX = 3.5
_PIXELS_PER_UNIT = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}
_INHERITED_UNITS = ("em", "%")
_LENGTH = re.compile(r"(-?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(r"#?([0-9a-f]{3,8})\b|rgba?\(([^()]*+)\)|([a-z]++)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_BRACE = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"[a-z][a-z0-9]*+(?=$)|(?:[a-z0-9]*+)([.#][\w-]++)")
_PROPERTIES = frozenset({
    "background", "background-color", "background-image", "color", "display", "font", "font-size",
    "height", "left", "margin-left", "margin-top", "max-height", "max-width", "opacity",
    "overflow", "text-indent", "top", "visibility", "width",
})  # fmt: skip


class Style(NamedTuple):
    """None means inherited."""

    removed: bool | None = None  # With all its descendants.
    invisible: bool | None = None
    tiny: bool | None = None
    colour: Colour | None = None
    background: Colour | None = None


def parse_style(declarations: str) -> Style:
    values = {}
    for declaration in _COMMENT.sub("", declarations.lower()).split(";"):
        name, _, value = declaration.partition(":")
        if (name := name.strip()) in _PROPERTIES:
            values[name] = value.partition("!")[0].strip()
    visibility = values.get("visibility")
    fill = values.get("background-color") or values.get("background", "")
    pictures = values.get("background", "") + values.get("background-image", "")
    background = PICTURE if "url(" in pictures or "gradient(" in pictures else parse_colour(fill)
    return Style(
        removed=_is_removed(values),
        invisible=visibility in ("hidden", "collapse") if visibility else None,
        tiny=_is_tiny(values.get("font-size") or _size_in_shorthand(values.get("font", ""))),
        colour=parse_colour(values.get("color", "")),
        background=None if background == TRANSPARENT else background,
    )


def _size_in_shorthand(font: str) -> str:
    sizes = (word.partition("/")[0] for word in font.split())
    return next((size for size in sizes if size == "0" or size.endswith(("px", "pt"))), "")


def _is_removed(values: dict[str, str]) -> bool:
    def any_below(limit: float, *names: str) -> bool:
        return any(_pixels(values[name]) < limit for name in names if name in values)

    return (
        values.get("display") == "none"
        or ("opacity" in values and any_below(0.05, "opacity"))
        or (
            values.get("overflow") == "hidden"
            and any_below(2, "height", "max-height", "width", "max-width")
        )
        or any_below(-900, "left", "top", "margin-left", "margin-top", "text-indent")
    )


def _pixels(length: str) -> float:
    match = _LENGTH.match(length)
    return float(match[1]) * _PIXELS_PER_UNIT.get(match[2], 1) if match else float("inf")


def _is_tiny(size: str) -> bool | None:
    if size in ("", "inherit"):
        return None
    if _pixels(size) < _SMALLEST_READABLE_PX:
        return True
    return None if size.endswith(_INHERITED_UNITS) and not size.endswith("rem") else False


def parse_colour(value: str) -> Colour | None:
    return _parse_colour(value[:60].lower()) if value else None


@lru_cache(maxsize=4096)
def _parse_colour(value: str) -> Colour | None:
    for digits, channels, name in _COLOUR.findall(value):
        if digits:
            digits = "".join(d * 2 for d in digits) if len(digits) < 5 else digits.ljust(6, "0")
            red, green, blue = bytes.fromhex(digits[:6])
            return TRANSPARENT if digits[6:7] == "0" else (red, green, blue)
        if len(numbers := _LENGTH.findall(channels)) >= 3:
            red, green, blue = (int(float(n) * (2.55 if unit else 1)) for n, unit in numbers[:3])
            is_clear = len(numbers) > 3 and float(numbers[3][0]) < 0.05
            return TRANSPARENT if is_clear else (red, green, blue)
        if name == "transparent":
            return TRANSPARENT
        try:
            red, green, blue = name_to_rgb(name)
        except ValueError:
            continue
        return red, green, blue
    return None


def blends_in(colour: Colour, background: Colour) -> bool:
    (red, green, blue), (back_red, back_green, back_blue) = colour, background
    distance = abs(red - back_red) + abs(green - back_green) + abs(blue - back_blue)
    return distance < 30 or colour == TRANSPARENT


def read_stylesheet(sheet: str, rules: dict[str, str]) -> None:
    """Add the declarations for "tag", ".class" and "#id". Rules for some screens are left out."""
    depth, selectors, text = 0, "", ""
    for piece in _BRACE.split(_COMMENT.sub("", sheet).replace("<!--", "")):
        if piece == "{":
            depth += 1
            selectors = text.rpartition(";")[2] if depth == 1 else ""
        elif piece == "}":
            depth = max(depth - 1, 0)
            for selector in selectors.lower().split(",") if len(text) < 2000 else ():
                if match := _SIMPLE_SELECTOR.fullmatch(selector.strip()):
                    key = match[1] or match[0]
                    rules[key] = f"{rules.get(key, '')[-2000:]}{text};"
            selectors = ""
        else:
            text = piece
