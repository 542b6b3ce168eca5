import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from selectolax.lexbor import LexborHTMLParser

from postlion.cli.main import main
from support.campaigns import PITCHES, TOPICS, mail, on_topic, pitch, write_run

SIZES = dict(zip(PITCHES, (9, 7, 5, 4), strict=True))


@pytest.fixture(autouse=True)
def in_a_fresh_site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POSTLION_CONFIG", "postlion.yaml")
    Path("postlion.yaml").write_text("state_dir: state\n")
    for kind, size in SIZES.items():
        write_run(Path("runs"), kind, size)


@pytest.fixture
def short_training(monkeypatch):
    pytest.importorskip("gensim")
    pytest.importorskip("torch").set_num_threads(1)
    monkeypatch.setattr("postlion.train.campaigns.fitting.EPOCHS", 3)


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr if status else result.stdout


def grouped(arguments, key="campaign"):
    """For each kind of message, the campaigns or categories that it was put in."""
    found = {}
    for line in map(json.loads, run(f"campaigns group --json {arguments}").splitlines()):
        found.setdefault(Path(line["source"]).name.partition("-")[0], set()).add(line[key])
    return found


def write_topics(folder_of, seeds):
    for topic in TOPICS:
        Path(folder_of(topic)).mkdir(parents=True, exist_ok=True)
        for seed in seeds:
            Path(folder_of(topic), f"{topic}-{seed}").write_bytes(mail(on_topic(topic, seed), ""))


def test_without_a_network_the_runs_are_found_and_ranked():
    assert grouped("runs") == {kind: {rank} for rank, kind in enumerate(SIZES, 1)}
    assert set.union(*grouped("runs -k 2").values()) == {1, 2}


def test_the_number_of_loose_groups_is_found():
    write_topics(lambda topic: "loose", range(15))
    assert sorted(map(tuple, grouped("loose").values())) == [(1,), (2,), (3,)]


def test_the_list_describes_each_campaign():
    parcel = run("campaigns group runs").split("\n\n")[2]
    assert parcel.startswith("Campaign 3: 5 messages\n  key words  parcel")
    assert parcel.endswith(
        "  dates      2026-03-01 to 2026-03-05\n  senders    parcel@sender.example\n"
        "  links      parcel.example\n  subject    About parcel"
    )


def test_of_a_mailbox_only_the_junk_is_grouped():
    write_run(Path("box/cur"), "minutes", 3)
    write_run(Path("box/.Junk/cur"), "casino", 3)
    assert grouped("box") == {"casino": {1}}


@pytest.mark.parametrize("count", [1, 2, 5])
def test_mail_without_words_or_dates_is_grouped_and_drawn(count):
    Path("odd").mkdir()
    for n in range(count):
        Path(f"odd/{n}.eml").write_bytes(b"Date: never\n\n" + b"x" * n)
    assert len(run("campaigns group --json odd --report page.html").splitlines()) == count
    assert "None of these messages has a date" in Path("page.html").read_text()


def test_mail_text_stays_text_in_the_page_and_the_terminal():
    subject = "</title></svg><script>x</script>\x1b[2J"
    Path("runs/hostile.eml").write_bytes(f"Subject: {subject}\n\nzebra quartz".encode())
    assert "\\x1b[2J" in run("campaigns group runs -k 5 --report page.html")
    page = LexborHTMLParser(Path("page.html").read_text())
    assert not page.css("script")
    assert subject in page.css_first("#campaign-5").text()
    assert all(chart.css("circle") for chart in page.css("svg")) and len(page.css("svg")) == 2


def test_mistakes_are_named():
    assert "-k 99 is too many" in run("campaigns group runs -k 99", 1)
    assert "cannot write" in run("campaigns group runs --report no/page.html", 1)
    assert "name some spam" in run("campaigns train", 2)


def test_a_category_file_trains_a_network_that_runs_without_torch(short_training):
    rows = (f"{topic}\t{on_topic(topic, seed)}\n" for topic in TOPICS for seed in range(40))
    Path("file.tsv").write_text("".join(rows))
    assert "Learned 3 categories from 120 texts" in run("campaigns train --categories file.tsv")
    write_topics(lambda topic: "new", range(100, 110))
    Path("new/foreign-1").write_bytes(mail(pitch("parcel", 0)))
    assert grouped("new", "category") == {topic: {topic} for topic in TOPICS} | {"foreign": {None}}
    assert sorted(map(tuple, grouped("new -k 4").values())) == [(1,), (2,), (3,), (4,)]

    run("models rollback starter")
    without_torch = (
        "import sys; from postlion.cli.main import main; main(standalone_mode=False);"
        "assert not {'torch', 'gensim'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", without_torch, "campaigns", "group", "new"]
    assert "category   房产" in subprocess.check_output(command, text=True)

    next(Path("state/campaigns").rglob("*embeddings.npy")).write_bytes(b"")
    assert "run `postlion campaigns train` again" in run("campaigns group new", 1)


def test_subfolders_of_junk_are_categories(short_training):
    folders = {"贷款": "box/.Junk.&jTdrPg-", "房产": "box/Junk/homes", "pills": "box/.Spam.pills"}
    write_topics(lambda topic: f"{folders[topic]}/cur", range(20))
    run("campaigns train box")
    assert grouped("box", "category") == {"贷款": {"贷款"}, "房产": {"homes"}, "pills": {"pills"}}


def test_without_categories_it_learns_from_near_duplicates(short_training):
    assert "neither two categories nor two runs" in run("campaigns train runs/casino-0.eml", 1)
    assert "Learned 4 runs of near-duplicates" in run("campaigns train runs")
    assert grouped("runs") == {kind: {rank} for rank, kind in enumerate(SIZES, 1)}
    assert set.union(*grouped("runs", "category").values()) == {None}


def test_numpy_repeats_torch_whatever_the_padding(short_training):
    from postlion.filters.campaigns.bilstm import BiLstm, Vocabulary
    from postlion.train.campaigns.fitting import pool
    from postlion.train.campaigns.network import Network, Recipe

    chance = np.random.default_rng(0)
    network = Network(chance.normal(size=(4, 80)).astype(np.float32), 2, Recipe())
    stored = network.export(Vocabulary(["a", "b", "c"]), ["x", "y"]).to_stored()
    texts = [chance.integers(4, size=length) for length in (7, 1, 160, 30)]
    together = BiLstm.from_stored(stored).pooled(texts)
    for row, text in enumerate(texts):
        for ours, torchs in zip(together, pool(network, [text]), strict=True):
            np.testing.assert_allclose(ours[row], torchs[0], atol=1e-5)
