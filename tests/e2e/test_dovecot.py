"""Debian's Dovecot with the files in deploy/dovecot, a real IMAP client, and separate users."""

import imaplib
import pwd
import shutil
import subprocess
import time

import pytest

from postlion.mail.mailboxes import list_mail
from postlion.store.corrections import CorrectionLog
from postlion.store.settings import StoreSettings
from support import REPO, free_port, is_listening, require_program, wait_for
from support.mailbox import ham

MAIL_USER, SERVICE_USER = "mail", "nobody"
CONFIG = """
base_dir = {home}/run
state_dir = {home}/run
log_path = {home}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl = no
first_valid_uid = 1
mail_location = maildir:~/Maildir
mail_plugins = zlib
passdb {{
  driver = static
  args = password=secret
}}
userdb {{
  driver = static
  args = uid={user} gid={user} home={home}/mail/%u
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
}}
service anvil {{
  chroot =
}}
plugin {{
  zlib_save = lz4
}}
!include {home}/rules/90-postlion.conf
"""


@pytest.fixture
def imap(open_folder):
    dovecot, port, home = require_program("dovecot", root=True), free_port(), open_folder
    rules = shutil.copytree(REPO / "deploy/dovecot", home / "rules")
    for file in rules.iterdir():
        text = file.read_text().replace("/etc/dovecot/postlion", str(rules))
        file.write_text(text.replace("/var/spool/postlion", f"{home}/spool"))
    for name, owner, mode in (
        ("mail", MAIL_USER, 0o700),
        ("spool", SERVICE_USER, 0o3733),
        ("state", SERVICE_USER, 0o750),
    ):
        (home / name).mkdir()
        shutil.chown(home / name, owner, pwd.getpwnam(owner).pw_gid)
        (home / name).chmod(mode)
    (home / "dovecot.conf").write_text(CONFIG.format(home=home, port=port, user=MAIL_USER))
    server = subprocess.Popen([dovecot, "-F", "-c", home / "dovecot.conf"])
    try:
        wait_for(lambda: is_listening(port))
        with imaplib.IMAP4("127.0.0.1", port, timeout=20) as client:
            client.login("wang@site.test", "secret")
            for folder in ("Junk", "Trash"):
                client.create(folder)
            yield client
    finally:
        server.terminate()
        server.wait()


def move(client, source: str, target: str) -> None:
    client.select(source)
    assert client.uid("MOVE", "1:*", target)[0] == "OK"


def test_moving_mail_teaches_the_gateway(imap, open_folder, start_gateway, sink):
    state, spool = open_folder / "state", open_folder / "spool"
    raw = ham(0).replace(b"\n", b"\r\n")
    imap.append("INBOX", "", imaplib.Time2Internaldate(time.time()), raw)
    assert [stored.read() for stored in list_mail(open_folder / "mail")] == [ham(0)]

    move(imap, "INBOX", "Junk")
    (report,) = wait_for(lambda: list(spool.iterdir()), (open_folder / "dovecot.log").read_text)
    assert (report.owner(), report.stat().st_gid) == (MAIL_USER, pwd.getpwnam(SERVICE_USER).pw_gid)
    assert report.stat().st_mode & 0o777 == 0o640

    gateway = start_gateway(
        state_dir=state, corrections={"spool": spool, "shared_accounts": [MAIL_USER]}
    )

    def flag():
        gateway.send(raw)
        return sink.next_message().header("X-Spam-Flag")[0]

    wait_for(lambda: flag() == "YES", gateway.log)
    move(imap, "Junk", "INBOX")
    wait_for(lambda: flag() == "NO", gateway.log)
    move(imap, "INBOX", "Junk")
    move(imap, "Junk", "Trash")
    wait_for(lambda: not any(spool.iterdir()), gateway.log)
    entries = CorrectionLog(StoreSettings(state_dir=state)).entries()
    assert [(entry.teacher, entry.is_spam) for entry in entries] == [("wang@site.test", True)]
    assert {path.owner() for path in state.iterdir()} == {SERVICE_USER}
