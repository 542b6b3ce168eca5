import email.policy

import pytest

from postlion.mail.splice import replace_verdict

OURS = b"X-Spam-Flag: YES\r\n"


def spliced(raw: bytes, tag: str = "") -> bytes:
    return b"".join(replace_verdict(raw, [(b"X-Spam-Flag", b"YES")], tag))


@pytest.mark.parametrize(
    "raw",
    [
        b"",
        b"A: b\r\n",
        b"\r\nX-Spam-Flag: body\r\n",
        b"A:  b \r\n\t c\r\nB:\xff\r\n\r\nX-Spam-Flag: body\r\n",
        b"X-Spammer: a\r\nOld-X-Spam-Flag: b\r\n X-Spam-Flag: folded\r\n\r\n",
    ],
)
def test_other_bytes_are_kept(raw):
    assert spliced(raw) == OURS + raw


def test_earlier_verdicts_go_with_their_folded_lines():
    raw = (
        b"X-Spam-Flag: NO\r\nA: b\r\nx-SPAM-report : 1\r\n\t2\r\n 3\r\nX-Spam-Level:\r\n\r\nhi\r\n"
    )
    assert spliced(raw) == OURS + b"A: b\r\n\r\nhi\r\n"


def test_indented_first_line_cannot_extend_our_header():
    assert spliced(b" NO\r\n") == OURS + b"\r\n NO\r\n"


@pytest.mark.parametrize("tag", ["[SPAM]", "【垃圾邮件】", "【" + "很长的标记" * 7 + "】"])
@pytest.mark.parametrize(
    ("header", "subject"),
    [
        (b"Subject: Hello\r\n", " Hello"),
        (b"SUBJECT:\r\n two\r\n lines\r\n", " two lines"),
        (b"Subject: =?gbk?b?t6LGsQ==?=\r\n", " 发票"),
        (b"Subject: " + b"x" * 989 + b"\r\n", " " + "x" * 989),
        (b"Subject:\r\n", ""),
        (b"", ""),
    ],
    ids=["plain", "folded", "encoded", "longest", "empty", "missing"],
)
def test_reader_sees_the_tag_before_the_subject(tag, header, subject):
    tagged = spliced(b"A: b\r\n" + header + b"\r\nSubject: body\r\n", tag)
    message = email.message_from_bytes(tagged, policy=email.policy.default)
    assert message.get_all("Subject") == [tag + subject]
    assert tagged.isascii()
    assert tagged.endswith(b"\r\n\r\nSubject: body\r\n")
    assert max(map(len, tagged.splitlines())) <= 998


def test_subject_is_tagged_once():
    once = spliced(b"Subject: Hello\r\n\r\n", "[SPAM]")
    assert spliced(once, "[SPAM]") == once
