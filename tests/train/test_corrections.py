import os
import pwd

import pytest

from postlion.store.corrections import CorrectionLog
from postlion.store.settings import StoreSettings
from support import wait_for
from support.mailbox import OTHER_WORDS, SPAM_WORDS, deliver, fill, ham, mail, spam, words

ODD_TEXT = " ".join(OTHER_WORDS[:40])
ODD = mail(ODD_TEXT)


def test_a_correction_holds_until_it_is_forgotten(trained):
    before = trained.check(ham(0))
    assert "Learned 1 as spam" in trained.learn("spam", ham(0))
    once = trained.check(ham(0))
    assert once["action"] == "tag"
    assert "Learned 0" in trained.learn("spam", ham(0, headers="Delivered-To: a@site.test\n"))
    assert trained.check(ham(0)) == once
    assert "Forgot 1" in trained.run("forget", "-", stdin=ham(0))
    assert trained.check(ham(0)) == before
    assert ham(0)[-60:] not in (trained.state / "postlion.sqlite").read_bytes()


def test_the_newest_label_wins(trained):
    for label, action in (("ham", "accept"), ("spam", "tag"), ("ham", "accept")):
        trained.learn(label, spam(0))
        assert trained.check(spam(0))["action"] == action


def test_a_person_beats_a_folder_and_outlasts_training(trained):
    trained.learn("ham", spam(0))
    assert "Left out 1: corrected" in trained.run("train", trained.folder / "Maildir")
    assert trained.check(spam(0))["action"] == "accept"


def test_similar_mail_follows_and_other_mail_does_not(trained):
    variant = mail(f"hello {' '.join(OTHER_WORDS[5:40])} bye")
    reply = mail(f"what is this?\n> {ODD_TEXT}")
    forward = mail(f"is this real?\n{ODD_TEXT}", subject="FW: note")
    others = [trained.check(write("other"))["score"] for write in (ham, spam)]
    assert trained.check(variant)["action"] == "accept"
    trained.learn("spam", ODD)
    actions = [trained.check(raw)["action"] for raw in (variant, reply, forward)]
    assert actions == ["tag", "accept", "accept"]
    assert [trained.check(write("other"))["score"] for write in (ham, spam)] == others


def test_a_report_can_only_tag(operator):
    operator.configure(thresholds={"tag": 5, "reject": 6})
    operator.learn("spam", ODD)
    assert operator.check(ODD)["action"] == "tag"


def test_one_users_influence_is_capped_and_can_be_forgotten(trained):
    trained.configure(corrections={"per_user": 3})
    text = words(SPAM_WORDS, "run", 60)
    before = trained.check(mail(text))["score"]
    trained.learn("spam", ODD, "--user", "li")
    trained.learn("ham", ODD, "--user", "wang")
    assert trained.check(ODD)["action"] == "accept"
    for number in range(3):
        trained.learn("ham", mail(f"{text} {number}x"), "--user", "wang")
    assert round(before - 15, 2) <= trained.check(mail(text))["score"] < before
    assert trained.check(ODD)["action"] == "tag"  # wang's oldest report has dropped out.
    assert "li, wang" in trained.run("forget", "--user", "zhao")
    assert "Forgot 4" in trained.run("forget", "--user", "wang")
    assert trained.check(mail(text))["score"] == before


@pytest.fixture
def running(operator, start_gateway, sink):
    """Gives the X-Spam-Flag that a running gateway puts on a message."""
    spool = operator.folder / "spool"
    spool.mkdir()
    gateway = start_gateway(state_dir=operator.state, corrections={"spool": spool}, workers=2)

    def flag(raw):
        assert gateway.send(raw.replace(b"\n", b"\r\n")) == 250
        return sink.next_message().header("X-Spam-Flag")[0]

    return gateway, flag


def test_a_running_gateway_follows_corrections_and_models(operator, running):
    gateway, flag = running
    assert flag(ham(0)) == "NO"
    operator.learn("spam", ham(0))
    wait_for(lambda: flag(ham(0)) == "YES")
    operator.run("forget", "-", stdin=ham(0))
    wait_for(lambda: flag(ham(0)) == "NO")
    operator.run("train", fill(operator.folder / "Maildir", range(60)))
    wait_for(lambda: gateway.log().count("now using model 2") == 2, gateway.log)
    assert flag(spam("new")) == "YES"
    (operator.state / "models/active").write_text("missing")
    wait_for(lambda: "staying with model" in gateway.log())
    assert flag(spam("new")) == "YES"


def test_the_spool_takes_reports_and_drops_other_files(operator, running):
    gateway, flag = running
    spool = operator.folder / "spool"
    (spool / "1.ham").symlink_to(deliver(operator.folder, spam(0)))
    os.mkfifo(spool / "2.spam")
    (spool / "draft").write_bytes(b"somebody-else\n" + ham(0))
    (spool / "draft").rename(spool / "3.spam")
    wait_for(lambda: not any(spool.iterdir()), gateway.log)
    wait_for(lambda: flag(ham(0)) == "YES")
    (entry,) = CorrectionLog(StoreSettings(state_dir=operator.state)).entries()
    assert entry.teacher == pwd.getpwuid(os.geteuid()).pw_name


def test_one_report_counts_once_for_a_variant(operator):
    operator.configure(chain=["tsvm-nb", "campaign"])
    operator.learn("spam", ODD, "--user", "li")
    verdict = operator.check(mail(f"hello {ODD_TEXT}"))
    assert "campaign" in [finding["filter"] for finding in verdict["findings"]]
    assert 10 <= verdict["score"] < 17


def test_a_report_on_a_file_spares_other_mail_with_the_same_cover_note(operator):
    def covering(name):
        note = " ".join(OTHER_WORDS[:25])
        file = f"Content-Type: application/octet-stream; name={name}\n\nx"
        return f"Content-Type: multipart/mixed; boundary=b\n\n--b\n\n{note}\n--b\n{file}".encode()

    operator.configure(chain=["tsvm-nb", "campaign"])
    before = operator.check(covering("pay.docx"))
    operator.learn("spam", covering("pay.pdf.exe"))
    assert operator.check(covering("pay.pdf.exe"))["action"] == "tag"
    assert operator.check(covering("pay.docx")) == before


def test_learn_refuses_what_is_not_mail_and_two_labels_at_once(operator):
    path = operator.folder / "outlook.msg"
    path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0")
    assert "is not a message" in operator.error("learn", "--spam", path)
    assert "both spam and ham" in operator.error("learn", "--spam", path, "--ham", path)
