"""What the SMTP proxy and the milter both do: admit, skip or judge, mark, and log."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from postlion.filters.chain import Chain
from postlion.filters.policy.replies import Replies
from postlion.filters.sender.addresses import Network, client_ip
from postlion.filters.sender.results import claims_name
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action, Verdict
from postlion.gateway.logs import write_line
from postlion.gateway.settings import GatewaySettings
from postlion.mail.envelope import Envelope

log = logging.getLogger(__name__)

SPAM_REFUSAL = "550 5.7.1 Message refused as spam"
MAX_STARS = 50  # As SpamAssassin.


class Screening:
    def __init__(self, settings: GatewaySettings, chain: Chain) -> None:
        self.settings = settings
        self.chain = chain
        self._is_allowed = _membership_test(settings.allowed_clients)
        self._is_skipped = _membership_test(settings.skip_networks)
        self._replies = next((step for step in chain.filters if isinstance(step, Replies)), None)
        self.is_forged_result = forged_result_test(chain.settings)

    def admits(self, transport: asyncio.BaseTransport) -> bool:
        peer = transport.get_extra_info("peername")
        if isinstance(peer, str | bytes):
            return True  # A Unix socket is guarded by its file's permissions.
        if peer is None:
            return False  # Gone already.
        if not (allowed := self._is_allowed(peer[0])):
            log.warning("turned away %s, which is not in allowed_clients", peer[0])
        return allowed

    async def judge(
        self, envelope: Envelope, raw: bytes, *, picked_up: bool, queued: bool
    ) -> Verdict | None:
        """Return None for the site's own mail, which passes untouched.

        Only Postfix's word makes mail the site's own; nothing in the message can.
        `picked_up` is for mail from the sendmail command.
        """
        if picked_up or envelope.login or self._is_skipped(envelope.client_address):
            if self._replies:
                self._replies.note_outgoing(envelope, raw)
            return None
        verdict = await self.chain.judge(envelope, raw)
        if queued and verdict.action is Action.REJECT:
            return verdict._replace(action=Action.TAG)  # It would bounce to a forged sender.
        return verdict

    def via(self, listener: str) -> str:
        """For the log, which must not claim an action that was not taken."""
        return f"{listener} shadow=yes" if self.settings.shadow else listener

    def subject_tag(self, verdict: Verdict) -> str:
        return "" if verdict.action is Action.ACCEPT else self.chain.settings.subject_tag


def forged_result_test(settings: ChainSettings) -> Callable[[bytes], bool] | None:
    """From the settings, so that forgeries go even when the filter fails."""
    auth = next((options for options in settings.chain if options.filter == "auth"), None)
    return partial(claims_name, auth.own_id) if auth and auth.own_id not in auth.trust else None


def _membership_test(networks: Sequence[Network]) -> Callable[[str], bool]:
    @lru_cache(maxsize=1024)
    def is_member(text: str) -> bool:
        address = client_ip(text)
        return address is not None and any(address in network for network in networks)

    return is_member if networks else lambda _: False


def verdict_headers(verdict: Verdict) -> list[tuple[bytes, bytes]]:
    """SpamAssassin's headers, so that existing Sieve rules and mail clients keep working."""
    is_spam = verdict.action is not Action.ACCEPT
    score = f"{verdict.score:.2f}"
    tests = ",".join([finding.filter for finding in verdict.findings]) or "none"
    status = f"{'Yes' if is_spam else 'No'}, score={score} required={float(verdict.required)}"
    status += ("\r\n\t" if len(status) + len(tests) > 56 else " ") + f"tests={tests}"
    return [
        (b"X-Spam-Flag", b"YES" if is_spam else b"NO"),
        (b"X-Spam-Score", score.encode()),
        (b"X-Spam-Level", b"*" * int(min(verdict.score, MAX_STARS))),
        (b"X-Spam-Status", status.encode()),
        *[header for finding in verdict.findings for header in finding.headers],
    ]


def log_message(
    via: str, envelope: Envelope, size: int, verdict: Verdict | None, reply: str = ""
) -> None:
    """Write a message's one line. It holds no content, and so no finding's reason."""
    if verdict is None:
        outcome, evidence = "skip", ""
    else:
        outcome = f"{verdict.action} score={verdict.score:.2f}"
        tests = ",".join(
            [f"{f.filter}:{'failed' if f.failed else f'{f.points:.2f}'}" for f in verdict.findings]
        )
        evidence = f" tests={tests or 'none'} model={verdict.model_version}"
    sender = envelope.sender.address if envelope.sender else ""
    recipient = envelope.recipients[0].address if envelope.recipients else ""
    write_line(
        f"{outcome} id={_word(envelope.queue_id) or '-'}"
        f" client={_word(envelope.client_address) or '-'}"
        f" from=<{_word(sender)}> to=<{_word(recipient)}> nrcpt={len(envelope.recipients)}"
        f" size={size}{evidence} via={via}{f' reply={reply[:200]!r}' if reply else ''}"
    )


def _word(text: str) -> str:
    """A quoted address may hold spaces, and so could pose as further fields."""
    return text[:256].replace(" ", "\\x20")
