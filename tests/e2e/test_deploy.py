"""The files in deploy/ other than Postfix's, each tried with the program that reads it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from support import REPO, require_program, sample
from support.gateway import POSTLION, Gateway

UNITS = sorted((REPO / "deploy").glob("postlion*.[st]*"))


def run(*command) -> str:
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def test_trial_delivers_every_sample_to_a_maildir(tmp_path):
    trial = YAML(typ="safe").load(REPO / "deploy/trial.yaml")
    del trial["listen"]  # A developer's own `make run` may have the port.
    samples = sorted((REPO / "samples").glob("*.eml"))
    with Gateway(tmp_path / "deploy", **trial) as gateway:
        run(sys.executable, REPO / "samples/send.py", "--port", str(gateway.port), *samples)
    assert len(list((tmp_path / "trial/Maildir/new").iterdir())) == len(samples) >= 5


@pytest.mark.parametrize(("name", "folder"), [("gtube", "Junk"), ("en-ham", "INBOX")])
def test_sieve_rule_files_tagged_mail(start_gateway, sink, name, folder):
    sieve_test = require_program("sieve-test")
    start_gateway().send(sample(name))
    # Dovecot will not work as root, and its other user cannot reach tmp_path.
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        home.chmod(0o777)
        (home / "mail").write_bytes(sink.next_message().data)
        user = "mail_uid = 65534\nmail_gid = 65534\n" if os.geteuid() == 0 else ""
        (home / "conf").write_text(f"{user}mail_location = maildir:{home}/Maildir\n")
        script = shutil.copy(REPO / "deploy/dovecot/spam-to-junk.sieve", home)
        output = run(sieve_test, "-c", home / "conf", script, home / "mail")
    assert output.count("store message in folder") == 1
    assert f"store message in folder: {folder}" in output


@pytest.mark.parametrize("name", [unit.name for unit in UNITS])
def test_systemd_accepts_the_unit(tmp_path, name):
    for unit in UNITS:
        text = unit.read_text().replace("/opt/postlion/bin/postlion", str(POSTLION))
        (tmp_path / unit.name).write_text(text)
    output = run(require_program("systemd-analyze"), "verify", tmp_path / name)
    assert name not in output
