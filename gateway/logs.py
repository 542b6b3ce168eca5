"""The gateway's log: one line for each event, on standard error, as text or as JSON.

It holds no content of any message, and so no subject and no finding's reason.
"""

import json
import logging
import os
import time
from datetime import UTC, datetime

from postlion.gateway.outcome import Outcome
from postlion.store.text import storable

# The journal stamps each line itself.
_STAMPED = "JOURNAL_STREAM" not in os.environ
_as_json = False


def start_logging() -> None:
    logging.basicConfig(
        level=logging.WARNING, format="%(message)s", handlers=[_LineHandler()], force=True
    )
    logging.getLogger("postlion").setLevel(logging.INFO)
    logging.getLogger("mail.log").setLevel(logging.ERROR)  # aiosmtpd's log quotes its clients.


def set_format(log_format: str) -> None:
    global _as_json
    _as_json = log_format == "json"


def log_outcome(outcome: Outcome) -> None:
    """Without the logging module, which costs more than the rest of a milter exchange."""
    if _as_json:
        _write_object("info", _as_fields(outcome))
    else:
        _write_line(_as_text(outcome))


def _as_text(outcome: Outcome) -> str:
    envelope, verdict, reply = outcome.envelope, outcome.verdict, outcome.reply
    if verdict is None:
        action, evidence = "skip", ""
    else:
        action = f"{verdict.action} score={verdict.score:.2f}"
        tests = ",".join(
            [f"{f.filter}:{'failed' if f.failed else f'{f.points:.2f}'}" for f in verdict.findings]
        )
        evidence = f" tests={tests or 'none'} model={verdict.model_version}"
    sender, recipient = _parties(outcome)
    return (
        f"{action} id={_word(envelope.queue_id) or '-'}"
        f" client={_word(envelope.client_address) or '-'}"
        f" from=<{_word(sender)}> to=<{_word(recipient)}> nrcpt={len(envelope.recipients)}"
        f" size={outcome.size}{evidence} via={outcome.via}"
        f"{f' reply={reply[:200]!r}' if reply else ''}"
    )


def _as_fields(outcome: Outcome) -> dict[str, object]:
    envelope, verdict = outcome.envelope, outcome.verdict
    sender, recipient = _parties(outcome)
    fields: dict[str, object] = {
        "action": verdict.action if verdict else "skip",
        "id": storable(envelope.queue_id[:256]),
        "client": storable(envelope.client_address[:256]),
        "from": storable(sender[:256]),
        "to": storable(recipient[:256]),
        "nrcpt": len(envelope.recipients),
        "size": outcome.size,
        "via": outcome.via,
        "reply": outcome.reply[:200],
    }
    if verdict:
        tests = {f.filter: None if f.failed else float(f.points) for f in verdict.findings}
        fields |= {"score": float(verdict.score), "tests": tests, "model": verdict.model_version}
    return fields


def _parties(outcome: Outcome) -> tuple[str, str]:
    sender, recipients = outcome.envelope.sender, outcome.envelope.recipients
    return sender.address if sender else "", recipients[0].address if recipients else ""


def _word(text: str) -> str:
    """A quoted address may hold spaces, and so could pose as further fields."""
    return text[:256].replace(" ", "\\x20")


class _LineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        level = record.levelname.lower()
        if _as_json:
            _write_object(level, {"message": self.format(record)})
            return
        text = f"{level}: " * (record.levelno > logging.INFO) + self.format(record)
        # Later lines are indented, so that none can pass for an event of its own.
        for line in text.replace("\n", "\n  ").split("\n"):
            _write_line(line)


def _write_line(text: str) -> None:
    _write((time.strftime("%Y-%m-%d %H:%M:%S ") if _STAMPED else "") + storable(text))


def _write_object(level: str, fields: dict[str, object]) -> None:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    _write(json.dumps({"time": now, "level": level} | fields))


def _write(line: str) -> None:
    try:
        os.write(2, f"{line}\n".encode())
    except OSError:
        return  # A full log disk must not stop the mail.
