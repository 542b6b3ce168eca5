"""Hash every short run of a text into slots, with a few array operations and no Python loop."""

import zlib
from collections.abc import Iterable

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from postlion.mail.normalise import counts_as_chinese

Codes = NDArray[np.uint32]
Slots = NDArray[np.uint32]

_CONTENT_BITS, _HEADER_BITS = 20, 16
# Headers have slots of their own, so that a model fitted on content alone is deaf to them.
CONTENT_SLOTS = 1 << _CONTENT_BITS
SLOTS = CONTENT_SLOTS + (1 << _HEADER_BITS)
EMPTY_SLOT = 0  # Stands for "no feature here", and never gets a weight.

_BASE, _SPREAD = np.uint32(0x01000193), np.uint32(0x9E3779B1)
_FIFTEEN, _UNUSED_BITS = np.uint32(15), np.uint32(32 - _CONTENT_BITS)
_SPACE = ord(" ")
_OTHER, _BLANK, _LETTER, _HAN = range(4)

# Indexed by code point. Beyond the Basic Multilingual Plane, every character reads as the last.
_KIND = np.full(0x10000, _OTHER, np.uint8)
_CODE = np.arange(0x10000, dtype=np.uint32)
_SOUND = np.zeros(0x10000, np.uint32)  # Filled as characters are met.
for _first, _last in ("09", "az", "\xc0\u1fff", "\uac00\ud7a3"):
    _KIND[ord(_first) : ord(_last) + 1] = _LETTER
_KIND[0x3400:0xA000] = _HAN
_KIND[: _SPACE + 1], _CODE[: _SPACE + 1] = _BLANK, _SPACE
_CODE[ord("0") : ord("9") + 1] = ord("0")
_CODE[0xC0:0x180] = [ord(anyascii(chr(code))[0]) for code in range(0xC0, 0x180)]

_ROW_SALTS = np.arange(1, 9, dtype=np.uint32)[:, None] * np.uint32(0x632BE5AB)


def to_slots(hashes: Codes) -> Slots:
    """Scrambles its argument in place."""
    hashes *= _SPREAD
    hashes ^= hashes >> _FIFTEEN
    hashes *= _SPREAD
    hashes >>= _UNUSED_BITS
    return hashes


def distinct(slots: Slots) -> Slots:
    """Sorted, without the empty slot. Several times quicker than numpy.unique."""
    ordered = np.sort(slots, axis=None)
    is_new = np.empty(len(ordered), bool)
    np.not_equal(ordered[:1], EMPTY_SLOT, out=is_new[:1])
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    return ordered.compress(is_new)


def name_slots(names: Iterable[str]) -> Slots:
    return to_slots(np.array([zlib.crc32(name.encode()) for name in names], np.uint32))


def byte_gram_slots(data: bytes) -> Slots:
    """One slot for each run of four bytes."""
    runs = np.ndarray((max(len(data) - 3, 0),), "<u4", data, strides=(1,))
    return to_slots(runs.copy())


def header_slots(data: bytes) -> Slots:
    return (byte_gram_slots(data) >> np.uint32(_CONTENT_BITS - _HEADER_BITS)) + np.uint32(
        CONTENT_SLOTS
    )


class TextGrams:
    """The features that start at each place in a normalised text: one column of `slots` a place.

    Its rows are runs of 1, 2 and 4 characters, words and word pairs, and for Chinese, runs of
    1, 2 and 3 syllables. Runs of 4 read Chinese by sound as well, so 薇信 matches 微信.
    """

    def __init__(self, text: str) -> None:
        points = np.frombuffer(f" {text} ...".encode("utf-32-le"), np.uint32).astype(np.intp)
        kinds = _KIND.take(points, mode="clip")
        self.has_han = has_han = not text.isascii() and bool((kinds == _HAN).any())
        # Blank space counts once, and not at all after Chinese, where it is only ever a disguise.
        is_kept = kinds != _BLANK
        is_kept[1:] |= (kinds[:-1] & 1) == 0
        is_kept[0] = True
        self.places = is_kept.nonzero()[0]  # In the text, counting from 1.
        points, kinds = points.take(self.places), kinds.take(self.places)
        codes = _CODE.take(points, mode="clip")
        self.length = length = len(codes) - 3
        self.is_han = kinds[:length] == _HAN

        hashes = np.zeros((8 if has_han else 5, length), np.uint32)
        pairs = sound_pairs = codes[:-1] * _BASE + codes[1:]
        hashes[0], hashes[1] = codes[:length], pairs[:length]
        if has_han:
            sounds = np.where(kinds == _HAN, _sounds(points, kinds == _HAN), codes)
            sound_pairs = sounds[:-1] * _BASE + sounds[1:]
            hashes[5], hashes[6] = sounds[:length], sound_pairs[:length]
            hashes[7] = sound_pairs[:length] * _SPREAD + sounds[2:-1]
        np.add(sound_pairs[:-2] * _SPREAD, sound_pairs[2:], out=hashes[2])
        hashes += _ROW_SALTS[: len(hashes)]
        to_slots(hashes[:3])
        if has_han:
            to_slots(hashes[5:])
            hashes[5:] *= self.is_han

        # A word is the sum of its letter pairs, the closing one included.
        is_letter = kinds[:length] == _LETTER
        self.word_starts = starts = (is_letter[1:] > is_letter[:-1]).nonzero()[0] + 1
        hashes[3:5] = EMPTY_SLOT
        if len(starts):
            words = np.add.reduceat(hashes[1] * is_letter, starts, dtype=np.uint32)
            hashes[4, starts[:-1]] = to_slots(words[:-1] * _BASE + words[1:])
            hashes[3, starts] = to_slots(words)
        self.slots: Slots = hashes

    def is_chinese(self, span: slice) -> bool:
        return counts_as_chinese(int(self.is_han[span].sum()), span.stop - span.start)

    @property
    def runs_of_four(self) -> Slots:
        runs: Slots = self.slots[2]
        return runs


def _sounds(points: NDArray[np.intp], is_han: NDArray[np.bool_]) -> Codes:
    sounds = _SOUND.take(points, mode="clip")
    unmet = points[is_han & (sounds == 0)]
    for point in set(unmet.tolist()):
        _SOUND[point] = zlib.crc32(anyascii(chr(point)).encode()) | 1
    return _SOUND.take(points, mode="clip") if len(unmet) else sounds
