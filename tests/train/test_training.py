import json
import os
import shutil
import subprocess
import time

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from postlion.mail.message import Message
from postlion.store.files import locked
from postlion.store.models import KEPT_VERSIONS, ModelStore
from postlion.train import nbsvm, reading
from postlion.train.examples import Example, Examples
from postlion.train.metrics import misranked_percent
from postlion.train.paper import untangled
from postlion.train.tsvm_nb import fit_fast_path, split
from support import sample
from support.gateway import POSTLION
from support.mailbox import HAM_WORDS, OTHER_WORDS, Operator, deliver, fill, ham, mail, spam, words


def examples_of(mail_and_labels):
    encoded = [Example.of(Message(raw)) for raw, _ in mail_and_labels]
    return Examples(encoded, [label for _, label in mail_and_labels], lambda _: None)


def test_training_learns_the_sites_mail(trained):
    assert [
        trained.check(write(f"new {n}"))["action"] for write in (ham, spam) for n in range(5)
    ] == ["accept"] * 5 + ["tag"] * 5


def test_the_papers_variant(operator):
    operator.configure(chain=[{"filter": "tsvm-nb", "variant": "paper"}])
    operator.run("train", fill(operator.folder / "Maildir", range(100)))
    verdict = operator.check(spam("new"))
    assert (verdict["action"], operator.check(ham("new"))["action"]) == ("tag", "accept")
    assert verdict["findings"][0]["reason"].split()[2].rstrip(",").encode() in spam("new")


def test_the_papers_trimming_drops_both_of_an_entangled_pair():
    points = csr_matrix([[0.0], [1], [5], [5.5], [10], [11]])
    kept = untangled(points, np.array([False, False, False, True, True, True]))
    assert kept.tolist() == [True, True, False, False, True, True]


def test_trimming_drops_misfiled_mail_and_spares_rare_mail():
    clean = [(write(n), write is spam) for write in (ham, spam) for n in range(150)]
    misfiled = [(spam(f"misfiled {n}"), False) for n in range(10)]
    rare = [(mail(" ".join(OTHER_WORDS[n : n + 25])), True) for n in (0, 50, 100)]
    trimmed = fit_fast_path(examples_of(clean + misfiled + rare), None).trimmed
    assert trimmed[300:310].sum() >= 8
    assert not trimmed[310:].any()
    assert trimmed[:300].sum() <= 2


def test_the_working_set_finds_the_full_solution(monkeypatch):
    examples = examples_of([(write(n), write is spam) for write in (ham, spam) for n in range(200)])
    rows = np.arange(400)
    full = examples.margins(rows, nbsvm.fit_nbsvm(examples, rows).weights)
    monkeypatch.setattr(nbsvm, "_FIRST_WORKING_SET", 30)
    assert (
        np.abs(examples.margins(rows, nbsvm.fit_nbsvm(examples, rows).weights) - full).max() < 0.2
    )


def test_near_duplicates_share_a_fold():
    copies = [
        (mail(f"{words(HAM_WORDS, run, 80)} dear {name}"), run % 2 == 0)
        for run in range(20)
        for name in ("li", "wang", "zhao")
    ]
    folds = split(examples_of(copies)).reshape(20, 3)
    assert (folds == folds[:, :1]).all()
    assert len(set(folds[:, 0])) == 5


def test_misranking_counts_pairs():
    assert misranked_percent(np.array([0.0, 2, 2, 3]), np.array([False, False, True, True])) == 12.5


def test_an_english_site_keeps_the_starters_chinese(trained, operator):
    for name in ("zh-spam", "zh-ham"):
        assert trained.check(sample(name))["score"] == pytest.approx(
            operator.check(sample(name))["score"], abs=0.05
        )


@pytest.mark.parametrize("count", [1, 20])
def test_a_little_mail_does_no_harm(operator, count):
    operator.run("train", fill(operator.folder / "Maildir", range(count)))
    assert [operator.check(sample(name))["action"] for name in ("en-ham", "en-spam")] == [
        "accept",
        "tag",
    ]


def test_rejecting_takes_enough_ham(trained):
    trained.configure(thresholds={"tag": 5, "reject": 5})
    assert trained.check(spam("new"))["action"] == "tag"
    for seed in range(150, 1000):
        deliver(trained.folder / "Maildir", ham(seed))
    assert "Tags only" not in trained.run("train", trained.folder / "Maildir")
    assert trained.check(spam("new"))["action"] == "reject"


def test_duplicates_count_once_and_the_gateways_own_verdicts_wait(operator):
    maildir = fill(operator.folder / "Maildir", range(5))
    deliver(maildir / ".Archive", ham(0, headers="Delivered-To: li@site.test\n"))
    tagged = [spam(f"tagged {n}", headers="X-Spam-Flag: YES\n") for n in range(3)]
    deliver(maildir / ".Junk", tagged[0], flags="")
    deliver(maildir / ".Junk", tagged[1], flags="S")
    os.utime(deliver(maildir / ".Junk", tagged[2], flags=""), (time.time() - 8 * 86400,) * 2)
    output = operator.run("train", maildir)
    assert "5 ham and 7 spam" in output
    assert "Left out 1: duplicates" in output
    assert "Left out 1: tagged as spam, unread" in output


def test_spamassassins_wrapper_is_not_learned(operator):
    maildir = fill(operator.folder / "Maildir", range(3))
    wrapper = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nSpam detection software\n--b\n"
    deliver(
        maildir / ".Junk",
        wrapper + b"Content-Type: message/rfc822; x-spam-type=original\n\n" + spam(0) + b"--b--\n",
    )
    assert "Left out 1: duplicates" in operator.run("train", maildir)


def test_retraining_parses_only_new_mail_and_writes_to_no_mailbox(trained, monkeypatch):
    maildir = trained.folder / "Maildir"
    score = trained.check(spam("new"))["score"]
    before = {path: path.stat().st_mtime_ns for path in maildir.rglob("*")}
    parsed = []
    monkeypatch.setattr(reading, "Message", lambda *args: parsed.append(args) or Message(*args))
    trained.run("train", maildir)
    assert (parsed, trained.check(spam("new"))["score"]) == ([], score)
    assert {path: path.stat().st_mtime_ns for path in maildir.rglob("*")} == before
    deliver(maildir, ham("new"))
    trained.run("train", maildir)
    assert len(parsed) == 1


def test_dry_run_lists_folders(operator):
    maildir = fill(operator.folder / "Maildir", range(2))
    deliver(maildir / ".&V4NXPpCuTvY-", spam(9))
    lines = [line.split() for line in operator.run("train", "--dry-run", maildir).splitlines()]
    assert lines == [
        ["ham", "2", f"{maildir}"],
        ["spam", "1", f"{maildir}/.垃圾邮件"],
        ["spam", "2", f"{maildir}/.Junk"],
    ]
    assert not operator.state.exists()


def test_errors_name_their_cause(operator):
    maildir = operator.folder / "Maildir"
    assert "does not exist" in operator.error("train", maildir)
    (maildir / "cur").mkdir(parents=True)
    assert f"{maildir} holds no mail" in operator.error("train", maildir)
    deliver(maildir, ham(0))
    assert "1 ham and no spam" in operator.error("train", maildir)
    assert "1 spam and no ham" in operator.error("train", "--spam", maildir)


def test_a_worse_model_needs_force(trained):
    store = ModelStore(trained.state)
    good = store.active_name()
    spoiled = fill(trained.folder / "spoiled", range(150, 250), swapped=True)
    assert "clearly worse" in trained.error("train", spoiled)
    assert store.active_name() == good
    trained.run("train", "--force", spoiled)
    assert trained.check(spam("new"))["action"] == "accept"
    assert good in trained.run("models", "rollback")
    assert trained.check(spam("new"))["action"] == "tag"
    assert [line[0] for line in trained.run("models", "list").splitlines()] == [" ", " ", "*", " "]
    trained.run("models", "rollback")
    assert trained.check(spam("new"))["model"] == "starter"
    assert "nothing before it" in trained.error("models", "rollback")
    assert "no version" in trained.error("models", "rollback", "../x")


def test_old_versions_are_pruned(operator):
    maildir = fill(operator.folder / "Maildir", range(1))
    for _ in range(KEPT_VERSIONS + 1):
        operator.run("train", maildir)
    store = ModelStore(operator.state)
    assert len(store.names()) == KEPT_VERSIONS
    assert store.active_name() == store.names()[-1]


def test_a_second_training_is_turned_away(trained):
    command = [POSTLION, "train"]
    with locked(trained.state, "training"):
        second = subprocess.run(
            [*command, "-c", trained.config_path, trained.folder / "Maildir"],
            capture_output=True,
            text=True,
        )
    assert second.returncode == 1
    assert "a training is running" in second.stderr


def test_a_full_disk_leaves_the_active_model(trained, monkeypatch):
    def save(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    before = trained.check(spam("new"))
    monkeypatch.setattr(np, "save", save)
    assert "No space left" in trained.error("train", trained.folder / "Maildir")
    assert trained.check(spam("new")) == before
    assert len(list((trained.state / "models").iterdir())) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"features": 0}, "features version 0"),
        ({"format": 9}, "format is 9"),
        ({"models": {}}, "damaged"),
    ],
)
def test_an_unusable_model_is_refused_and_training_cures_it(trained, change, cause):
    (manifest,) = trained.state.glob("models/*/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert cause in trained.error("check", trained.folder / "Maildir")
    trained.run("train", trained.folder / "Maildir")
    assert trained.check(spam("new"))["action"] == "tag"


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_what_root_trains_belongs_to_the_service(open_folder):
    operator = Operator(open_folder)
    operator.state.mkdir(0o750)
    shutil.chown(operator.state, 65534, 65534)
    command = [POSTLION]
    path = deliver(open_folder / "more", spam("one"))
    for arguments in (
        ["train", fill(open_folder / "Maildir", range(3))],
        ["learn", "--spam", path],
    ):
        subprocess.run([*command, *arguments, "-c", operator.config_path], check=True, umask=0o077)
    owners = {path.name: path.stat().st_uid for path in operator.state.rglob("*")}
    assert {"active", "postlion.sqlite", "corrections.npz"} <= owners.keys()
    assert set(owners.values()) == {65534}


@pytest.mark.parametrize(("count", "learned"), [(1, "6 ham"), (6, "5 ham")])
def test_tagged_mail_in_an_inbox_is_ham_unless_nothing_files_it(operator, count, learned):
    maildir = fill(operator.folder / "Maildir", range(5))
    for number in range(count):
        deliver(maildir, spam(f"tagged {number}", headers="X-Spam-Flag: YES\n"))
    assert f"Learned from {learned}" in operator.run("train", maildir)


def test_one_damaged_file_does_not_stop_training(operator, caplog):
    maildir = fill(operator.folder / "Maildir", range(5))
    path = deliver(maildir, b"\x1f\x8b\x08cut short")
    assert "Left out 1: empty, damaged" in operator.run("train", maildir)
    assert str(path) in caplog.text


def test_replacing_a_model_of_much_more_mail_is_pointed_out(trained):
    few = fill(trained.folder / "few", range(5))
    assert "training starts afresh" in trained.run("train", "--force", few)
