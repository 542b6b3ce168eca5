"""Against Debian's clamd, which knows only the signatures written here."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from postlion.filters.verdict import Action
from support import free_port, is_listening, require_program, wait_for
from support.evidence import Site, with_files

VIRUS, SUSPECT = b"postlion's harmless test virus", b"postlion's harmless suspect"
STREAM_LIMIT = 1_000_000


@pytest.fixture(scope="module")
def clamd():
    """Yields the options that reach it by Unix socket, and those for TCP."""
    program, port = require_program("clamd"), free_port()
    with tempfile.TemporaryDirectory() as name:  # tmp_path can be too long for a socket.
        folder = Path(name)
        signatures = f"Test.Virus:0:*:{VIRUS.hex()}\nHeuristics.Test:0:*:{SUSPECT.hex()}\n"
        (folder / "test.ndb").write_text(signatures)
        (folder / "conf").write_text(
            f"Foreground yes\nDatabaseDirectory {folder}\nLocalSocket {folder}/socket\n"
            f"TCPAddr 127.0.0.1\nTCPSocket {port}\nStreamMaxLength {STREAM_LIMIT}\n"
        )
        with (folder / "log").open("w") as log:
            process = subprocess.Popen([program, "-c", folder / "conf"], stdout=log, stderr=log)
        try:
            wait_for(
                lambda: is_listening(port) and (folder / "socket").exists(),
                (folder / "log").read_text,
            )
            yield {"socket": folder / "socket"}, {"host": "127.0.0.1", "port": port}
        finally:
            process.kill()
            process.wait()


@pytest.mark.parametrize("way", [0, 1], ids=["unix", "tcp"])
def test_virus_is_rejected_even_from_an_allowed_sender(tmp_path, clamd, way):
    site = Site(tmp_path, {"filter": "clamav", **clamd[way]}, "lists", allow=["sender.test"])
    verdict = site.judge(with_files({"padding": b"x" * 400_000, "a.dat": VIRUS}))
    assert verdict.action is Action.REJECT
    assert verdict.findings[0].reason.startswith("clamd found Test.Virus")
    assert site.judge(with_files({"a.dat": b"fine"})).score == -100


def test_a_guess_may_only_tag(tmp_path, clamd):
    finding = Site(tmp_path, {"filter": "clamav", **clamd[0]}).finding(with_files({"a": SUSPECT}))
    assert (finding.points, finding.tag_only) == (4, True)


def test_large_message(tmp_path, clamd):
    raw = with_files({"a": b"x" * 2 * STREAM_LIMIT})
    within = Site(tmp_path, {"filter": "clamav", "max_size": STREAM_LIMIT // 2, **clamd[0]})
    assert "only the first 500,000 bytes" in within.finding(raw).reason
    [refused] = Site(tmp_path, {"filter": "clamav", **clamd[0]}).judge(raw).findings
    assert refused.failed


def test_mail_flows_while_clamd_is_down(tmp_path):
    site = Site(tmp_path, {"filter": "clamav", "socket": tmp_path / "absent"})
    verdict = site.judge(with_files({"a.dat": VIRUS}))
    assert (verdict.action, verdict.findings[0].failed) == (Action.ACCEPT, True)
