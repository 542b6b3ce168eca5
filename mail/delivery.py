"""What delivery adds to a message. A Junk folder is full of it, and live mail has none."""

import re

from postlion.mail.headers import parameter
from postlion.mail.limits import Budget
from postlion.mail.mime import read_message

# Only these headers are evidence. Listing what a sender writes is safer than listing what the
# hops and filters after it might add.
SENDERS_HEADERS = frozenset({
    b"from", b"sender", b"reply-to", b"to", b"cc", b"message-id", b"in-reply-to", b"references",
    b"date", b"organization", b"user-agent", b"x-mailer", b"x-mimeole", b"x-priority",
    b"x-msmail-priority", b"importance", b"mime-version", b"content-type",
    b"content-language", b"thread-index", b"precedence", b"list-id",
    b"list-post", b"list-unsubscribe", b"list-unsubscribe-post", b"errors-to", b"feedback-id",
    b"auto-submitted", b"disposition-notification-to",
})  # fmt: skip
# Mail clients and mailing services add these. Their presence says more than their values.
SENDERS_MARKS = frozenset({
    b"accept-language", b"content-disposition", b"domainkey-signature", b"list-archive",
    b"list-help", b"mail-followup-to", b"mailing-list", b"priority", b"thread-topic",
    b"x-accept-language", b"x-campaign", b"x-campaign-id", b"x-campaignid", b"x-csa-complaints",
    b"x-feedback-id", b"x-job", b"x-kmail-message", b"x-mailgun-sid", b"x-mailman-version",
    b"x-mc-user", b"x-ms-has-attach", b"x-msfbl", b"x-php-originating-script", b"x-report-abuse",
    b"x-sender", b"x-ses-outgoing", b"x-sfmc-stack", b"x-sg-eid",
})  # fmt: skip

_VERDICT = r"(?:(?:possible|probable|suspected|likely) )?(?:spam|junk)|(?:疑似)?垃圾[邮郵]件"
_SUBJECT_TAG = re.compile(
    rf"(?:[\[{{(【*][* ]*+(?:{_VERDICT})[\d.,:?/()* -]{{0,20}}[\]}})】*]|SPAM:)\s*", re.I
)
_WRAPPER_MARK = b"x-spam-type"


def without_subject_tags(subject: str, our_tag: str) -> str:
    start = 0
    while True:
        if our_tag and subject.startswith(our_tag, start):
            start += len(our_tag) + subject.startswith(" ", start + len(our_tag))
        elif tag := _SUBJECT_TAG.match(subject, start):
            start = tag.end()
        else:
            return subject[start:]


def without_report_wrapper(raw: bytes) -> bytes:
    """The original of a stored message that SpamAssassin wrapped in its report."""
    if _WRAPPER_MARK in raw:
        for part in read_message(raw, Budget())[1]:
            declaration = part.fields.get(b"content-type", (b"",))[0]
            if (
                part.is_forwarded_message
                and parameter(declaration, _WRAPPER_MARK)[0] == b"original"
            ):
                return part.decode()
    return raw
