"""Lay people's corrections over the content models, which stay as they were trained.

A corrected message gets the action that was asked for. Similar mail moves the same way, by the
pull of its nearest corrected spam and its nearest corrected ham. Pulls never add up, so no
number of reports moves a score further than one can.
"""

from collections.abc import Sequence

import numpy as np

from postlion.filters.campaigns.skeleton import passes_mail_on
from postlion.filters.deep import CONTENT_MODELS
from postlion.filters.features import features_of
from postlion.filters.verdict import Finding, points_of
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.overlay import Overlay

CONTENT_FILTERS = frozenset({*CONTENT_MODELS, "disguise", "campaign"})

CLEAR_OF_THRESHOLD = 5.0
_UNRELATED, _CLOSE_COPY = 0.06, 0.55  # Cosines over features that are rare in ham.
_SHORT_TEXT = 10  # Added to each size, as a few shared features are chance.
_LEAST_POINTS = 0.5


class Corrections:
    name = "corrections"

    def __init__(self, overlay: Overlay, tag_threshold: float) -> None:
        self._overlay = overlay
        self._labels = dict(
            zip(map(bytes, overlay.identities), overlay.is_spam.tolist(), strict=True)
        )
        self._tag_threshold = tag_threshold

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        is_spam = self._labels.get(message.identity)
        if is_spam is None:
            return self._by_likeness(message, points_of(earlier, ["campaign"]))
        # A report speaks for the words. It overrules neither an allow list nor a virus scanner.
        content = points_of(earlier, CONTENT_FILTERS)
        if is_spam:
            points = max(0.0, self._tag_threshold + CLEAR_OF_THRESHOLD - content)
        else:
            points = min(0.0, min(self._tag_threshold, 0) - CLEAR_OF_THRESHOLD - content)
        reason = f"this message was reported as {'spam' if is_spam else 'ham'}"
        return Finding(self.name, round(points, 2), reason, tag_only=True)

    def _by_likeness(self, message: Message, as_variant: float) -> Finding | None:
        """`as_variant` is what the same reports have given already."""
        overlay = self._overlay
        slots = features_of(message)[1].text
        slots = slots[~overlay.is_common.take(slots)]
        first, after = overlay.slots.searchsorted(slots), overlay.slots.searchsorted(slots, "right")
        counts = after - first
        places = np.repeat(after - counts.cumsum(), counts) + np.arange(counts.sum())
        shared = np.bincount(overlay.owners.take(places), minlength=len(overlay.sizes))
        likeness = shared / np.sqrt((overlay.sizes + _SHORT_TEXT) * (len(slots) + _SHORT_TEXT))
        pulls = overlay.points * ((likeness - _UNRELATED) / (_CLOSE_COPY - _UNRELATED)).clip(0, 1)
        may_quote = message.is_reply or passes_mail_on(message)
        to_spam = 0.0 if may_quote else (pulls - as_variant).max(initial=0)
        points = float(to_spam + pulls.min(initial=0))
        if abs(points) < _LEAST_POINTS:
            return None
        nearest = likeness[pulls.argmax() if points > 0 else pulls.argmin()]
        reason = f"{nearest:.0%} like a message reported as {'spam' if points > 0 else 'ham'}"
        return Finding(self.name, round(points, 2), reason, tag_only=True)
