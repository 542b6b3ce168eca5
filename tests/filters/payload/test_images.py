import base64
import io
import os
from pathlib import Path

import pytest
import zxingcpp
from PIL import Image, ImageDraw, ImageFont

from postlion import PostlionError
from postlion.filters.payload import images
from postlion.filters.verdict import Action
from support.dns import NameServer
from support.evidence import Site, with_files

SPAM = "本公司代开各类增值税发票\n点数优惠，可验证后付款\n无抵押贷款，当天放款，请加微信"
FONT = Path("/usr/share/fonts/truetype/wqy/wqy-microhei.ttc")
PATIENT = {"filter": "images", "seconds": 60}


@pytest.fixture(scope="module")
def font() -> str:
    if not FONT.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Debian's fonts-wqy-microhei")
    return str(FONT)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("state"), PATIENT, "tsvm-nb", filter_timeout=60)


def saved(picture: Image.Image, kind="PNG") -> bytes:
    picture.save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def poster(text: str, font: str, background=(255, 255, 255, 255)) -> bytes:
    picture = Image.new("RGBA", (520, 150), background)
    ImageDraw.Draw(picture).text((15, 15), text, "black", ImageFont.truetype(font, 24), spacing=14)
    return saved(picture)


def qr_code(text: str) -> bytes:
    code = zxingcpp.create_barcode(text, zxingcpp.BarcodeFormat.QRCode)
    return saved(Image.fromarray(code.to_image(scale=4)))


def mail(picture: bytes, body="") -> bytes:
    return with_files({"": picture}, body, "image/png")


def test_picture_of_spam_is_tagged_and_picture_of_ham_is_not(site, font):
    verdict = site.judge(mail(poster(SPAM, font, background=(0, 0, 0, 0))))
    assert verdict.action is Action.TAG
    assert "增值税发票" in verdict.findings[0].reason
    verdict = site.judge(mail(poster("周五的会议改到下午三点\nThe minutes are on the wiki", font)))
    assert verdict.action is Action.ACCEPT
    assert "minutes are on the wiki" in verdict.findings[0].picture_text


def test_link_in_a_qr_code_reaches_the_blocklist(tmp_path):
    with NameServer(tmp_path, {}, {"bad.test.dbl.test": "127.0.1.2"}) as dns:
        dnsbl = {"filter": "dnsbl", "domains": ["dbl.test"]}
        site = Site(tmp_path, PATIENT, dnsbl, dns={"servers": [dns.address]}, filter_timeout=60)
        assert "bad.test is on" in site.finding(mail(qr_code("https://pay.bad.test/1"))).reason


def test_picture_embedded_in_html(site):
    source = base64.encodebytes(qr_code("https://bad.test/"))
    raw = b'Content-Type: text/html\r\n\r\n<img src="data:image/png;base64,%b">' % source
    assert "https://bad.test/" in site.judge(raw).findings[0].picture_text


def test_what_is_left_alone(site, font):
    code = qr_code("https://bad.test/")
    for raw in (
        mail(code, body="A long letter. " * 20),
        mail(poster("Acme Ltd", font)),
        mail(code[:100]),
        mail(saved(Image.open(io.BytesIO(code)), "TIFF")),
        mail(saved(Image.new("1", (5000, 20)))),
    ):
        assert [finding.filter for finding in site.judge(raw).findings] == ["tsvm-nb"]


@pytest.mark.parametrize("limit", [{"max_pixels": 5000}, {"seconds": 1e-9}])
def test_limits(tmp_path, limit):
    site = Site(tmp_path, PATIENT | limit, filter_timeout=60)
    assert site.finding(mail(qr_code("https://bad.test/"))) is None


def test_text_from_a_picture_cannot_reject(site, monkeypatch):
    scorer = site.chain.filters[1]
    check = scorer.check
    monkeypatch.setattr(scorer, "check", lambda *a: check(*a)._replace(points=99, tag_only=False))
    assert site.judge(mail(b"", body=SPAM)).action is Action.REJECT
    assert site.judge(mail(qr_code(SPAM))).action is Action.TAG


def test_missing_extra_is_reported_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "find_spec", lambda name: None)
    with pytest.raises(PostlionError, match=r"pip install '\.\[images\]'"):
        Site(tmp_path, "images")
