import subprocess
import sys
from pathlib import Path

import pytest

from postlion import PostlionError
from postlion.cli import config
from postlion.cli.config import Config, load_config
from postlion.gateway.settings import TcpAddress
from support import REPO


@pytest.fixture
def path(tmp_path):
    return tmp_path / "postlion.yaml"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("mode: after-queue\nwokers: 2", 2, "unknown key wokers; did you mean workers?"),
        ("listen:\n  smpt: 127.0.0.1:25", 2, "listen.smpt; did you mean smtp?"),
        ("thresholds: {colour: 1}", 1, "use one of: quarantine, reject, tag"),
        ("5: x", 1, "unknown key"),
        ("chain:\n- gtube\n- tsvm", 3, "unknown filter tsvm; did you mean tsvm-nb?"),
        (
            "chain:\n- filter: tsvm-nb\n  varient: paper",
            3,
            "chain[0].varient; did you mean variant",
        ),
        ("chain: [{variant: paper}]", 1, "{filter: name, ...options}"),
        ("chain: gtube", 1, 'chain is "gtube"; use a list'),
        ("thresholds:\n  tag: '5'", 2, 'thresholds.tag is "5"; use a number'),
        ("thresholds: 5", 1, "thresholds is 5; put indented"),
        ("thresholds: {tag: 9, reject: 3}", 1, "reject (3) is below tag (9); raise reject"),
        ("workers: 0", 1, "workers is 0; use 1 or more"),
        ("workers: true", 1, "use a whole number"),
        ("client_timeout: 0", 1, "use a number above 0"),
        ("mode: milter", 1, "use 'after-queue' or 'before-queue'"),
        ("listen: {smtp: 10025}", 1, "listen.smtp: 10025 is not an address; use HOST:PORT"),
        ("listen: {smtp: 'a:1', milter: 'a:1'}", 1, "give each its own address"),
        ("next_hop: 127.0.0.1:70000", 1, "maildir:PATH"),
        ("skip_networks:\n- 10.0.0.0/8\n- office", 3, "skip_networks[1]: 'office' is not a"),
        ("skip_networks: [10]", 1, "10 is not a network"),
        ("listen:\n\tsmtp: a:1", 2, "tab"),
        ("workers: 1\nworkers: 2", 2, "workers is set twice; remove one"),
        ("workers: 1\n  mode: after-queue", 2, "not valid YAML"),
        ("workers:2", 1, "a space after each colon"),
    ],
)
def test_mistake_is_named_with_its_place_and_fix(path, text, line, words):
    path.write_text(text)
    with pytest.raises(PostlionError) as error:
        load_config(path)
    assert str(error.value).startswith(f"{path}:{line}: ")
    assert words in str(error.value)


def test_mail_loop_is_refused(path):
    path.write_text("next_hop: 127.0.0.1:10025")
    with pytest.raises(PostlionError, match="would loop"):
        load_config(path)


def test_unreadable_files(path):
    with pytest.raises(PostlionError, match="No such file"):
        load_config(path)
    path.write_bytes("workers: 1\n# 注释".encode("gbk"))
    with pytest.raises(PostlionError, match=":2: not UTF-8"):
        load_config(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_from_windows(path, encoding):
    path.write_bytes("workers: 3\r\nsubject_tag: 垃圾\r\n".encode(encoding))
    loaded = load_config(path)
    assert (loaded.workers, loaded.subject_tag) == (3, "垃圾")


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n", "---\n"])
def test_empty_file_means_defaults(path, text):
    path.write_text(text)
    assert load_config(path) == Config()


def test_default_file_is_read_if_it_exists(path, monkeypatch):
    monkeypatch.setattr(config, "DEFAULT_PATH", path)
    assert load_config(None) == Config()
    path.write_text("workers: 3")
    assert load_config(None).workers == 3


def test_paths_start_at_the_file(path, monkeypatch):
    path.write_text("state_dir: s\nnext_hop: maildir:m\nlisten: {milter: 'unix:u'}")
    monkeypatch.chdir(path.parent)
    loaded = load_config(Path(path.name))
    assert [loaded.state_dir, loaded.next_hop, loaded.listen.milter] == [
        path.parent / name for name in "smu"
    ]
    assert loaded.listen.smtp is None


def test_postfix_spellings_are_understood(path):
    path.write_text("listen: {milter: 'inet:[::1]:99'}\nskip_networks: ['[::1]/128']")
    loaded = load_config(path)
    assert loaded.listen.milter == TcpAddress("::1", 99)
    assert str(loaded.skip_networks[0]) == "::1/128"


def test_example_file_shows_the_defaults():
    assert load_config(REPO / "deploy/postlion.yaml") == Config()


def test_reading_settings_does_not_load_the_server():
    code = "import sys, postlion.cli.config; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"aiosmtpd", "uvloop", "numpy"} & set(modules)
