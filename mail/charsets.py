"""Bytes to text: the label names the codec, and a detector does where the label says nothing."""

import codecs
from functools import lru_cache

import webencodings
from chardetng_py import EncodingDetector

# Where the WHATWG table lacks a label that mail uses, or gives a codec that loses text.
_OVERRIDES = {
    "gbk": "gb18030",
    "cp936": "gb18030",
    "euc-cn": "gb18030",
    "cp950": "cp950",
    "hz-gb-2312": "hz",
    "iso-2022-jp": "iso2022_jp_ext",
    "iso-2022-kr": "iso2022_kr",
    "utf-7": "utf-7",
    "utf-16": "utf-16",
}
_SAYS_NOTHING = ("us-ascii", "ascii", "ansi_x3.4-1968", "replacement", "x-user-defined")
_ASCII_TEXT = bytes(range(128)).replace(b"\x1b", b"")  # ISO-2022 is 7-bit, but needs ESC.
_SAMPLE_BYTES = 1024
_COUNTRIES: dict[str | None, bytes] = {"gb18030": b"cn", "big5hkscs": b"tw", "cp950": b"tw"}


def decode_text(data: bytes, label: bytes = b"", nearby: bytes = b"") -> str:
    """`nearby` is the label of other text in the message. A name alone is too short to detect."""
    codec = _codec(label[:40]) or _detect(data, _COUNTRIES.get(_codec(nearby[:40])))
    text = data.decode(codec, errors="replace")
    # UTF-7 alone can spell half a surrogate pair, which nothing later could encode.
    return text.encode(errors="replace").decode() if codec == "utf-7" else text


@lru_cache(maxsize=256)
def _codec(label: bytes) -> str | None:
    name = label.decode("latin-1").strip("\"' \t").lower()
    if name in _OVERRIDES:
        return _OVERRIDES[name]
    encoding = webencodings.lookup(name)
    if encoding is None or name in _SAYS_NOTHING or encoding.name in _SAYS_NOTHING:
        return None
    return _OVERRIDES.get(encoding.name) or codecs.lookup(encoding.codec_info.name).name


def _detect(data: bytes, country: bytes | None) -> str:
    if data.isascii() and b"\x1b" not in data:
        return "ascii"
    telling = data.lstrip(_ASCII_TEXT)
    start = max(0, len(data) - len(telling) - 16)
    detector = EncodingDetector()
    detector.feed(data[start : start + _SAMPLE_BYTES], last=len(telling) + 16 <= _SAMPLE_BYTES)
    guess = detector.guess(tld=country, allow_utf8=True)
    return _codec(guess.encode()) or guess
