"""Broken MIME and odd charsets, read as a mail client would."""

import base64
import json
import quopri
from email.message import EmailMessage
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postlion.filters.features import features_of
from postlion.mail.limits import Limit
from postlion.mail.message import Message
from support.mailbox import mail

CASES = Path(__file__).parent / "cases"
NOTICE = "下周三的项目评审会改到三楼会议室，请提前准备好材料"


def multipart(*parts: str, kind: str = "mixed", boundary: str = "b") -> str:
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{kind}; boundary="{boundary}"\n\n{body}--{boundary}--\n'


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("name", "expected"), json.loads((CASES / "expected.json").read_bytes()).items()
)
def test_case(operator, name, expected, line_end):
    raw = (CASES / name).read_bytes().replace(b"\n", line_end)
    view = json.loads(operator.run("inspect", "-", stdin=raw))
    for key, items in expected.items():
        for item in items:
            assert (item in view[key.removeprefix("not ")]) != key.startswith("not "), (key, view)


@pytest.mark.parametrize(
    ("label", "codec"),
    [("gb2312", "gb18030"), ("cp936", "gbk"), ("hz-gb-2312", "hz"), ("utf-7", "utf-7"),
     ("UTF-16", "utf-16"), ("us-ascii", "gbk"), ("", "utf-8"), ("x-unknown", "gbk")],
)  # fmt: skip
def test_charset_labels(label, codec):
    head = f'Content-Type: text/plain; charset="{label}"\nContent-Transfer-Encoding: base64\n\n'
    assert Message(head.encode() + base64.encodebytes(NOTICE.encode(codec))).text == NOTICE


def test_unlabelled_text_is_detected_after_a_long_ascii_opening():
    assert Message(b"\n" + b"plain words " * 500 + NOTICE.encode() * 100).text.endswith(NOTICE)


@pytest.mark.parametrize(
    "body",
    [
        "aGVsbG8gdGhlcmU",
        "aGVsbG8g\n\ndGhlcmU=",
        "aGVsbG8=IHRoZXJl",
        "aGVs!bG8gdGhl*cmU=",
        "hello there",
    ],
)
def test_damaged_base64(body):
    assert Message(f"Content-Transfer-Encoding: BASE64 \n\n{body}".encode()).text == "hello there"


@pytest.mark.parametrize(
    "source",
    [
        multipart("\nthe pitch").removesuffix("--b--\n"),
        multipart("Content-Type: text/plain\n\nthe pitch").replace('; boundary="b"', ""),
        multipart("Content-Type: text/plain\n\nthe pitch").replace('"b"', '"other"'),
        multipart("\nthe pitch").replace("\n--b\n", "\n  --b  \n"),
        multipart("the pitch"),
        multipart(multipart("\nthe pitch", boundary="bb")),
        multipart(multipart("\nthe pitch")),
        multipart("") + "--b\n\nthe pitch\n",
        multipart("X-Broken: one\ntwo\nContent-Transfer-Encoding: base64\n\ndGhlIHBpdGNo"),
        "Content-Type: image/png\nContent-Type: text/html\n\n<b>the</b> pitch",
        "Content-Type: text/plain\n" + multipart("\nthe pitch"),
        "Content-Type: nonsense\n\nthe pitch",
        "\ufeffFrom li@sender.test Mon Jan  4 08:00:00 2027\nSubject: x\n\nthe pitch",
        multipart("\nlunch?", "Content-Type: text/html\n\nthe pitch", kind="alternative"),
        multipart("Content-Type: text/html\n\nthe pitch", "\nlunch?", kind="alternative"),
        multipart("\nthe pitch", "Content-Type: text/html\n\n<img src=a>", kind="alternative"),
    ],
)
def test_the_reader_sees_the_pitch_and_nothing_else(source):
    assert Message(source.encode()).text == "the pitch"


@pytest.mark.parametrize(
    "parameter",
    [
        "filename*=utf-8''%E6%8A%A5%E4%BB%B7.pdf",
        "filename*0*=gbk'zh'%B1%A8%BC;\n filename*1*=%DB; filename*2=\".pdf\"",
        'filename="=?utf-8?B?5oql5A==?=\n =?utf-8?B?u7cucGRm?="',
        'size=3; FILENAME="报价.pdf"',
    ],
)
def test_file_names(parameter):
    part = f"Content-Type: application/pdf\nContent-Disposition: attachment; {parameter}\n\nxx"
    assert Message(multipart(part).encode()).attachments == ["报价.pdf"]


@pytest.mark.parametrize(
    "tag",
    [
        "[SPAM] ",
        "***SPAM*** ",
        "*****SPAM***** ",
        "{Spam?} ",
        "[SPAM 7.3] [SPAM] ",
        "【垃圾邮件】",
        "<ours> ",
    ],
)
def test_subject_tags_are_not_part_of_the_subject(tag):
    assert Message(mail("hi", subject=f"{tag}[staff] lunch"), "<ours>").subject == "[staff] lunch"


TEXTS = st.text(
    st.characters(codec="gb2312", exclude_categories=["C", "Z"]), min_size=1, max_size=30
)


@given(
    st.lists(TEXTS, min_size=1, max_size=4), st.sampled_from(["base64", "quoted-printable", "8bit"])
)
def test_what_the_standard_library_writes_is_read_back(texts, encoding):
    written = EmailMessage()
    written.set_content(texts[0], cte=encoding)
    for text in texts[1:]:
        written.add_attachment(text, cte=encoding, disposition="inline")
    written.add_attachment(b"\0\1", "application", "pdf", filename="季度报告" * 9 + ".pdf")
    message = Message(written.as_bytes())
    assert message.text.split("\n") == texts
    assert message.attachments == ["季度报告" * 9 + ".pdf"]


@given(
    TEXTS, st.sampled_from(["gb18030", "utf-8"]), st.sampled_from(["base64", "quoted-printable"])
)
def test_features_do_not_depend_on_charset_or_transfer_encoding(text, charset, encoding):
    def encoded(charset, encoding, encode):
        head = f"Content-Type: text/plain; charset={charset}\nContent-Transfer-Encoding: {encoding}"
        features = features_of(Message(f"{head}\n\n".encode() + encode(text.encode(charset))))[1]
        return [group.tolist() for group in features]

    encode = base64.encodebytes if encoding == "base64" else quopri.encodestring
    assert encoded(charset, encoding, encode) == encoded("utf-8", "8bit", bytes)


FRAGMENTS = [
    b"Content-Type: multipart/alternative; boundary=b\n", b"Content-Type: text/html; charset=",
    b"Content-Type: message/rfc822\n", b"Content-Transfer-Encoding: base64\n", b"utf-7", b"utf-16",
    b"+2AA-", b"--b\n", b"--b--", b"\n", b"\r\n", b"Subject: =?", b"?b?", b"?=", b"; name*0*=",
    b"<a href='http://xn--", b"<p style='color:rgb(", b"<style>", b"&#xD800;", b"\x1b$B", b"www.",
    b"Message-ID: <[", b"From: (\"", b"'", "微*信".encode(),
]  # fmt: skip


@given(st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=8), max_size=40).map(b"".join))
def test_reading_any_bytes_never_raises(raw):
    message = Message(raw)
    assert len(features_of(message)[1].text) > 0
    assert len(message.identity) == 16
    json.dumps([message.tokens, message.attachments], ensure_ascii=False).encode()


def nested(depth: int) -> str:
    source = "\nthe pitch"
    for level in range(depth):
        source = multipart(source, boundary=f"b{level}x")
    return source


@pytest.mark.parametrize(
    ("limit", "source"),
    [
        (Limit.PARTS, multipart(*["\nthe pitch"] * 10_000)),
        (Limit.NESTING, nested(200)),
        (Limit.FIELD_BYTES, f"X-Long: {'x' * 50_000}\n\nthe pitch"),
        (Limit.HEADER_BYTES, "X-Many: x\n" * 200_000 + "\nthe pitch"),
        (Limit.CHARACTERS, "\nthe pitch" + " word" * 100_000),
        (Limit.TEXT_BYTES, "\nthe pitch" + " " * 5_000_000),
        (Limit.LINKS, "\nthe pitch" + " http://a.example" * 3_000),
        (Limit.ATTRIBUTES, "Content-Type: text/html\n\nthe pitch<p" + " a=b" * 60_000),
        (Limit.HTML_TAGS, "Content-Type: text/html\n\nthe pitch" + "<br>" * 60_000),
    ],
    ids=lambda value: value.name if isinstance(value, Limit) else "",
)
def test_past_a_limit_mail_is_scored_on_what_was_read(operator, limit, source):
    assert "the pitch" in Message(source.encode()).text
    finding = operator.check(source.encode())["findings"][-1]
    assert (finding["filter"], finding["points"]) == ("limits", 0)
    assert str(limit) in finding["reason"]


def test_attachments_are_not_decoded(monkeypatch):
    decoded = []
    monkeypatch.setattr(
        "postlion.mail.mime.decode_transfer", lambda data, _: decoded.append(data) or data
    )
    features_of(Message(multipart("\nhello", "Content-Type: application/pdf\n\nAAAA").encode()))
    assert decoded == [b"hello"]


def test_lines_may_end_in_cr_alone():
    message = Message(b"Subject: one\r\rtwo\rthree\r")
    assert (message.subject, message.text) == ("one", "two\nthree")


def test_an_attached_eml_file_is_a_forwarded_message():
    outer = b"Content-Type: application/octet-stream; name=fwd.eml\n\n"
    assert Message(outer + b"Subject: one\n\ntwo").text == "one\ntwo"


@pytest.mark.parametrize("name", ["陈经理", "刘洋", "李娜", "客服"])
@pytest.mark.parametrize("codec", ["gbk", "utf-8"])
def test_a_short_raw_header_is_read_in_the_light_of_the_bodys_charset(name, codec):
    raw = b"Subject: %b\nContent-Type: text/plain; charset=gbk\n\n" % name.encode(codec)
    assert Message(raw).subject == name
