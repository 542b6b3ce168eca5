"""Write mail, and judge it with a chain made from settings."""

import asyncio
from email.message import EmailMessage
from email.policy import SMTP
from pathlib import Path

from postlion.cli.config import Config
from postlion.filters.chain import Chain
from postlion.filters.verdict import Finding, Verdict
from postlion.mail.envelope import Envelope, MailPath


def letter(author="Li <li@sender.test>", *headers: str, body="See you on Friday.") -> bytes:
    lines = [*headers, f"From: {author}", "To: wang@site.test", "Subject: Friday"]
    return "\r\n".join([*lines, "Content-Type: text/plain; charset=utf-8", "", body, ""]).encode()


def with_files(files: dict[str, bytes], body="", kind="application/octet-stream") -> bytes:
    message = EmailMessage(SMTP)
    message["From"], message["To"] = "li@sender.test", "wang@site.test"
    message.set_content(body)
    for name, data in files.items():
        message.add_attachment(data, *kind.split("/"), filename=name or None)
    return message.as_bytes()


def envelope(sender="li@sender.test", client="192.0.2.1", to=("wang@site.test",)) -> Envelope:
    recipients = [MailPath(address) for address in to]
    return Envelope(client, helo="mx.sender.test", sender=MailPath(sender), recipients=recipients)


class Site:
    def __init__(self, state_dir: Path, *chain: object, **settings: object) -> None:
        """The keywords are keys of the YAML file."""
        config = {"state_dir": state_dir, **({"chain": list(chain)} if chain else {}), **settings}
        self.chain = Chain(Config.model_validate(config))

    def judge(self, raw: bytes, sent: Envelope | None = None) -> Verdict:
        return asyncio.run(self.chain.judge(sent or envelope(), raw))

    def finding(self, raw: bytes, sent: Envelope | None = None) -> Finding | None:
        """The last one, with no filter having failed."""
        findings = self.judge(raw, sent).findings
        assert not any(finding.failed for finding in findings), findings
        return findings[-1] if findings else None
