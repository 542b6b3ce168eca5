"""What the SMTP proxy and the milter both do: admit, skip or judge, hold, and mark."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from postlion import PostlionError
from postlion.filters.chain import Chain
from postlion.filters.policy.replies import Replies
from postlion.filters.sender.addresses import Network, client_ip
from postlion.filters.sender.results import claims_name
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action, Verdict
from postlion.gateway.holding import Holder
from postlion.gateway.journal import Journal
from postlion.gateway.memory import MessageMemory
from postlion.gateway.metrics import Metrics
from postlion.gateway.outcome import Outcome
from postlion.gateway.reading import MIDDLING_BYTES, Reader
from postlion.gateway.settings import SiteSettings
from postlion.gateway.tls import client_context, server_context
from postlion.gateway.totals import SharedTotals
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.database import Database

log = logging.getLogger(__name__)

SPAM_REFUSAL = "550 5.7.1 Message refused as spam"
MAX_STARS = 50  # As SpamAssassin.


class Screening:
    """It is made before the fork. Its threads and connections start in each worker."""

    def __init__(self, settings: SiteSettings, chain: Chain, totals: SharedTotals) -> None:
        self.settings = settings
        self.chain = chain
        self.tls = server_context(settings.tls)
        client_context(settings.tls)  # So that a bad file stops the start, and not a worker.
        self.metrics = Metrics(totals)
        self.memory = MessageMemory(settings.message_memory, self.metrics)
        self._reader = Reader()
        _create_own_database(settings)
        database = Database(settings, keep_open=True)
        self.journal = Journal(settings, chain, database, self.metrics)
        self._holder = Holder(database, self.metrics)
        self._keeps_bodies = settings.history.body_days > 0
        self.is_proxy_peer = _membership_test(settings.proxy_peers)
        self._is_allowed = _membership_test(settings.allowed_clients)
        self._is_skipped = _membership_test(settings.skip_networks)
        self._replies = next((step for step in chain.filters if isinstance(step, Replies)), None)
        self.is_forged_result = forged_result_test(chain.settings)

    def admits(self, transport: asyncio.BaseTransport, client: str | None) -> bool:
        """`client` is the address in a PROXY header, if there was one."""
        peer = transport.get_extra_info("peername")
        if isinstance(peer, str | bytes):
            return True  # A Unix socket is guarded by its file's permissions.
        if peer is None:
            return False  # Gone already.
        if not (allowed := self._is_allowed(client or peer[0])):
            log.warning("turned away %s, which is not in allowed_clients", client or peer[0])
        return allowed

    async def judge(
        self,
        listener: str,
        envelope: Envelope,
        raw: bytes,
        *,
        picked_up: bool,
        queued: bool = False,
        is_whole: bool = True,
    ) -> Outcome:
        """An outcome with a reply is settled: refused, held or deferred. Other mail goes on.

        The site's own mail gets no verdict. Only Postfix's word makes it the site's own; nothing
        in the message can. `picked_up` is for mail from the sendmail command.
        """
        shadow = self.settings.shadow
        # The log must not claim an action that was not taken.
        outcome = Outcome(f"{listener} shadow=yes" if shadow else listener, envelope, len(raw))
        if picked_up or envelope.login or self._is_skipped(envelope.client_address):
            if self._replies:
                self._replies.note_outgoing(envelope, raw)
            return outcome
        message, start = Message(raw, self.settings.subject_tag), time.perf_counter()
        if len(raw) >= MIDDLING_BYTES:
            await self._reader.read(message)
        # Refusing queued mail would bounce it to a forged sender.
        verdict = await self.chain.judge_message(envelope, message, may_reject=not queued)
        outcome.time_ns, outcome.seconds = time.time_ns(), time.perf_counter() - start
        outcome.subject = message.subject
        outcome.author = message.header(b"from")
        outcome.message_id = message.fields.get(b"message-id", (b"",))[0]
        if self._keeps_bodies and is_whole:
            outcome.body = raw
        if verdict.action is Action.QUARANTINE and not (is_whole and envelope.recipients):
            verdict = verdict._replace(action=Action.TAG)  # It could never be released as it was.
        outcome.verdict = verdict
        if verdict.action is Action.REJECT and not shadow:
            outcome.reply = SPAM_REFUSAL
        elif verdict.action is Action.QUARANTINE and not shadow:
            await self._holder.hold(outcome, verdict, message)
        return outcome

    def subject_tag(self, verdict: Verdict) -> str:
        return "" if verdict.action is Action.ACCEPT else self.chain.settings.subject_tag


def _create_own_database(settings: SiteSettings) -> None:
    """Or each worker would load Alembic while mail waits. A failure shows at the first write."""
    database = Database(settings)
    with suppress(PostlionError, OSError):
        if settings.history.days and not database.exists():
            with database.reading():
                pass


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
