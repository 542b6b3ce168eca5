"""`images`: read the pictures of a message that says little, for the filters that follow.

It gives no points. The chain shows later filters the message with that text in its body.
"""

import re
import time
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from postlion import PostlionError
from postlion.filters.payload.options import ImagesOptions
from postlion.filters.verdict import Finding, ThreadFilter
from postlion.mail.envelope import Envelope
from postlion.mail.limits import Budget
from postlion.mail.message import Message
from postlion.mail.mime import Part
from postlion.mail.transfer import decode_base64

if TYPE_CHECKING:
    from postlion.filters.payload.picture_reader import PictureReader

_LIBRARIES = ("PIL", "rapidocr", "zxingcpp")
_PICTURE_NAMES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp")
_EMBEDDED = re.compile(r"data:image/[\w.+-]{1,20};base64,([A-Za-z0-9+/=\s]++)")
_LARGEST_FILE = 15_000_000
_SEARCHED_BYTES = 100_000  # For the first picture that a page embeds.
# A logo or a street sign says too little to judge a message by. A Chinese character is 3 bytes.
_FEWEST_TEXT_BYTES = 40
_MOST_CHARACTERS = 5_000


class Images(ThreadFilter):
    name = "images"

    def __init__(self, options: ImagesOptions) -> None:
        if not all(map(find_spec, _LIBRARIES)):
            raise PostlionError(
                "the images filter needs its extra; in postlion's source folder, run "
                "pip install '.[images]'"
            )
        self._options = options

    @cached_property
    def _reader(self) -> "PictureReader":
        from postlion.filters.payload.picture_reader import PictureReader

        return PictureReader(self._options.max_pixels)

    def wants(self, envelope: Envelope, message: Message, earlier: Sequence[Finding]) -> bool:
        if len(message.text) > self._options.max_text:
            return False
        may_embed = bool(message.content.pictures) and any(map(_embeds, message.parts))
        return may_embed or any(map(_is_picture, message.parts))

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        reader = self._reader  # Also with no picture: that is how the chain warms it up.
        deadline = time.monotonic() + self._options.seconds
        codes: list[str] = []
        texts: list[str] = []
        for data in _pictures(message, self._options.max_pictures):
            if time.monotonic() < deadline and (picture := reader.open(data)):
                codes += reader.codes(picture)
                texts.append(reader.text(picture, deadline))
        text = "\n".join(filter(None, texts))
        if not codes and len(text.encode()) < _FEWEST_TEXT_BYTES:
            return None
        seen = [f"a QR code says {code[:100]!r}" for code in codes[:3]]
        seen += [f"a picture says {text[:100]!r}"] if text else []
        found = "\n".join([text, *codes]).strip()[-_MOST_CHARACTERS:]
        return Finding(self.name, 0.0, "; ".join(seen), picture_text=found)


def _is_picture(part: Part) -> bool:
    is_named = part.file_name.lower().endswith(_PICTURE_NAMES)
    return (is_named or part.media_type.startswith(b"image/")) and len(part.content) < _LARGEST_FILE


def _embeds(part: Part) -> bool:
    return part.media_type == b"text/html" and b"data:image/" in part.decode(_SEARCHED_BYTES)


def _pictures(message: Message, most: int) -> list[bytes]:
    parts = sorted(filter(_is_picture, message.parts), key=lambda part: -len(part.content))
    files = [part.decode() for part in parts[:most]]
    budget = Budget()  # The message's own has paid for this text once already.
    for part in filter(_embeds, message.parts):
        files += (decode_base64(data.encode()) for data in _EMBEDDED.findall(part.text(budget)))
    return sorted(files, key=len, reverse=True)[:most]
