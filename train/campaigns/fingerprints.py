"""Compile the reports in force into the index that the `campaign` filter searches."""

import time
from collections.abc import Sequence

import numpy as np

from postlion.filters.campaigns.fingerprint import FINGERPRINT, VERSION, fingerprint, is_current
from postlion.filters.campaigns.index import REPORT, Index
from postlion.filters.settings import ChainSettings
from postlion.mail.message import Message
from postlion.store.corrections import OPERATOR, Correction, CorrectionLog
from postlion.store.fingerprints import Fingerprints


def compile_fingerprints(
    corrected: Sequence[Correction], log: CorrectionLog, settings: ChainSettings
) -> Fingerprints | None:
    """Mail is read again only where its fingerprint is of other features."""
    expired = settings.campaign.expired_before(time.time()) if settings.campaign else 0
    # Ham does not expire: the operator's word also holds against later reports by users.
    live = [entry for entry in corrected if entry.taught_at >= expired or not entry.is_spam]
    stale = [entry.id for entry in live if not is_current(entry.fingerprint)]
    renewed = {n: fingerprint(Message(raw, settings.subject_tag)) for n, raw in log.messages(stale)}
    log.renew_fingerprints(renewed)
    live = [e._replace(fingerprint=renewed[e.id]) if e.id in renewed else e for e in live]
    live = [entry for entry in live if is_current(entry.fingerprint)]  # Else just forgotten.
    spam = _index([entry for entry in live if entry.is_spam])
    if not len(spam.reports):
        return None
    ham = _index([entry for entry in live if not entry.is_spam])
    return Fingerprints(spam.table, ham.table, np.array(VERSION), spam.reports, ham.reports)


def _index(entries: Sequence[Correction]) -> Index:
    reports = np.zeros(len(entries), REPORT)
    reports["id"] = [entry.id for entry in entries]
    reports["taught_at"] = [entry.taught_at for entry in entries]
    reports["by_operator"] = [entry.teacher == OPERATOR for entry in entries]
    reports["fingerprint"] = np.frombuffer(b"".join(e.fingerprint for e in entries), FINGERPRINT)
    return Index.of(reports)
