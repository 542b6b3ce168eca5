"""The one pipeline: run the configured filters over a message and choose the action."""

import logging

from postlion.filters.gtube import Gtube
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action, Filter, Finding, Verdict
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

log = logging.getLogger(__name__)


class Chain:
    def __init__(self, settings: ChainSettings) -> None:
        """Load the active model. Raise PostlionError if it cannot be used."""
        self.settings = settings
        self.model_version = "starter"
        self.filters: list[Filter] = [Gtube()]

    def warm_up(self) -> None:
        """Load what is otherwise loaded on first use, so that forked workers share it."""

    async def judge(self, envelope: Envelope, raw: bytes) -> Verdict:
        message = Message(raw, self.settings.subject_tag)
        findings: list[Finding] = []
        for step in self.filters:
            try:
                finding = step.check(envelope, message, findings)
            except Exception as error:
                # Deferring would repeat until the mail bounced.
                log.exception("filter %s failed", step.name)
                finding = Finding(step.name, 0.0, f"failed: {type(error).__name__}", failed=True)
            if finding:
                findings.append(finding)
        return self._decide(findings)

    def _decide(self, findings: list[Finding]) -> Verdict:
        thresholds = self.settings.thresholds
        score = round(sum(f.points for f in findings), 2)
        firm_score = score - sum(f.points for f in findings if f.tag_only and f.points > 0)
        may_reject = not any(f.failed for f in findings)
        if may_reject and thresholds.reject is not None and firm_score >= thresholds.reject:
            action = Action.REJECT
        else:
            action = Action.TAG if score >= thresholds.tag else Action.ACCEPT
        return Verdict(action, score, thresholds.tag, tuple(findings), self.model_version)
