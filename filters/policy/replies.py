"""`replies`: credit for answering a message that a local user sent.

A Message-ID counts only from a domain that it was sent to, since archives publish them.
"""

import logging
import re
import time
from collections.abc import Iterator, Sequence

from postlion import PostlionError
from postlion.filters.policy.options import RepliesOptions
from postlion.filters.sender.addresses import domain_of
from postlion.filters.sender.author import sole_author
from postlion.filters.verdict import Finding, Mark
from postlion.mail.envelope import Envelope
from postlion.mail.headers import read_fields
from postlion.mail.limits import Budget
from postlion.mail.message import Message
from postlion.store.sent import SentLog

log = logging.getLogger(__name__)

_MESSAGE_ID = re.compile(rb"<[^<>\s]{1,500}>")
_LATEST_REFERENCES = 4
_MOST_DOMAINS = 100
_DAY = 86_400


class Replies:
    name = "replies"

    def __init__(self, options: RepliesOptions, sent: SentLog) -> None:
        self._options = options
        self._sent = sent
        self._has_warned = False

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        if b"in-reply-to" not in message.fields and b"references" not in message.fields:
            return None
        if not self._sent.has_any(_answered(message), time.time() - self._options.days * _DAY):
            return None
        if any(Mark.UNAUTHENTIC in finding.marks for finding in earlier):
            return None
        return Finding(self.name, -float(self._options.credit), "it answers mail that we sent")

    def note_outgoing(self, envelope: Envelope, raw: bytes) -> None:
        """Never raises: the site's own mail must not wait for this."""
        fields = read_fields(raw, 0, len(raw), Budget())[0]
        message_id = _MESSAGE_ID.search(fields.get(b"message-id", [b""])[0])
        # An absence notice answers spam too.
        is_automatic = fields.get(b"auto-submitted", [b""])[0].lower().startswith(b"auto-replied")
        if not message_id or is_automatic or not (envelope.sender and envelope.sender.address):
            return
        domains = list(dict.fromkeys(domain_of(path.address) for path in envelope.recipients))
        keys = [_key(message_id[0], domain) for domain in domains[:_MOST_DOMAINS] if domain]
        try:
            self._sent.note(keys, time.time())
        except PostlionError as error:
            if not self._has_warned:
                self._has_warned = True
                log.warning("replies will get no credit: %s", error)


def _answered(message: Message) -> Iterator[bytes]:
    if author := sole_author(message):
        parent, thread = (
            _MESSAGE_ID.findall(message.fields.get(name, [b""])[0])
            for name in (b"in-reply-to", b"references")
        )
        for message_id in dict.fromkeys(parent[:1] + thread[-_LATEST_REFERENCES:]):
            yield _key(message_id, author.domain)


def _key(message_id: bytes, domain: str) -> bytes:
    return message_id + domain.encode()
