"""Reduce HTML to what a mail client displays: its text, what it hides, and its links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from postlion.mail import css
from postlion.mail.characters import without_invisible
from postlion.mail.limits import Budget, Limit

_BLOCKS = frozenset({
    "address", "article", "aside", "blockquote", "br", "button", "caption", "center", "dd",
    "details", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "h1", "h2",
    "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre",
    "section", "summary", "table", "td", "textarea", "th", "ul",
})  # fmt: skip
_NEVER_SHOWN = frozenset({"iframe", "script", "style", "template", "title"})
_BREAK = "\0"  # The parser lets none through, and unlike a newline it is not white space.

# HTML5 parsing takes time in the square of the nesting depth, and reopens every unclosed
# formatting tag in each new block. So long documents are parsed in pieces, and where that could
# make too many elements, the formatting tags are renamed.
_TAGS_IN_A_PIECE = 5_000
_MOST_REOPENED = 400_000
_FORMATTING = r"(?=[bcefinstu])(?=(?:b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)\b)"
_OPENS_FORMATTING = re.compile(f"<{_FORMATTING}", re.I | re.A)
_CLOSES_FORMATTING = re.compile(f"</{_FORMATTING}", re.I | re.A)
# It also compares each of a tag's attributes with all the others, which tells only in large mail.
_BYTES_SAFE_FOR_ATTRIBUTES = 200_000
_ATTRIBUTE = r"""[\s/]*+[^\s/>][^\s/>=]*+(?:\s*+=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))?"""
_TAG = re.compile(
    rf"</?[a-zA-Z][^\s/>]*+(?:{_ATTRIBUTE}){{0,{Limit.ATTRIBUTES.most}}}+({_ATTRIBUTE})?"
)
_TAG_START = re.compile("<")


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
    if budget.used(Limit.TEXT_BYTES) > _BYTES_SAFE_FOR_ATTRIBUTES:
        html = _before_overfull_tag(html, budget)
    tags = html.count("<")
    allowed = budget.take(Limit.HTML_TAGS, tags) if budget.take(Limit.HTML_ELEMENTS) else 0
    if (
        tags * tags > 4 * _MOST_REOPENED
        and tags * len(_OPENS_FORMATTING.findall(html)) > _MOST_REOPENED
    ):
        html = _CLOSES_FORMATTING.sub("</x-", _OPENS_FORMATTING.sub("<x-", html))
    if allowed == tags <= _TAGS_IN_A_PIECE:
        yield html
        return
    starts = [match.start() for match in islice(_TAG_START.finditer(html), allowed + 1)]
    end = starts[allowed] if allowed < tags else len(html)
    for start, stop in pairwise([0, *starts[_TAGS_IN_A_PIECE:allowed:_TAGS_IN_A_PIECE], end]):
        yield html[start:stop]


def _before_overfull_tag(html: str, budget: Budget) -> str:
    for tag in islice(_TAG.finditer(html), Limit.HTML_TAGS.most):
        if tag[1]:
            budget.clip(Limit.ATTRIBUTES, Limit.ATTRIBUTES.most + 1)
            return html[: tag.start()]
    return html


# What an element passes on to the text within it: its look, the nearest block, and the link
# around it (the target, then the text shown for it).
_Place = tuple[css.Look, int, list[str] | None]
_PAGE: _Place = (css.PLAIN, -1, None)


class _Reader:
    """Styles are read only on the way up from some text, since most elements hold none."""

    def __init__(self) -> None:
        self.page = Page()
        self.shown: list[str] = []
        self.hidden: list[str] = []
        self.links: dict[int, list[str]] = {}
        self.block = 0  # That of the last text shown.
        self.rules: dict[str, str] = {}
        self.places: dict[int, _Place] = {}

    def read(self, html: str) -> int:
        """Returns the number of elements read."""
        tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
        for sheet in tree.tags("style"):
            css.read_stylesheet(sheet.text(), self.rules)
        elements = self._read_body(tree.body) if tree.body else 0
        self.page.links += [
            (url.strip(), "".join(text).strip()) for url, *text in self.links.values()
        ]
        # Nodes are known by their addresses, which the next tree will use again.
        self.places, self.links, self.block = {}, {}, 0
        return elements

    def _read_body(self, body: LexborNode) -> int:
        tags = []
        gaps: list[LexborNode] = []  # What has come since the last text, and may part it from more.
        for node in body.traverse(include_text=True):
            if (tag := node.tag) != "-text":
                tags.append(tag)
                if tag in _BLOCKS:
                    gaps.append(node)
                elif tag in ("a", "area") and (target := node.attrs.get("href")):
                    self.links[node.mem_id] = [target]
            elif node.is_empty_text_node:
                gaps.append(node)
            elif self._add_text(node, gaps):
                gaps.clear()
        self.page.pictures += tags.count("img")
        self.page.markup.update(filter(None, set(tags)))
        return len(tags)

    def _add_text(self, node: LexborNode, gaps: list[LexborNode]) -> bool:
        """Returns whether the text is shown."""
        text = node.text_content or ""
        if text.isspace():
            gaps.append(node)
            return False
        look, block, link = self._place(node.parent)
        if look.hides:
            if look is not css.NOT_TEXT:
                self.hidden.append(text)
            return False
        if not self.shown:
            self.page.preheader = _words_of(self.hidden)
            self.hidden.clear()
        if block != self.block:
            self.block = block
            self.shown.append(_BREAK)
        elif gaps:
            self.shown.append(self._parting(gaps))
        self.shown.append(text)
        if link:
            link.append(text)
        return True

    def _parting(self, gaps: list[LexborNode]) -> str:
        parting = ""
        for gap in gaps:
            is_blank = gap.is_text_node
            if not self._place(gap.parent if is_blank else gap)[0].removed:
                if not is_blank:
                    return _BREAK
                parting = " "
        return parting

    def _place(self, node: LexborNode | None) -> _Place:
        places, rules = self.places, self.rules
        unknown = []
        place = None
        while node is not None and (place := places.get(key := node.mem_id)) is None:
            unknown.append((key, node))
            node = node.parent
        place = place or _PAGE
        for key, node in reversed(unknown):
            look, block, link = place
            tag = node.tag or ""
            if tag in _NEVER_SHOWN:
                look = css.NOT_TEXT
            elif (attributes := node.attributes) or tag in rules:
                self.page.markup.update(attributes)
                if declarations := css.declarations_of(tag, attributes, rules):
                    look = css.look_within(look, declarations)
                link = self.links.get(key, link)
            places[key] = place = (look, key if tag in _BLOCKS else block, link)
        return place

    def finish(self) -> Page:
        lines = "".join(self.shown).split(_BREAK)[1:]
        self.page.text = "\n".join([" ".join(line.split()) for line in lines])
        self.page.hidden = _words_of(self.hidden)
        return self.page


def _words_of(texts: list[str]) -> str:
    """Preheaders are padded with invisible characters, which are no text."""
    return " ".join(without_invisible(" ".join(texts)).split())
