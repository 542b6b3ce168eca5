"""The little CSS that decides whether text can be seen."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

from webcolors import name_to_rgb

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)
TRANSPARENT: Colour = (-1000, -1000, -1000)
PICTURE: Colour = (1000, 1000, 1000)  # A background against which any colour may show.

_SMALLEST_READABLE_PX = 3.5
_PIXELS_PER_UNIT = {"pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "in": 96, "cm": 38, "mm": 3.8}
_INHERITED_UNITS = ("em", "%", "inherit")
_LENGTH = re.compile(r"(-?(?:\d{1,9}\.?\d{0,9}|\.\d{1,9}))([a-z%]*)")
_COLOUR = re.compile(r"#?([0-9a-f]{3,8})\b|rgba?\(([^()]*+)\)|([a-z]++)")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_AT_RULE = re.compile(r"@([^{};@]{0,300}+)(?:;|\{((?:[^{}]++|\{[^{}]*+\})*+)\}?)")
_OTHER_SCREENS = re.compile(r"print|dark|max-(?:device-)?width\s*+:\s*+[1-8]?\d?\d(?!\d)")
_SIMPLE_SELECTOR = re.compile(r"\s*+(?:[a-z0-9]*+([.#][\w-]++)|([a-z][a-z0-9]*+))\s*+")
_DECLARATION = re.compile(
    r";\s*+(color|font(?:-size)?|background(?:-color|-image)?|display|visibility|opacity|overflow"
    r"|(?:max-)?(?:height|width)|(?:(?:margin-)?(?:left|top)|text-indent)(?=\s*+:\s*+-))"
    r"\s*+:\s*+([^;!]*+)(!?)"
)
_SIZES = ("height", "max-height", "width", "max-width")
_OFFSETS = frozenset({"left", "top", "margin-left", "margin-top", "text-indent"})
_LINK_COLOUR = "color:#00e"
_LONGEST_RULE = 2000
_STYLING_ATTRIBUTES = frozenset({"background", "bgcolor", "color", "hidden", "href", "text"})


class Style(NamedTuple):
    """None means inherited."""

    removed: bool  # With all its descendants.
    invisible: bool | None = None
    tiny: bool | None = None
    colour: Colour | None = None
    background: Colour | None = None


def _blends_in(colour: Colour, background: Colour | None) -> bool:
    (red, green, blue), (back_red, back_green, back_blue) = colour, background or WHITE
    distance = abs(red - back_red) + abs(green - back_green) + abs(blue - back_blue)
    return distance < 30 or colour == TRANSPARENT


class Look:
    """What an element passes on to its descendants. Equal looks are one object."""

    __slots__ = ("hides", "removed", "style")

    def __init__(self, style: Style) -> None:
        self.style = style
        self.removed = style.removed
        blends = style.colour is not None and _blends_in(style.colour, style.background)
        self.hides = bool(style.removed or style.invisible or style.tiny or blends)


_look = lru_cache(maxsize=4096)(Look)
PLAIN = _look(Style(False))
NOT_TEXT = Look(Style(True))  # That of scripts and styles, which hide nothing by not showing.


def declarations_of(tag: str, attributes: dict[str, str | None], rules: dict[str, str]) -> str:
    """All that styles an element, as CSS, weakest first."""
    found = (
        "" if _STYLING_ATTRIBUTES.isdisjoint(attributes) else _attributes_as_css(tag, attributes)
    )
    if rules:
        found += rules.get(tag, "")
        if classes := attributes.get("class"):
            for name in classes.lower().split(None, 10):
                found += rules.get(f".{name}", "")
        if name_of_one := attributes.get("id"):
            found += rules.get(f"#{name_of_one.lower()}", "")
    return found + (attributes.get("style") or "")


def _attributes_as_css(tag: str, attributes: dict[str, str | None]) -> str:
    found = f"{_LINK_COLOUR};" if tag == "a" else ""
    if "bgcolor" in attributes:
        found += f"background-color:{attributes['bgcolor']};"
    if "background" in attributes:
        found += "background-image:url();"
    if "hidden" in attributes:
        found += "display:none;"
    if "color" in attributes and tag.endswith("font"):
        found += f"color:{attributes['color']};"
    elif tag == "body" and "text" in attributes:
        found += f"color:{attributes['text']};"
    return found


def look_within(outer: Look, declarations: str) -> Look:
    # Senders reuse their templates, but what is remembered must stay small.
    return (_remembered_look if len(declarations) < 800 else _look_within)(outer, declarations)


def _look_within(outer: Look, declarations: str) -> Look:
    if outer.removed:
        return outer
    removed, invisible, tiny, colour, background = _parse_style(declarations)
    inherited = outer.style
    return _look(
        Style(
            removed,
            inherited.invisible if invisible is None else invisible,
            inherited.tiny if tiny is None else tiny,
            colour or inherited.colour,
            background or inherited.background,
        )
    )


_remembered_look = lru_cache(maxsize=8192)(_look_within)


def _parse_style(
    declarations: str,
) -> tuple[bool, bool | None, bool | None, Colour | None, Colour | None]:
    if "/*" in declarations:
        declarations = _COMMENT.sub("", declarations)
    declarations = f";{declarations.lower()}"
    found = _DECLARATION.findall(declarations)
    if "!" in declarations:
        found.sort(key=itemgetter(2))  # What is !important comes last, and so wins.
    values = {name: value for name, value, _ in found}
    value = values.get
    visibility, size, colour = value("visibility"), value("font-size"), value("color")
    if not size and "font" in values:
        size = _size_in_shorthand(values["font"])
    return (
        _is_removed(values),
        visibility.startswith(("hidden", "collapse")) if visibility else None,
        _is_tiny(size[:30]) if size else None,
        _colour(colour[:60]) if colour else None,
        _background(values) if "background" in declarations else None,
    )


def _background(values: dict[str, str]) -> Colour | None:
    pictures = values.get("background", "") + values.get("background-image", "")
    if "url(" in pictures or "gradient(" in pictures:
        return PICTURE
    fill = _colour((values.get("background-color") or values.get("background", ""))[:60])
    return None if fill == TRANSPARENT else fill


def _size_in_shorthand(font: str) -> str:
    sizes = (word.partition("/")[0] for word in font.split())
    return next((size for size in sizes if size == "0" or size.endswith(("px", "pt"))), "")


def _is_removed(values: dict[str, str]) -> bool:
    if "display" in values and values["display"].startswith("none"):
        return True
    if "opacity" in values and _pixels(values["opacity"]) < 0.05:
        return True
    if "overflow" in values and values["overflow"].startswith("hidden"):
        return any(_pixels(values[name]) < 2 for name in _SIZES if name in values)
    if _OFFSETS.isdisjoint(values):
        return False
    return any(_pixels(values[name]) < -900 for name in _OFFSETS if name in values)


def _pixels(length: str) -> float:
    match = _LENGTH.match(length)
    return float(match[1]) * _PIXELS_PER_UNIT.get(match[2], 1) if match else float("inf")


@lru_cache(maxsize=1024)
def _is_tiny(size: str) -> bool | None:
    if _pixels(size) < _SMALLEST_READABLE_PX:
        return True
    size = size.rstrip()
    return None if size.endswith(_INHERITED_UNITS) and not size.endswith("rem") else False


@lru_cache(maxsize=4096)
def _colour(value: str) -> Colour | None:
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


def read_stylesheet(sheet: str, rules: dict[str, str]) -> None:
    """Add the declarations for "tag", ".class" and "#id", as a wide, light screen applies them."""
    sheet = _COMMENT.sub("", sheet).replace("<!--", "").lower()
    for rule in _AT_RULE.sub(_rules_for_a_desktop, sheet).split("}"):
        selectors, _, body = rule.partition("{")
        if len(body) < _LONGEST_RULE and _DECLARATION.search(f";{body}"):
            for selector in selectors.split(","):
                *context, last = selector.replace(">", " ").split() or [""]
                if match := _SIMPLE_SELECTOR.fullmatch(last):
                    key, added = match[1] or match[2], _what_may_show(body) if context else body
                    rules[key] = f"{rules.get(key, '')[-_LONGEST_RULE:]}{added};"


def _rules_for_a_desktop(at_rule: re.Match[str]) -> str:
    condition, rules = at_rule.groups("")
    return rules if condition.startswith("media") and not _OTHER_SCREENS.search(condition) else ""


@lru_cache(maxsize=256)
def _what_may_show(body: str) -> str:
    """A rule that depends on an element's ancestors is not matched. It may show, but never hide."""
    removed, invisible, tiny, colour, background = _parse_style(body)
    showing = {
        "display:block": "display" in body and not removed,
        "opacity:1": "opacity" in body and not removed,
        "visibility:visible": invisible is False,
        "font-size:16px": tiny is False,
        _LINK_COLOUR: colour is not None,
        "background-image:url()": background is not None,
    }
    end = "!;" if "!" in body else ";"
    return "".join(declaration + end for declaration, applies in showing.items() if applies)
