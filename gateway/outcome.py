"""What became of one message, and the row of history that tells it."""

import re
import socket
from dataclasses import dataclass

from postlion.filters.verdict import Action, Finding, Mark, Verdict
from postlion.mail.envelope import Envelope
from postlion.store.records import Record, pack_findings
from postlion.store.text import storable

UNSURE_WITHIN = 5.0  # Points from the tag threshold.
NOT_WORKED_OUT = "details are not kept for clearly good mail"

_LONGEST = 300  # Characters of one header or address.
_MOST_RECIPIENTS = 1000  # Postfix's default limit.
_HOST = storable(socket.gethostname())
_NEXT_QUEUE_ID = re.compile(r"(?:queued as |saved as |\bid=)([\w.-]+)", re.ASCII)


@dataclass(slots=True)
class Outcome:
    via: str
    envelope: Envelope
    size: int
    verdict: Verdict | None = None  # None for mail that passes unscored.
    time_ns: int = 0
    seconds: float = 0.0  # Spent on the verdict.
    subject: str = ""
    author: str = ""
    message_id: bytes = b""  # The header's whole value.
    body: bytes | None = None  # Where the history keeps it.
    quarantine_id: str = ""
    reply: str = ""  # In SMTP's terms. A milter has none for mail that it lets through.


def is_novel(verdict: Verdict) -> bool:
    return any(Mark.NOVEL in finding.marks for finding in verdict.findings)


def to_record(outcome: Outcome, verdict: Verdict) -> Record:
    envelope, novel = outcome.envelope, is_novel(verdict)
    is_unsure = abs(verdict.score - verdict.required) < UNSURE_WITHIN
    # Naming the deciding words costs more than all the rest of the history. Nobody asks why good
    # mail was delivered, and its words are better not kept.
    in_full = novel or is_unsure or verdict.action is not Action.ACCEPT
    findings = [
        (f.filter, f.points, _reason(f, in_full), f.tag_only, f.failed) for f in verdict.findings
    ]
    recipients = envelope.recipients[:_MOST_RECIPIENTS]
    next_queue_id = outcome.reply[:1] == "2" and _NEXT_QUEUE_ID.search(outcome.reply)
    message_id = outcome.message_id.partition(b">")[0].rpartition(b"<")[2].strip()
    return Record(
        outcome.time_ns,
        verdict.action.value,
        float(verdict.score),
        float(verdict.required),
        novel,
        is_unsure,
        _short(outcome.subject),
        _short(outcome.author),
        _short(envelope.sender.address) if envelope.sender else "",
        "\n".join([_short(path.address) for path in recipients]),
        _short(envelope.client_address),
        _short(envelope.helo),
        _short(envelope.queue_id),
        next_queue_id[1] if next_queue_id else "",
        _short(message_id.decode(errors="replace")),
        outcome.quarantine_id,
        outcome.size,
        verdict.model_version,
        _HOST,
        outcome.via,
        _short(outcome.reply),
        pack_findings(findings),
    )


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST and text.isprintable() else storable(text[:_LONGEST])


def _reason(finding: Finding, in_full: bool) -> str:
    if not in_full and callable(finding.why):
        return NOT_WORKED_OUT
    try:
        return storable(finding.reason)
    except Exception as error:  # A plug-in's, perhaps. The verdict stands without it.
        return f"the reason could not be worked out: {type(error).__name__}"
