"""Thresholds by domain or recipient.

SMTP has one answer for all of a message's recipients, and we pass on one copy. So the most lenient
recipient decides: nobody who would have accepted the message loses it, and nobody gets it twice.
"""

from collections.abc import Mapping

from postlion.filters.policy.options import RecipientRules, Thresholds
from postlion.filters.sender.addresses import entries_covering
from postlion.mail.envelope import Envelope


class RecipientThresholds:
    def __init__(self, site: Thresholds, recipients: Mapping[str, RecipientRules]) -> None:
        self._site = site
        self._own = {key: rules.thresholds for key, rules in recipients.items() if rules.thresholds}

    def of(self, envelope: Envelope) -> Thresholds:
        if not self._own or not envelope.recipients:
            return self._site
        each = [self._of_one(recipient.address) for recipient in envelope.recipients]
        highest = {}
        for level in Thresholds.model_fields:
            scores = [getattr(thresholds, level) for thresholds in each]
            highest[level] = None if None in scores else max(scores)
        return self._site.model_copy(update=highest)

    def _of_one(self, address: str) -> Thresholds:
        return next((self._own[e] for e in entries_covering(address) if e in self._own), self._site)
