import asyncio
import time
import zlib

import pytest

from postlion import PostlionError
from postlion.filters.campaigns import campaign, fingerprint
from postlion.filters.chain import Chain
from postlion.filters.settings import ChainSettings
from postlion.filters.verdict import Action
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message
from postlion.store.fingerprints import FILE
from postlion.train.campaigns import fingerprints
from postlion.train.corrections import Teacher
from support import wait_for
from support.campaigns import PITCHES, mail, pitch

FOOTER = (
    "Harbour Freight Partners is registered in Scotland, and its office is at the old customs "
    "house on the quay. We plant a tree for every container that we ship, and we ask you to think "
    "of the forests before printing. Our terms of carriage apply to every booking that we accept."
)


class Site:
    def __init__(self, state_dir, **settings):
        self.settings = ChainSettings(state_dir=state_dir, **settings)
        self.teacher, self.chain = Teacher(self.settings), Chain(self.settings)

    def report(self, text, is_spam=True, user=""):
        self.teacher.learn([mail(text, "The first one")], is_spam, user)

    def judge(self, raw):
        self.chain.refresh()
        return asyncio.run(self.chain.judge(Envelope(), raw))

    def finding(self, text, subject="Another subject", **headers):
        findings = self.judge(mail(text, subject, **headers)).findings
        assert not any(finding.failed for finding in findings)
        return next((finding for finding in findings if finding.filter == "campaign"), None)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.mark.parametrize("kind", PITCHES)
def test_one_report_catches_its_own_run_and_no_other(site, kind):
    site.report(pitch(kind, 0))
    for seed in range(1, 6):
        assert 'campaign "The first one"' in site.finding(pitch(kind, seed)).reason
    assert not any(site.finding(pitch(other, 1)) for other in PITCHES if other != kind)


@pytest.mark.parametrize(
    ("kind", "disguise"),
    [
        ("invoices", lambda text: text.translate(str.maketrans("发开税优验", "發幵稅悠艳"))),
        ("casino", "★".join),
        ("parcel", lambda text: text.replace("e", "е").replace("a", "a\u200b")),
        ("parcel", lambda text: f"xq zzvk plorm\n\n{text}\n{FOOTER * 20}"),
    ],
)
def test_disguises_do_not_hide_a_variant(site, kind, disguise):
    site.report(pitch(kind, 0))
    assert site.finding(disguise(pitch(kind, 1)))


def test_a_ham_like_variant_is_tagged_but_never_rejected(tmp_path):
    site = Site(tmp_path, thresholds={"tag": 5, "reject": 6})
    variant = mail(pitch("minutes", 1))
    assert site.judge(variant).score < 0
    site.report(pitch("minutes", 0), user="li")
    verdict = site.judge(variant)
    assert verdict.action is Action.TAG
    assert sum(f.points for f in verdict.findings if f.filter != "corrections") > 6


def test_a_running_gateway_tags_the_variants_of_a_new_report(site, start_gateway, sink):
    gateway = start_gateway(state_dir=site.settings.state_dir)

    def flag(seed):
        gateway.send(mail(pitch("minutes", seed)).replace(b"\n", b"\r\n"))
        return sink.next_message().header("X-Spam-Flag")[0]

    assert flag(1) == "NO"
    site.report(pitch("minutes", 0), user="li")
    wait_for(lambda: flag(2) == "YES", gateway.log)
    wait_for(lambda: "campaign:" in gateway.log(), gateway.log)


def test_an_allowed_sender_stays_allowed(tmp_path):
    site = Site(tmp_path, allow=["a@sender.example"])
    site.report(pitch("minutes", 0))
    assert site.finding(pitch("minutes", 1))
    assert site.judge(mail(pitch("minutes", 1))).action is Action.ACCEPT


@pytest.mark.parametrize(
    ("layout", "subject", "headers"),
    [
        ("Is this real?\n\n{quoted}", "A question", {}),
        ("Is this real?\n\nOn Monday, Ann wrote:\n{plain}", "Re: Notice", {}),
        ("这是真的吗？\n------ 原始邮件 ------\n{plain}", "回复：Notice", {}),
        ("Is this real?\n\nFrom: Ann\nSent: Monday\n\n{plain}", "RE: Notice", {}),
        ("Is this real?\n{plain}", "Re: Notice", {"In_Reply_To": "<1@sender.example>"}),
        ("{plain}", "Fwd: Notice", {}),
    ],
)
def test_quoting_the_spam_is_no_variant(site, layout, subject, headers):
    site.report(plain := pitch("parcel", 0))
    text = layout.format(plain=plain, quoted="> " + plain.replace("\n", "\n> "))
    assert not site.finding(text, subject, **headers)


def test_posing_as_a_reply_does_not_hide_a_variant(site):
    site.report(pitch("parcel", 0))
    assert site.finding(pitch("parcel", 1), "Re: your parcel")
    assert site.finding(pitch("parcel", 1), In_Reply_To="<1@sender.example>")


@pytest.mark.parametrize("text", ["Please see the attached invoice.", "请查收附件，谢谢。", ""])
def test_very_short_texts_do_not_match(site, text):
    site.report(text)
    assert not site.finding(text)


@pytest.mark.parametrize(
    "spam",
    [
        f"Cheap watches!\n-- \n{FOOTER}",
        f"Cheap watches!\nThis message is confidential. {FOOTER}",
        f"Genuine luxury watches at a tenth of the price, sent free while stocks last\n\n{FOOTER}",
    ],
)
def test_a_shared_footer_does_not_match(site, spam):
    site.report(spam)
    assert not site.finding("See you at lunch.\n" + spam.partition("\n")[2])


def test_ham_cancels_its_campaign_until_it_is_forgotten(site):
    for text in (pitch("parcel", 0), pitch("parcel", 1), pitch("casino", 0)):
        site.report(text)
    site.report(pitch("parcel", 2), is_spam=False, user="li")
    assert not site.finding(pitch("parcel", 3))
    assert site.finding(pitch("casino", 3))
    site.teacher.forget(None, "li")
    assert site.finding(pitch("parcel", 3))


@pytest.mark.parametrize(("vouched_by", "is_tagged"), [("wang", True), ("", False)])
def test_a_later_report_overrules_a_user_but_not_the_operator(site, vouched_by, is_tagged):
    site.report(pitch("parcel", 0), is_spam=False, user=vouched_by)
    site.report(pitch("parcel", 1), user="li")
    assert bool(site.finding(pitch("parcel", 2))) is is_tagged


def test_forgetting_the_report_removes_the_filter(site):
    site.report(pitch("parcel", 0))
    assert site.finding(pitch("parcel", 1))
    site.teacher.forget([mail(pitch("parcel", 0), "The first one")])
    assert not site.finding(pitch("parcel", 1))
    assert "campaign" not in [step.name for step in site.chain.filters]


def test_fingerprints_expire(tmp_path, monkeypatch):
    site = Site(tmp_path, chain=["tsvm-nb", {"filter": "campaign", "days": 2}])
    site.report(pitch("parcel", 0))
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 1 * 86_400)
    assert site.finding(pitch("parcel", 1))
    monkeypatch.setattr(time, "time", lambda: now + 3 * 86_400)
    assert not site.finding(pitch("parcel", 1))
    site.teacher.compile()
    assert not (tmp_path / FILE).exists()


def test_a_chain_without_it_does_not_run_it(tmp_path):
    site = Site(tmp_path, chain=["tsvm-nb"])
    site.report(pitch("parcel", 0))
    assert not site.finding(pitch("parcel", 1))


def test_old_mail_is_read_again_only_when_the_features_change(site, monkeypatch):
    site.report(pitch("parcel", 0))
    reread = []
    monkeypatch.setattr(
        fingerprints, "fingerprint", lambda m: reread.append(m) or fingerprint.fingerprint(m)
    )
    site.teacher.compile()
    assert not reread
    for module in (fingerprint, fingerprints, campaign):
        monkeypatch.setattr(module, "VERSION", 999_999)
    with pytest.raises(PostlionError, match="fingerprints are of other features"):
        Chain(site.settings)
    site.teacher.compile()
    site.teacher.compile()
    assert len(reread) == 1
    assert site.finding(pitch("parcel", 1))


def test_a_damaged_file_is_named(site):
    site.report(pitch("parcel", 0))
    (site.settings.state_dir / FILE).write_bytes(b"rubbish")
    with pytest.raises(PostlionError, match=f"{FILE} cannot be loaded"):
        Chain(site.settings)


def test_changed_fingerprints_have_a_new_version():
    made = b"".join(fingerprint.fingerprint(Message(mail(pitch(kind, 0))))[4:] for kind in PITCHES)
    assert (fingerprint.VERSION % 1_000, zlib.crc32(made)) == (1, 2272316058)
