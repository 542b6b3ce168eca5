"""`campaign`: tag the variants of reported spam, however ham-like the models find them."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from postlion import PostlionError
from postlion.filters.campaigns.fingerprint import VERSION, read_of
from postlion.filters.campaigns.index import Index
from postlion.filters.campaigns.options import CampaignOptions
from postlion.filters.campaigns.skeleton import (
    Hashes,
    hashed_runs,
    own_words,
    passes_mail_on,
    skeleton,
)
from postlion.filters.corrections import CLEAR_OF_THRESHOLD, CONTENT_FILTERS
from postlion.filters.verdict import Finding, points_of
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.fingerprints import read_fingerprints

_LEAST_POINTS = 3.0


class Campaign:
    name = "campaign"

    def __init__(self, options: CampaignOptions, spam: Index, ham: Index, tag: float) -> None:
        self._options = options
        self._spam = spam
        self._ham = ham
        self._tag_threshold = tag

    @classmethod
    def load(cls, options: CampaignOptions, state_dir: Path, tag: float) -> Self | None:
        """None while no spam has been reported."""
        held = read_fingerprints(state_dir)
        if held is None:
            return None
        if held.version != VERSION:
            raise PostlionError(
                "the fingerprints are of other features; run `postlion train` again"
            )
        spam, ham = Index(held.spam, held.spam_table), Index(held.ham, held.ham_table)
        return cls(options, spam, ham, tag)

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        hashes = hashed_runs(skeleton(own_words(message)[: read_of(message)], message.is_chinese))
        hashes.sort()
        for report, share in self._spam.contained_in(hashes):
            if self._holds(report, message, hashes):
                # Only the content models are outweighed: an allowed sender stays allowed.
                content = points_of(earlier, CONTENT_FILTERS)
                points = max(self._tag_threshold + CLEAR_OF_THRESHOLD - content, _LEAST_POINTS)
                reason = partial(_reason, report, share)
                return Finding(self.name, round(points, 2), reason, tag_only=True)
        return None

    def _holds(self, report: Any, message: Message, hashes: Hashes) -> bool:
        if report["taught_at"] < self._options.expired_before(time.time()):
            return False
        if passes_mail_on(message) and not report["fingerprint"]["passes_mail_on"]:
            return False
        return not len(self._ham.reports) or not any(
            ham["id"] > report["id"] or ham["by_operator"] > report["by_operator"]
            for related in (hashes, np.sort(report["fingerprint"]["hashes"]))
            for ham, _ in self._ham.contained_in(related)
        )


def _reason(report: Any, share: float) -> str:
    subject = report["fingerprint"]["subject"].decode(errors="ignore")
    day = datetime.fromtimestamp(report["taught_at"], UTC).date()
    return f'a variant of the campaign "{subject}", reported on {day}: {share:.0%} of its text'
