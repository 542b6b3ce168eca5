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
_ONLY_EMPTY = np.array([EMPTY_SLOT], np.uint32)
_SPACE = ord(" ")
_OTHER, _LETTER, _BLANK, _HAN = range(4)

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

_CODE *= _SPREAD
_CODE ^= _CODE >> _FIFTEEN


def to_slots(hashes: Codes) -> Slots:
    """Scrambles its argument in place."""
    hashes *= _SPREAD
    hashes >>= _UNUSED_BITS
    return hashes


def distinct(*slots: Slots) -> Slots:
    """Sorted, without the empty slot. Several times quicker than numpy.unique."""
    ordered = np.concatenate([_ONLY_EMPTY, *slots], axis=None)
    ordered.sort()
    rest = ordered[1:]
    return rest.compress(rest != ordered[:-1])


def name_slots(names: Iterable[str]) -> Slots:
    return np.array([zlib.crc32(name.encode()) % CONTENT_SLOTS for name in names], np.uint32)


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

    The rows hold single characters (in place of letters, words and word pairs), runs of 2 and of
    4 characters and, for Chinese, runs of 1, 2 and 3 syllables. Runs of 4 read Chinese by sound
    as well, so that 薇信 meets 微信.
    """

    def __init__(self, text: str) -> None:
        self.text = text = f" {text} ..."
        is_ascii = text.isascii()
        encoded = text.encode("ascii" if is_ascii else "utf-32-le")
        points = np.frombuffer(encoded, np.uint8 if is_ascii else np.uint32).astype(np.intp)
        kinds = _KIND.take(points, mode="clip")
        # Blank space counts once, and not at all after Chinese, where it is only ever a disguise.
        is_kept = kinds != _BLANK
        is_kept[1:] |= kinds[:-1] < _BLANK
        is_kept[0] = True
        self.places = is_kept.nonzero()[0]  # In self.text.
        points, kinds = points.take(self.places), kinds.take(self.places)
        codes = _CODE.take(points, mode="clip")
        self.length = length = len(codes) - 3
        is_han = kinds == _HAN
        self.is_han = is_han[:length]
        self.has_han = not is_ascii and bool(is_han.any())

        hashes = np.empty((6 if self.has_han else 3, length), np.uint32)
        pairs = sound_pairs = codes[:-1] * _BASE + codes[1:]
        is_letter = kinds[:length] == _LETTER
        np.multiply(codes[:length], ~is_letter, out=hashes[0])
        hashes[1] = pairs[:length]
        if self.has_han:
            sounds = np.where(is_han, _sounds(points, is_han), codes)
            sound_pairs = sounds[:-1] * _BASE + sounds[1:]
            hashes[3], hashes[4] = sounds[:length], sound_pairs[:length]
            hashes[5] = sound_pairs[:length] * _SPREAD + sounds[2:-1]
            hashes[3:] *= self.is_han
        np.add(sound_pairs[:-2] * _SPREAD, sound_pairs[2:], out=hashes[2])

        # A word is the sum of its scrambled letter pairs, the closing one included.
        self.word_starts = starts = (is_letter[1:] > is_letter[:-1]).nonzero()[0] + 1
        if len(starts):
            scrambled = hashes[1] * is_letter
            scrambled *= scrambled >> _FIFTEEN
            words = np.add.reduceat(scrambled, starts, dtype=np.uint32)
            hashes[0].put(starts, words)
            hashes[0].put(starts[:-1] + 1, words[:-1] * _BASE + words[1:])
        self.slots = to_slots(hashes)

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
