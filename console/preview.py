"""What the console shows of a message. Nothing in it can run, load or be clicked."""

from email.utils import parseaddr
from typing import NamedTuple, Self

import nh3

from postlion.mail.charsets import decode_text
from postlion.mail.limits import Budget
from postlion.mail.message import Message

_MOST_CHARACTERS, _MOST_MARKUP, _MOST_LINKS = 20_000, 200_000, 50
_SHOWN_HEADERS = 16_000
# The sandbox and this policy would each stop scripts and remote loads without the cleaning.
FRAME_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'self'"
_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img", "area", "map"} | {"font", "tfoot"},
    clean_content_tags={"script", "style", "title"},
    attributes={"*": {"style", "align", "valign", "bgcolor", "color", "size", "width", "dir"}}
    | {cell: {"colspan", "rowspan"} for cell in ("td", "th")},
    # None of these can hold an address.
    filter_style_properties={
        *("color", "background-color", "display", "width", "max-width", "line-height"),
        *("font-size", "font-style", "font-weight", "text-align", "text-decoration"),
        *("margin", "padding", "border", "border-radius", "border-collapse"),
    },
    link_rel=None,
)


class Preview(NamedTuple):
    subject: str
    author: str
    text: str
    is_cut: bool
    hidden: str
    links: list[str]
    attachments: list[str]
    headers: str
    has_html: bool

    @classmethod
    def of(cls, message: Message) -> Self:
        name, address = parseaddr(message.header(b"from")[:1000])
        head = message.raw[:_SHOWN_HEADERS].replace(b"\r\n", b"\n").partition(b"\n\n")[0]
        return cls(
            message.subject[:1000],
            f"{name} <{address}>" if name else address,
            message.text[:_MOST_CHARACTERS],
            len(message.text) > _MOST_CHARACTERS,
            message.content.hidden[:_MOST_CHARACTERS],
            [url[:500] for url in message.sites][:_MOST_LINKS],
            message.attachments,
            decode_text(head, b""),
            any(part.media_type == b"text/html" for part in message.parts),
        )


def cleaned_html(message: Message) -> str:
    budget = Budget()
    pages = (part.text(budget) for part in message.parts if part.media_type == b"text/html")
    return _CLEANER.clean("<hr>".join(pages)[:_MOST_MARKUP].encode(errors="replace").decode())
