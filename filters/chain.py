"""The one pipeline: run the configured filters over a message and choose the action."""

from collections import defaultdict
from datetime import UTC, datetime

from postlion.filters.corrections import CONTENT_FILTERS
from postlion.filters.loading import active_version, build_corrections, build_filters
from postlion.filters.policy.options import Thresholds
from postlion.filters.policy.thresholds import RecipientThresholds
from postlion.filters.runner import Runner
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action, AsyncFilter, Finding, Verdict
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store import overlay
from postlion.store.models import ModelStore

_WARM_UP = (
    """From: =?utf-8?b?5p2O?= <li@example.org>
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html; charset=utf-8
Content-Transfer-Encoding: quoted-printable

<style>p{color:red}</style><p>幵*發 pаy <a href="http://example.org/">13800138000</a>
--b

"""
    + "A long, unlabelled text… " * 200
)


class Chain:
    def __init__(self, settings: ChainSettings) -> None:
        """Load the active model. Raise PostlionError if it cannot be used."""
        self.settings = settings
        self._version_stamp = ModelStore(settings.state_dir).active_name()
        self._overlay_stamp = overlay.stamp(settings.state_dir)
        version = active_version(settings)
        self.model_version, self._trained = version.name, version.report.get("trained")
        self._configured = build_filters(settings, version)
        self._corrections = build_corrections(settings)
        self.filters = self._configured + self._corrections
        self._thresholds = RecipientThresholds(settings.thresholds, settings.recipients)
        self._runner = Runner(settings.filter_timeout, settings.filter_queue)

    def refresh(self) -> None:
        """Take up a newly active model and new corrections.

        Raise PostlionError, once, for what does not load. The chain then stays as it was.
        """
        settings = self.settings
        if (name := ModelStore(settings.state_dir).active_name()) != self._version_stamp:
            self._version_stamp = name
            version = active_version(settings)
            self._configured, self.model_version = build_filters(settings, version), version.name
            self._trained = version.report.get("trained")
            self.filters = self._configured + self._corrections
        if (stamp := overlay.stamp(settings.state_dir)) != self._overlay_stamp:
            self._overlay_stamp = stamp
            self._corrections = build_corrections(settings)
            self.filters = self._configured + self._corrections

    def model_age(self) -> float | None:
        """In seconds. None for the starter, which no site trained."""
        if self.model_version == "starter" or not self._trained:
            return None
        return (datetime.now(UTC) - datetime.fromisoformat(self._trained)).total_seconds()

    def time_filters(self) -> dict[str, list[float]]:
        """From now on, the result gains each filter's times. The caller must keep emptying it."""
        self._runner.seconds = defaultdict(list)
        return self._runner.seconds

    def warm_up(self) -> None:
        """Load what is otherwise loaded on first use, so that forked workers share it."""
        message = Message(_WARM_UP.encode())
        for step in self.filters:
            if not isinstance(step, AsyncFilter):
                step.check(Envelope(), message, ())

    async def judge(self, envelope: Envelope, raw: bytes) -> Verdict:
        return await self.judge_message(envelope, Message(raw, self.settings.subject_tag))

    async def judge_message(
        self, envelope: Envelope, message: Message, may_reject: bool = True
    ) -> Verdict:
        """Where it may not be rejected, such mail gets the next action that its score reaches."""
        findings = await self._runner.run(self.filters, envelope, message)
        if message.budget.exceeded:
            passed = ", ".join(map(str, message.budget.exceeded))
            findings.append(
                Finding("limits", 0.0, f"scored on what was read: it has over {passed}")
            )
        if any(f.picture_text for f in findings):  # No model is calibrated on such text.
            findings = [
                f._replace(tag_only=True) if f.filter in CONTENT_FILTERS else f for f in findings
            ]
        return self._decide(findings, self._thresholds.of(envelope), may_reject)

    def _decide(self, findings: list[Finding], thresholds: Thresholds, may_reject: bool) -> Verdict:
        score = round(sum(f.points for f in findings), 2)
        firm_score = score - sum(f.points for f in findings if f.tag_only and f.points > 0)
        reject, quarantine = thresholds.reject, thresholds.quarantine
        if score < thresholds.tag:
            action = Action.ACCEPT
        elif any(f.failed for f in findings):
            action = Action.TAG
        elif may_reject and reject is not None and firm_score >= reject:
            action = Action.REJECT
        elif quarantine is not None and firm_score >= quarantine:
            action = Action.QUARANTINE
        else:
            action = Action.TAG
        return Verdict(action, score, thresholds.tag, tuple(findings), self.model_version)
