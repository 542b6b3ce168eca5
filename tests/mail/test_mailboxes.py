import bz2
import gzip

import lz4.frame
import pytest
import zstandard

from postlion import PostlionError
from postlion.mail.folders import Role
from postlion.mail.mailboxes import list_labelled, list_mail
from support.mailbox import deliver, ham, mail, spam

SEPARATOR = b"From li@sender.test Mon Jan  4 08:00:00 2027\n"


def roles(path):
    return [str(message.role) for message in list_mail(path)]


@pytest.mark.parametrize(
    ("folder", "role"),
    [
        (".Junk", "spam"), (".SPAM", "spam"), (".Junk E-mail", "spam"), (".INBOX.Spam", "spam"),
        (".&V4NXPpCuTvY-", "spam"), (".&V4NXPpD1TvY-", "spam"), (".垃圾邮件", "spam"),
        (".Junk.Phishing", "spam"), ("Junk", "spam"), ("Junk/2026", "spam"),
        (".Trash", "skipped"), (".Trash.Junk", "skipped"), (".Deleted Items", "skipped"),
        (".Drafts", "skipped"), (".已删除", "skipped"), (".&g0l6P3ux-", "skipped"),
        (".Junk.NotSpam", "ham"), (".Learn Spam", "spam"), (".病毒文件夹", "skipped"),
        (".Archive", "ham"), (".Lists.spamassassin", "ham"), (".Not Junk", "ham"),
        ("example.org/spam/Maildir", "ham"), ("example.org/li/Maildir/.Junk", "spam"),
    ],
)  # fmt: skip
def test_folder_names(tmp_path, folder, role):
    deliver(tmp_path / folder, ham(0))
    assert roles(tmp_path) == [role]


def test_flags_and_keywords(tmp_path):
    (tmp_path / "dovecot-keywords").write_text("0 $Junk\n1 work\n2 NonJunk\n")
    for flags in ("S", "Sa", "Sb", "ST", "ac"):
        deliver(tmp_path, ham(flags), flags)
    deliver(tmp_path / ".Junk", ham(1), "Sa")
    (tmp_path / ".Junk/dovecot-keywords").write_text("0 $NotJunk\n")
    assert roles(tmp_path) == ["ham", "spam", "ham", "skipped", "ham", "ham"]


def test_only_mail_is_listed(tmp_path):
    kept = deliver(tmp_path / "Maildir", ham(0))
    (tmp_path / "Maildir/tmp").mkdir()
    for name in ("Maildir/tmp/1", "Maildir/dovecot.index", "Maildir/cur/.DS_Store", "notes.txt"):
        (tmp_path / name).write_bytes(b"not a message")
    assert [message.source for message in list_mail(tmp_path)] == [str(kept)]


def test_a_junk_folder_inside_ham_is_not_ham(tmp_path):
    deliver(tmp_path, ham(0))
    deliver(tmp_path / ".Junk", spam(0))
    assert [m.role for m in list_labelled((), ham=[tmp_path])] == [Role.HAM, Role.NEITHER]
    both = list_labelled((), ham=[tmp_path], spam=[tmp_path / ".Junk"])
    assert [m.role for m in both] == [Role.HAM, Role.SPAM]


@pytest.mark.parametrize(
    "compress", [gzip.compress, bz2.compress, lz4.frame.compress, zstandard.compress]
)
def test_compressed_messages(tmp_path, compress, monkeypatch):
    deliver(tmp_path, compress(ham(0)))
    (message,) = list_mail(tmp_path)
    assert message.read() == ham(0)
    monkeypatch.setattr("postlion.mail.stored.LARGEST_EXPANSION", 100)
    with pytest.raises(PostlionError, match="expands to over"):
        message.read()


def test_a_damaged_file_is_named(tmp_path):
    path = deliver(tmp_path, gzip.compress(ham(0))[:-20])
    with pytest.raises(PostlionError, match=f"{path} is compressed, but damaged"):
        next(list_mail(tmp_path)).read()


def test_a_message_renamed_or_deleted_after_the_listing(tmp_path):
    renamed, deleted = deliver(tmp_path, ham(0), ""), deliver(tmp_path, ham(1))
    listed = list(list_mail(tmp_path))
    renamed.rename(f"{renamed}RS")
    deleted.unlink()
    assert [message.read() for message in listed] == [ham(0), None]


def test_mbox_with_quoting(tmp_path):
    first = mail("a\n\nFrom here on\n>From there")
    quoted = first.replace(b"\n>From", b"\n>>From").replace(b"\nFrom here", b"\n>From here")
    (tmp_path / "Junk").write_bytes(SEPARATOR + quoted + b"\n" + SEPARATOR + ham(1) + b"\n")
    listed = list(list_mail(tmp_path))
    assert [(m.read(), m.role) for m in listed] == [(first, Role.SPAM), (ham(1), Role.SPAM)]
    assert listed[1].source == f"{tmp_path}/Junk:2"


def test_dovecots_mbox_with_content_length(tmp_path):
    body = b"forwarded:\n\n" + SEPARATOR + b"Subject: inner\n\n>From x\n"
    first = b"Content-Length: %d\n\n%b" % (len(body), body)
    deleted = b"X-Status: D\n" + ham(1)
    (tmp_path / "inbox").write_bytes(SEPARATOR + first + b"\n" + SEPARATOR + deleted + b"\n")
    listed = list(list_mail(tmp_path / "inbox"))
    assert [(m.read(), m.role) for m in listed] == [(first, Role.HAM), (deleted, Role.NEITHER)]


def test_trec_index(tmp_path):
    for folder in ("full", "data"):
        (tmp_path / folder).mkdir()
    (tmp_path / "data/0").write_bytes(spam(0))
    (tmp_path / "data/1").write_bytes(ham(0))
    index = tmp_path / "full/index"
    index.write_bytes(b"\xef\xbb\xbfspam ../data/0\r\n\r\nham ../data/1\r\n")
    assert roles(index) == roles(tmp_path) == ["spam", "ham"]
    index.write_text("spam ../data/0\nham ../data/2\n")
    with pytest.raises(PostlionError, match=r"line 2: .*data/2 does not exist"):
        roles(index)
