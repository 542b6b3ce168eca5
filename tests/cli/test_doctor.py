"""`postlion doctor`, reading deploy/postfix/ and broken versions of it with the real postconf."""

import json
import os
import shlex
import shutil
import subprocess
import time

import pytest

from support import free_port, require_program, wait_for
from support.gateway import Gateway, connect, transact
from support.mailbox import Operator, ham
from support.postfix import Postfix

MODES = ["after-queue", "before-queue", "milter"]


def doctor(operator: Operator, *options) -> list[dict]:
    result = operator.attempt("doctor", "--json", *options)
    notes = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == any(note["level"] == "problem" for note in notes)
    return notes


def faults(notes: list[dict], check: str) -> list[dict]:
    return [note for note in notes if note["check"] == check and note["level"] != "ok"]


class Files:
    """A Postfix's settings, which are read and never started."""

    def __init__(self, folder, mode: str, gateway: Gateway, **settings) -> None:
        self.postfix = Postfix(mode, free_port(), gateway.port, gateway.milter_port)
        self.etc = self.postfix.folder / "etc"
        self.names = {
            "front": f"127.0.0.1:{self.postfix.port}/inet",
            "back": f"127.0.0.1:{self.postfix.return_port}/inet",
            "smtp": gateway.port,
            "milter": gateway.milter_port,
        }
        self.operator = Operator(
            folder,
            listen=gateway.settings["listen"],
            next_hop=f"127.0.0.1:{self.postfix.return_port}",
            mode="before-queue" if mode == "before-queue" else "after-queue",
            **settings,
        )

    def edit(self, command: str) -> None:
        program, *arguments = shlex.split(command.format(**self.names))
        subprocess.run([require_program(program), "-c", self.etc, *arguments], check=True)
        for file in self.etc.iterdir():  # Postfix waits for a file that was written just now.
            os.utime(file, (time.time() - 60,) * 2)

    def faults(self, *options) -> list[dict]:
        return faults(doctor(self.operator, "--postfix", self.etc, *options), "postfix")


@pytest.fixture
def files(tmp_path):
    made = []

    def make(mode: str, **settings) -> Files:
        made.append(Files(tmp_path, mode, Gateway(tmp_path / "gateway"), **settings))
        return made[-1]

    yield make
    for each in made:
        shutil.rmtree(each.postfix.folder, ignore_errors=True)


@pytest.mark.parametrize("mode", MODES)
def test_the_files_in_deploy_are_sound(files, mode):
    assert files(mode).faults() == []


AFTER, BEFORE = MODES[:2]
# The test site's main.cf is hostile, so taking an override away (-PX) springs its trap.
BREAKAGES = [
    (AFTER, "-P {back}/content_filter=postlion:[127.0.0.1]:{smtp}", "problem", "mail loops"),
    (BEFORE, "-P {back}/smtpd_proxy_filter=localhost:{smtp}", "problem", "mail loops"),
    (AFTER, "-PX postlion/unix/smtp_tls_security_level", "problem", "demands TLS"),
    (AFTER, "-P {back}/smtpd_tls_security_level=encrypt", "problem", "demands TLS"),
    (AFTER, "-PX postlion/unix/smtp_header_checks", "warning", "breaks DKIM"),
    (AFTER, "-PX postlion/unix/smtp_line_length_limit", "warning", "breaks DKIM"),
    (AFTER, "-PX postlion/unix/smtp_send_xforward_command", "problem", "hides the client"),
    (AFTER, "-PX {back}/smtpd_data_restrictions", "warning", "may refuse good mail"),
    (AFTER, "-PX {back}/message_size_limit", "problem", "near the size limit"),
    (AFTER, "-PX postlion-cleanup/unix/message_size_limit", "problem", "near the size limit"),
    (AFTER, "-PX {front}/receive_override_options", "warning", "expanded twice"),
    (AFTER, "-P pickup/unix/receive_override_options=no_address_mappings", "problem", "aliases"),
    (AFTER, "-P pickup/unix/content_filter=postlion:localhost:{smtp}", "warning", "own mail"),
    (AFTER, "-P {back}/mynetworks=10.0.0.0/8", "problem", "no loopback in mynetworks"),
    (AFTER, "-P {back}/smtpd_recipient_restrictions=reject", "problem", "refuses all mail"),
    (AFTER, "-F {back}/process_limit=2", "warning", "fewer processes"),
    (BEFORE, "-P {front}/smtpd_proxy_timeout=3s", "problem", "stops waiting"),
    (BEFORE, "-PX {front}/smtpd_forbid_bare_newline", "warning", "smuggling"),
    ("milter", "-P {front}/milter_default_action=reject", "problem", "refuses all mail"),
    ("milter", "-P {front}/smtpd_proxy_filter=127.0.0.1:1", "problem", "see no mail"),
]


@pytest.mark.parametrize(("mode", "edit", "level", "words"), BREAKAGES)
def test_a_fault_is_named_and_its_fix_works(files, mode, edit, level, words):
    site = files(mode)
    site.edit(f"postconf {edit}")
    found = site.faults()
    assert (found[0]["level"], words in found[0]["text"]) == (level, True), found
    assert f"-c {site.etc} " in found[0]["fix"]
    site.edit(found[0]["fix"])
    assert site.faults() == []


@pytest.mark.parametrize(
    "setting", ["content_filter=postlion:[127.0.0.1]:1", "non_smtpd_milters=inet:127.0.0.1:{smtp}"]
)
def test_a_second_service_that_misses_postlion_is_named(files, setting):
    site = files(AFTER)
    site.edit(f"postconf -P pickup/unix/{setting}")
    (found,) = site.faults()
    assert (found["level"], "`listen.smtp`" in found["text"]) == ("problem", True)


@pytest.mark.parametrize(
    ("mode", "edits", "words"),
    [
        (AFTER, ["-PX {front}/content_filter"], "no service of Postfix hands mail"),
        (AFTER, ["-MX postlion/unix"], "no transport postlion"),
        (AFTER, ["-PX {back}/cleanup_service_name"], "cleanup/unix refuses mail near"),
        (AFTER, ["-P postlion/unix/smtp_bind_address=192.0.2.1"], "not in allowed_clients"),
        (AFTER, ["-e message_size_limit=0"], "larger than max_message_size"),
        (AFTER, ["-e smtpd_milters=inet:127.0.0.1:{milter}"], "both as a milter and"),
        (AFTER, ["-e no_such_thing=1"], "unused parameter: no_such_thing"),
        (
            AFTER,
            ["-PX {back}/content_filter", "-e content_filter=postlion:[127.0.0.1]:{smtp}"],
            "mail loops",
        ),
        (
            BEFORE,
            ["-PX {back}/receive_override_options", "-e smtpd_milters=inet:127.0.0.1:8891"],
            "may sign forgeries",
        ),
    ],
)
def test_other_faults_are_named(files, mode, edits, words):
    site = files(mode)
    for edit in edits:
        site.edit(f"postconf {edit}")
    assert words in str(site.faults())


def test_a_next_hop_on_port_25_is_a_loop_even_behind_postscreen(files):
    site = files(AFTER)
    site.operator.configure(next_hop=f"127.0.0.1:{site.postfix.port}")
    assert "mail loops" in str(site.faults())
    site.edit("postconf -F {front}/command=postscreen")
    site.edit("postconf -M 'smtpd/pass=smtpd pass - - n - - smtpd'")
    site.edit("postconf -P smtpd/pass/content_filter=postlion:[127.0.0.1]:{smtp}")
    (loop,) = (note for note in site.faults() if "mail loops" in note["text"])
    assert "smtpd/pass" in loop["text"]
    assert "set next_hop" in loop["fix"]


def test_tls_is_a_fault_only_where_the_two_sides_disagree(files):
    site = files(AFTER, tls={"certificate": "chain.pem", "required": True})
    (fault,) = site.faults()
    assert "tls.required" in fault["text"]
    site.edit(fault["fix"])
    assert site.faults() == []


def test_a_load_balancer_must_be_named(files):
    site = files(AFTER)
    site.edit("postconf -P {front}/content_filter=postlion:[127.0.0.7]:25025")
    assert "--via" in site.faults()[0]["fix"]
    assert site.faults("--via", "127.0.0.7:25025") == []
    assert "use HOST:PORT" in site.operator.error("doctor", "--via", "127.0.0.7")


def test_a_running_site_is_well_and_a_reported_loop_is_real(trained):
    gateway = Gateway(trained.folder, state_dir=trained.state, chain=["tsvm-nb"])
    site = Files(trained.folder, AFTER, gateway)
    gateway.configure(next_hop=site.operator.settings["next_hop"])
    with site.postfix, gateway:
        assert site.operator.run("doctor", "--postfix", site.etc).endswith("All is well.\n")
        site.edit("postconf -P {back}/content_filter=postlion:[127.0.0.1]:{smtp}")
        site.postfix.run("postfix", "reload")
        wait_for(lambda: "reload --" in site.postfix.log(), site.postfix.log)
        assert "mail loops" in site.operator.attempt("doctor", "--postfix", site.etc).stdout
        with connect(site.postfix.port, "127.0.0.9") as smtp:
            assert transact(smtp, ham(1).replace(b"\n", b"\r\n")) == 250
        wait_for(lambda: gateway.log().count("from=<li@sender.test>") > 2, gateway.log)


def test_what_is_down_or_damaged_is_a_problem(trained):
    port = free_port()
    trained.configure(listen={"smtp": f"127.0.0.1:{port}"}, next_hop=f"127.0.0.1:{free_port()}")
    next(trained.state.glob("models/*/tsvm-nb.weights.npy")).write_bytes(b"")
    (trained.state / "postlion.sqlite").write_bytes(b"not a database" * 100)
    notes = doctor(trained, "--no-postfix")
    for check, words in {
        "model": "cannot be loaded",
        "store": "not a database",
        "gateway": "takes no connections",
        "next hop": "Connection refused",
    }.items():
        assert words in str(faults(notes, check))


def test_a_filter_that_fails_is_a_problem(operator):
    clamav = {"filter": "clamav", "socket": str(operator.folder / "no-clamd")}
    operator.configure(listen={}, chain=["tsvm-nb", clamav])
    assert "clamav cannot score" in str(faults(doctor(operator, "--no-postfix"), "model"))


def test_a_bad_setting_ends_the_examination(operator):
    operator.configure(wrokers=2)
    (note,) = doctor(operator)
    assert "did you mean workers?" in note["text"]
