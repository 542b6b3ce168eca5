"""Reduce HTML to what a mail client displays: its text, what it hides, and its links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

from selectolax.lexbor import LexborHTMLParser, LexborNode

from postlion.mail import css
from postlion.mail.characters import without_invisible
from postlion.mail.limits import Budget, Limit

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd",
    "details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2",
    "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre",
    "section", "summary", "table", "td", "textarea", "th", "tr", "ul",
})  # fmt: skip
_NEVER_SHOWN = frozenset({"-comment", "head", "iframe", "script", "style", "template", "title"})
_EMPTY = ("br", "hr", "img")
_BREAK = "\0"  # The parser lets none through, and unlike a newline it is not white space.

# HTML5 parsing takes time in the square of the nesting depth, and reopens every unclosed
# formatting tag in each new block. So long documents are parsed in pieces, with those renamed.
_TAGS_IN_A_PIECE = 5_000
_TAGS_SAFE_TO_REOPEN = 900
_FORMATTING = re.compile(
    r"<(/?)(?=(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])", re.I | re.A
)
_TAG_START = re.compile("<")

_STYLING_ATTRIBUTES = frozenset({"background", "bgcolor", "color", "hidden", "href", "id", "text"})


@dataclass(slots=True)
class Page:
    text: str = ""
    hidden: str = ""  # Hidden text that follows some displayed text.
    preheader: str = ""  # Hidden text at the very top, which inboxes show beside the subject.
    links: list[tuple[str, str]] = field(default_factory=list)  # Target and displayed text.
    pictures: int = 0
    markup: set[str] = field(default_factory=set)  # The names of the tags and attributes used.


def render(html: str, budget: Budget) -> Page:
    reader = _Reader()
    for piece in _pieces(html, budget):
        if not budget.take(Limit.HTML_ELEMENTS, reader.read(piece)):
            break
    return reader.finish()


def _pieces(html: str, budget: Budget) -> Iterator[str]:
    tags = html.count("<")
    allowed = budget.take(Limit.HTML_TAGS, tags) if budget.take(Limit.HTML_ELEMENTS) else 0
    if tags > _TAGS_SAFE_TO_REOPEN:
        html = _FORMATTING.sub(r"<\1x-", html)
    if allowed == tags <= _TAGS_IN_A_PIECE:
        yield html
        return
    starts = [match.start() for match in islice(_TAG_START.finditer(html), allowed + 1)]
    end = starts[allowed] if allowed < tags else len(html)
    cuts = [0, *starts[_TAGS_IN_A_PIECE:allowed:_TAGS_IN_A_PIECE], end]
    for start, stop in pairwise(cuts):
        yield html[start:stop]


class _Look:
    """What an element passes on to its descendants."""

    __slots__ = ("background", "colour", "hides", "inner", "invisible", "removed", "tiny")

    def __init__(self, style: css.Style, outer: "_Look | None" = None) -> None:
        removed, invisible, tiny, colour, background = style
        if outer:
            removed = removed or outer.removed
            invisible = outer.invisible if invisible is None else invisible
            tiny = outer.tiny if tiny is None else tiny
            colour, background = colour or outer.colour, background or outer.background
        self.removed: bool = removed
        self.invisible: bool | None = invisible
        self.tiny: bool | None = tiny
        self.colour: css.Colour | None = colour
        self.background: css.Colour | None = background
        self.hides = removed or invisible or tiny or (colour and css.blends_in(colour, background))
        self.inner: dict[str, _Look] = {}  # By the declarations of an element within.

    def within(self, declarations: str) -> "_Look":
        style = css.parse_style(declarations)
        self.inner[declarations] = look = _Look(style, self)
        return look


class _Reader:
    def __init__(self) -> None:
        self.page = Page()
        self.shown: list[str] = []
        self.hidden: list[str] = []
        self.rules: dict[str, str] = {}
        self.text_has_begun = False

    def read(self, html: str) -> int:
        """Returns the number of elements read."""
        tree = LexborHTMLParser(html)
        for sheet in tree.tags("style"):
            css.read_stylesheet(sheet.text(), self.rules)
        return self._walk(tree.root)

    def _walk(self, node: LexborNode | None) -> int:
        # No recursion: the sender chooses the depth. An entry is what to resume after an element.
        stack: list[tuple[LexborNode | None, _Look, bool, str | None, int]] = []
        look = _Look(css.parse_style(""))
        shown, rules, markup, elements = self.shown, self.rules, self.page.markup, 0
        while node is not None or stack:
            if node is None:
                node, look, is_block, target, first = stack.pop()
                if is_block:
                    shown.append(_BREAK)
                elif target:
                    label = "".join(shown[first : first + 100]).replace(_BREAK, " ")
                    self.page.links.append((target.strip(), label.strip()))
                continue
            tag = node.tag or ""
            if tag == "-text":
                if self.text_has_begun and not look.hides:
                    shown.append(node.text_content or "")
                elif not node.is_empty_text_node:
                    self._add_unusual_text(node.text_content or "", look)
                elif not look.removed:
                    shown.append(" ")
                node = node.next
                continue
            markup.add(tag)
            if tag in _NEVER_SHOWN:
                node = node.next
                continue
            elements += 1
            child = node.first_child
            if child is None and tag in _EMPTY:
                if tag == "img":
                    self.page.pictures += 1
                elif not look.removed:
                    shown.append(_BREAK)
                node = node.next
                continue
            outer, target = look, None
            style = rules.get(tag, "")
            if attributes := node.attributes:
                markup.update(attributes)
                if not _STYLING_ATTRIBUTES.isdisjoint(attributes):
                    style = self._attributes_as_css(tag, attributes, style)
                    target = attributes.get("href") if tag in ("a", "area") else None
                if rules and (classes := attributes.get("class")):
                    for name in classes.lower().split()[:10]:
                        style += rules.get(f".{name}", "")
                style += attributes.get("style") or ""
            if style:
                look = look.inner.get(style) or look.within(style)
                if look.removed:
                    target = None
            if is_block := tag in _BLOCKS and not look.removed:
                shown.append(_BREAK)
            stack.append((node.next, outer, is_block, target, len(shown)))
            node = child
        return elements

    def _add_unusual_text(self, text: str, look: _Look) -> None:
        """Text that is hidden, or the first to be shown."""
        if look.hides:
            self.hidden.append(text)
        elif text.strip():
            self.text_has_begun = True
            self.page.preheader = _words_of(self.hidden)
            self.hidden.clear()
            self.shown.append(text)

    def _attributes_as_css(self, tag: str, attributes: dict[str, str | None], rule: str) -> str:
        style = "color:#00e;" if tag == "a" else ""
        if "bgcolor" in attributes:
            style += f"background-color:{attributes['bgcolor']};"
        if "background" in attributes:
            style += "background-image:url();"
        if "hidden" in attributes:
            style += "display:none;"
        if "color" in attributes and tag.endswith("font"):
            style += f"color:{attributes['color']};"
        elif tag == "body" and "text" in attributes:
            style += f"color:{attributes['text']};"
        if name := attributes.get("id"):
            rule += self.rules.get(f"#{name.lower()}", "")
        return style + rule

    def finish(self) -> Page:
        lines = " ".join("".join(self.shown).split()).split(_BREAK)
        self.page.text = "\n".join(filter(None, map(str.strip, lines)))
        self.page.hidden = _words_of(self.hidden)
        return self.page


def _words_of(texts: list[str]) -> str:
    """Preheaders are padded with invisible characters, which are no text."""
    return " ".join(without_invisible(" ".join(texts)).split())
