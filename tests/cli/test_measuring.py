"""check, evaluate and tune."""

import json
import subprocess
import sys

import numpy as np
import pytest

from postlion import PostlionError
from postlion.cli.yaml_edit import set_values
from postlion.filters.settings import Thresholds
from postlion.train.tuning import propose
from support import REPO, sample
from support.mailbox import deliver, fill, ham, spam
from support.milter import MilterClient


def test_check_scores_what_it_can_and_says_what_it_cannot(operator):
    good = deliver(operator.folder / "Maildir", sample("gtube"))
    result = operator.attempt(
        "check", "--json", operator.folder / "missing", operator.folder / "Maildir"
    )
    verdict = json.loads(result.stdout)
    assert (verdict["source"], verdict["action"]) == (str(good), "reject")
    assert verdict["score"] == pytest.approx(sum(f["points"] for f in verdict["findings"]))
    assert result.exit_code == 1
    assert "missing: No such file" in result.stderr


def test_file_names_cannot_drive_the_terminal(operator):
    (operator.folder / "a\x1b[2J.eml").write_bytes(ham(0))
    assert "a\\x1b[2J.eml" in operator.run("check", operator.folder / "a\x1b[2J.eml")


def test_scoring_loads_no_training_library_and_no_database(trained):
    trained.learn("spam", ham(0))
    script = "import sys; from postlion.cli.main import main\n"
    script += "main(standalone_mode=False); print(*sys.modules)"
    arguments = ["check", "-c", trained.config_path, REPO / "samples/zh-spam.eml"]
    modules = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).split()
    assert "numpy" in modules
    assert not {"scipy", "sklearn", "torch", "sqlalchemy"} & set(modules)


def test_evaluate(trained):
    maildir = fill(trained.folder / "new", range(200, 220))
    mistake = deliver(maildir / "<b>", spam("misfiled"))
    deliver(maildir, sample("zh-ham"))
    page = trained.folder / "report.html"
    report = json.loads(trained.run("evaluate", "--json", "--report", page, maildir))
    assert (report["confusion"]["ham"]["accept"], report["confusion"]["ham"]["tag"]) == (21, 1)
    assert report["worst"][0]["source"] == str(mistake)
    assert report["cross_validated"] == 0
    rate = report["quality"]["Chinese"]["ham_tagged"]
    assert (rate["of"], rate["low"], rate["high"]) == (1, 0, pytest.approx(97.5))
    assert page.read_text().count("<svg") == 2
    assert "/&lt;b&gt;/" in page.read_text()
    assert str(mistake) in trained.run("evaluate", maildir)


def test_training_mail_does_not_flatter(operator):
    """With labels by lot there is nothing to learn, though the model can learn them by heart."""
    maildir = operator.folder / "Maildir"
    for seed in range(120):
        deliver(maildir / (".Junk" if seed % 2 else ""), ham(seed))
    operator.run("train", "--no-starter", maildir)
    report = json.loads(operator.run("evaluate", "--json", maildir))
    assert report["cross_validated"] == 120
    assert report["quality"]["all"]["misranked_percent"] > 30
    assert "used in training" in operator.run("evaluate", maildir)


def test_tune_writes_thresholds_within_the_budget(trained):
    maildir = fill(trained.folder / "new", range(200, 300))
    deliver(maildir, spam("misfiled"))
    trained.config_path.write_text("state_dir: state  # Here.\nthresholds:\n  tag: 5  # Default.\n")
    with trained.config_path.open("a") as file:
        file.write("  quarantine: 5\n")  # It must rise with tag, or the file would not load.
    assert "too little ham" in trained.error("tune", maildir, "--ham-budget", "0.1%", "--write")
    assert "like 0.1%" in trained.error("tune", maildir, "--ham-budget", "0.1")
    trained.run("tune", maildir, "--ham-budget", "2%", "--write")
    assert trained.check(spam("misfiled"))["action"] == "accept"
    assert "# Default." in trained.config_path.read_text()


def test_the_budget_is_not_spent_to_the_last_message():
    scores = np.arange(1000.0)
    proposed = propose(scores, 0.01, Thresholds())
    assert 5 <= (scores >= proposed.tag).sum() < 10
    assert proposed.reject > scores.max()
    assert propose(-scores, 0.01, Thresholds(reject=None)) == Thresholds(tag=1, reject=None)
    with pytest.raises(PostlionError, match="at least 161"):
        propose(scores[:160], 0.01, Thresholds())


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# Only a comment\n", "# Only a comment\nthresholds:\n  tag: 6.5\n"),
        (
            "thresholds: {tag: 5, reject: null}  # Mine\r\n",
            "thresholds: {tag: 6.5, reject: null} # Mine\r\n",
        ),
        (
            'chain:\n  - gtube\nsubject_tag: "[x]"\n',
            'chain:\n  - gtube\nsubject_tag: "[x]"\nthresholds:\n  tag: 6.5\n',
        ),
    ],
)
def test_editing_keeps_the_rest_of_the_file(tmp_path, before, after):
    path = tmp_path / "postlion.yaml"
    path.write_bytes(before.encode())
    path.chmod(0o640)
    set_values(path, "thresholds", {"tag": 6.5})
    assert path.read_bytes().decode() == after
    assert path.stat().st_mode & 0o777 == 0o640


def test_shadow_mode_only_logs(start_gateway, sink):
    gateway = start_gateway(shadow=True, mode="before-queue", subject_tag="[SPAM]")
    raw = b"X-Spam-Flag: NO\r\n" + sample("gtube")
    assert gateway.send(raw) == 250
    assert sink.next_message().data == raw
    assert MilterClient(gateway.milter_port).send(raw) == (b"c", {})
    lines = [line for line in gateway.log().splitlines() if "reject score=" in line]
    assert ["shadow=yes" in line for line in lines] == [True, True]
