"""The one pipeline: run the configured filters over a message and choose the action."""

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
        self.model_version = version.name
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
            self.filters = self._configured + self._corrections
        if (stamp := overlay.stamp(settings.state_dir)) != self._overlay_stamp:
            self._overlay_stamp = stamp
            self._corrections = build_corrections(settings)
            self.filters = self._configured + self._corrections

    def warm_up(self) -> None:
        """Load what is otherwise loaded on first use, so that forked workers share it."""
        message = Message(_WARM_UP.encode())
        for step in self.filters:
            if not isinstance(step, AsyncFilter):
                step.check(Envelope(), message, ())

    async def judge(self, envelope: Envelope, raw: bytes) -> Verdict:
        message = Message(raw, self.settings.subject_tag)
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
        return self._decide(findings, self._thresholds.of(envelope))

    def _decide(self, findings: list[Finding], thresholds: Thresholds) -> Verdict:
        score = round(sum(f.points for f in findings), 2)
        firm_score = score - sum(f.points for f in findings if f.tag_only and f.points > 0)
        may_reject = not any(f.failed for f in findings)
        if may_reject and thresholds.reject is not None and firm_score >= thresholds.reject:
            action = Action.REJECT
        else:
            action = Action.TAG if score >= thresholds.tag else Action.ACCEPT
        return Verdict(action, score, thresholds.tag, tuple(findings), self.model_version)
