"""The starter, the disguise filter, and what the fast path may and may not see."""

import hashlib
import smtplib

import pytest

from postlion.filters.features import FEATURES_VERSION, features_of
from postlion.filters.starter_model import FOLDER
from postlion.mail.message import Message
from support import REPO, sample
from support.mailbox import HAM_WORDS, SPAM_WORDS, ham, mail, spam, words
from support.milter import MilterClient

DELIVERY = (
    "Return-Path: <bounce@sender.test>\nDelivered-To: wang@site.test\nX-Original-To: w@site.test\n"
    "Received: from mx.site.test by imap.site.test with LMTP\nX-Spam-Flag: YES\n"
    "X-Spam-Status: Yes, score=31\nX-Rspamd-Action: add header\nX-Other-Filter: junk\n"
)
PITCH = "本公司长期代开各类增值税发票，点数优惠，可验证后付款，欢迎来电咨询。"


def test_features_change_only_with_their_version():
    """If this fails, raise FEATURES_VERSION and rebuild the starter, or undo the change."""
    digest = hashlib.sha256()
    for path in sorted(
        [*(REPO / "tests/mail/cases").glob("*.eml"), *(REPO / "samples").glob("*.eml")]
    ):
        message = Message(path.read_bytes())
        digest.update(b"".join([message.identity, *(g.tobytes() for g in features_of(message)[1])]))
    assert (FEATURES_VERSION, digest.hexdigest()[:16]) == (1, "6792528c278e29ba")


def test_the_starter_is_under_five_megabytes():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 5_000_000


def test_the_starter_spares_ordinary_mail_that_it_never_saw(operator):
    files = (REPO / "starter/mail/held-out").iterdir()
    texts = [text.strip() for path in files for text in path.read_text("utf-8").split("\n%%")]
    parts = (text.partition("\n") for text in texts[::2] if text)
    actions = [operator.check(mail(body, subject))["action"] for subject, _, body in parts]
    assert len(actions) > 100
    assert actions.count("accept") >= 0.98 * len(actions)


def test_the_starter_never_rejects(operator):
    verdict = operator.check(sample("zh-spam"))
    assert verdict["score"] > 15
    assert verdict["action"] == "tag"


def test_the_starter_ignores_headers(operator):
    with_more = mail(PITCH, headers="X-Mailer: Bulk 3\nList-Id: <a.test>\n")
    assert operator.check(with_more)["score"] == operator.check(mail(PITCH))["score"]


def test_the_reason_names_words_as_a_person_would(operator):
    reason = operator.check(mail("代幵發*票，优★惠 PаyPal"))["findings"][0]["reason"]
    assert "发票" in reason
    assert "优惠" in reason


def test_homophones_keep_most_of_the_score(operator):
    swapped = PITCH.replace("代开", "带凯").replace("发票", "法漂").replace("优惠", "忧会")
    assert operator.check(mail(swapped))["action"] == "tag"


def test_what_delivery_adds_is_no_feature(trained):
    delivered = spam("new", headers=DELIVERY, subject="***SPAM*** note")
    assert trained.check(delivered)["score"] == trained.check(spam("new"))["score"]


@pytest.mark.parametrize("layout", ["{pitch}\n{padding}", "{padding}\n{pitch}"])
def test_padding_does_not_hide_a_pitch(trained, layout):
    padding = words(HAM_WORDS, 0, 3000)
    verdict = trained.check(mail(layout.format(pitch=words(SPAM_WORDS, 0, 60), padding=padding)))
    assert verdict["action"] == "tag"
    assert "of a long text" in verdict["findings"][0]["reason"]
    assert trained.check(mail(padding))["action"] == "accept"


def test_blank_space_does_not_push_the_pitch_out_of_reach(trained):
    blank = " \n" * 5000
    assert trained.check(mail(f"hi{blank}{words(SPAM_WORDS, 0, 60)}{blank}bye"))["action"] == "tag"


def disguise_points(operator, raw):
    return sum(f["points"] for f in operator.check(raw)["findings"] if f["filter"] == "disguise")


def test_disguise_is_evidence(operator):
    assert disguise_points(operator, mail(PITCH)) == 0
    assert disguise_points(operator, mail("发*票优*惠，付*款")) == 2
    assert disguise_points(operator, mail("电话一三八〇〇一三八〇〇〇")) == 1


def test_hidden_text_is_evidence_but_a_preheader_or_a_second_layout_is_not(operator):
    text = words(HAM_WORDS, 0, 35)
    hidden = f'<div style="display:none">{text}</div>'
    assert disguise_points(operator, mail(f"<p>Sale</p>{hidden}", kind="html")) > 0
    assert disguise_points(operator, mail(f"{hidden}<p>Sale</p>", kind="html")) == 0
    assert disguise_points(operator, mail(f"<p>{text}</p>{hidden}", kind="html")) == 0


def test_check_smtp_and_milter_give_one_score(trained, start_gateway, sink):
    gateway = start_gateway(
        state_dir=trained.state, chain=trained.settings["chain"], subject_tag="[x]"
    )
    folded = ham(0, headers="X-Mailer:  two\n\tlines\nX-Spam-Flag: YES\n").replace(b"\n", b"\r\n")
    for raw in (folded, sample("zh-spam"), sample("en-ham")):
        score = trained.check(raw.replace(b"\r\n", b"\n"))["score"]
        with smtplib.SMTP("127.0.0.1", gateway.port, "client.test") as smtp:
            smtp.sendmail("li@sender.test", "wang@site.test", b"Received: by mx\r\n" + raw)
        assert float(sink.next_message().header("X-Spam-Score")[0]) == score
        assert float(MilterClient(gateway.milter_port).send(raw)[1]["X-Spam-Score"]) == score
