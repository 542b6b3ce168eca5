"""Reduce HTML to what a mail client displays: its text, what it hides, and its links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode

from postlion.mail import css
from postlion.mail.limits import Budget, Limit

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd",
    "details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2",
    "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre",
    "section", "summary", "table", "td", "textarea", "th", "tr", "ul",
})  # fmt: skip
_NEVER_SHOWN = frozenset({"-comment", "head", "iframe", "script", "style", "template", "title"})
_HOLD_NO_TEXT = frozenset({"table", "tbody", "tr"})
_BREAK = "\0"  # The parser lets none through, and unlike a newline it is not white space.

# HTML5 parsing takes time in the square of the nesting depth, and reopens every unclosed
# formatting tag in each new block. So long documents are parsed in pieces, with those renamed.
_TAGS_IN_A_PIECE = 5_000
_TAGS_SAFE_TO_REOPEN = 900
_FORMATTING = re.compile(
    r"<(/?)(?=(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)[\s/>])", re.I | re.A
)
_TAG_START = re.compile("<")

# Inherited down the tree: removed, invisible, tiny, colour, background.
_Look = tuple[bool, bool, bool, css.Colour, css.Colour]
_PLAIN: _Look = (False, False, False, css.BLACK, css.WHITE)


@dataclass(slots=True)
class Page:
    text: str = ""
    hidden: str = ""  # Hidden text that follows some displayed text.
    preheader: str = ""  # Hidden text at the very top, which inboxes show beside the subject.
    links: list[tuple[str, str]] = field(default_factory=list)  # Target and displayed text.
    pictures: int = 0


def render(html: str, budget: Budget) -> Page:
    reader = _Reader()
    for piece in _pieces(html, budget):
        if not budget.take(Limit.HTML_NODES, reader.read(piece)):
            break
    return reader.finish()


def _pieces(html: str, budget: Budget) -> Iterator[str]:
    tags = html.count("<")
    allowed = budget.take(Limit.HTML_TAGS, tags) if budget.take(Limit.HTML_NODES) else 0
    if tags > _TAGS_SAFE_TO_REOPEN:
        html = _FORMATTING.sub(r"<\1x-", html)
    if allowed == tags <= _TAGS_IN_A_PIECE:
        yield html
        return
    starts = [match.start() for match in islice(_TAG_START.finditer(html), allowed + 1)]
    end = starts[allowed] if allowed < tags else len(html)
    cuts = [0, *starts[_TAGS_IN_A_PIECE:allowed:_TAGS_IN_A_PIECE], end]
    for start, stop in zip(cuts, cuts[1:], strict=False):
        yield html[start:stop]


class _Reader:
    def __init__(self) -> None:
        self.page = Page()
        self.shown: list[str] = []
        self.hidden: list[str] = []
        self.rules: dict[str, str] = {}
        self.looks: dict[tuple[_Look, str], tuple[_Look, bool]] = {}
        self.text_has_begun = False

    def read(self, html: str) -> int:
        """Returns the number of nodes read."""
        tree = LexborHTMLParser(html)
        for sheet in tree.tags("style"):
            css.read_stylesheet(sheet.text(), self.rules)
        return self._walk(tree.root) if tree.root else 0

    def _walk(self, root: LexborNode) -> int:
        # No recursion: the sender chooses the depth. An entry is what to resume after an element.
        stack: list[tuple[Iterator[LexborNode], _Look, bool, bool, str | None, int]] = []
        siblings, look, is_hidden = iter((root,)), _PLAIN, False
        shown, nodes = self.shown, 0
        while True:
            for node in siblings:
                nodes += 1
                tag = node.tag or ""
                if tag == "-text":
                    self._add_text(node.text_content or "", is_hidden)
                    continue
                if tag in _NEVER_SHOWN:
                    continue
                attributes = node.attributes
                style = self._declarations(tag, attributes) if attributes or self.rules else ""
                inner, inner_hidden = self._look(look, style) if style else (look, is_hidden)
                is_block = tag in _BLOCKS and not inner[0]
                if is_block:
                    shown.append(_BREAK)
                elif tag == "img":
                    self.page.pictures += 1
                target = attributes.get("href") if tag in ("a", "area") and not inner[0] else None
                stack.append((siblings, look, is_hidden, is_block, target, len(shown)))
                siblings = node.iter(include_text=tag not in _HOLD_NO_TEXT)
                look, is_hidden = inner, inner_hidden
                break
            else:
                if not stack:
                    return nodes
                siblings, look, is_hidden, is_block, target, first = stack.pop()
                if target:
                    label = "".join(shown[first : first + 100]).replace(_BREAK, " ")
                    self.page.links.append((target.strip(), label.strip()))
                if is_block:
                    shown.append(_BREAK)

    def _add_text(self, text: str, is_hidden: bool) -> None:
        if is_hidden:
            self.hidden.append(text)
        elif self.text_has_begun:
            self.shown.append(text)
        elif text.strip():
            self.text_has_begun = True
            self.page.preheader = " ".join("".join(self.hidden).split())
            self.hidden.clear()
            self.shown.append(text)

    def _declarations(self, tag: str, attributes: dict[str, str | None]) -> str:
        """Everything that styles the element, as CSS, weakest first."""
        style = attributes.get("style") or ""
        if rules := self.rules:
            if name := attributes.get("id"):
                style = rules.get(f"#{name.lower()}", "") + style
            for name in (attributes.get("class") or "").lower().split()[:10]:
                style = rules.get(f".{name}", "") + style
            style = rules.get(tag, "") + style
        if "bgcolor" in attributes:
            style = f"background-color:{attributes['bgcolor']};{style}"
        if "background" in attributes:
            style = f"background-image:url();{style}"
        if "hidden" in attributes:
            style = f"display:none;{style}"
        if "color" in attributes and tag.endswith("font"):
            style = f"color:{attributes['color']};{style}"
        elif tag == "body" and "text" in attributes:
            style = f"color:{attributes['text']};{style}"
        elif tag == "a" and "href" in attributes:
            style = f"color:#00e;{style}"
        return style

    def _look(self, outer: _Look, declarations: str) -> tuple[_Look, bool]:
        """The element's look, and whether that hides its own text."""
        if known := self.looks.get((outer, declarations)):
            return known
        style = css.parse_style(declarations)
        removed = outer[0] or bool(style.removed)
        invisible = outer[1] if style.invisible is None else style.invisible
        tiny = outer[2] if style.tiny is None else style.tiny
        colour, background = style.colour or outer[3], style.background or outer[4]
        # Default text on a dark ground usually gets its colour from a rule that is not read here.
        blends = colour is not css.BLACK and css.blends_in(colour, background)
        result = (
            (removed, invisible, tiny, colour, background),
            removed or invisible or tiny or blends,
        )
        self.looks[outer, declarations] = result
        return result

    def finish(self) -> Page:
        lines = " ".join("".join(self.shown).split()).split(_BREAK)
        self.page.text = "\n".join(filter(None, map(str.strip, lines)))
        self.page.hidden = " ".join(" ".join(self.hidden).split())
        return self.page
