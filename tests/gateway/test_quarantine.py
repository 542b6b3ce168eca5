"""Holding mail in each mode, and the commands that let it go."""

import subprocess

import pytest

from support import sample, wait_for
from support.gateway import POSTLION, transact
from support.milter import MilterClient

HOLD = {"quarantine": 10, "reject": None}
GTUBE = sample("gtube")


def send_to(gateway, raw: bytes, *recipients: str) -> None:
    with gateway.connect() as smtp:
        smtp.sendmail("li@sender.test", recipients, raw, ["BODY=8BITMIME"], ["NOTIFY=NEVER"])


def test_held_mail_survives_a_kill_and_is_released_as_it_came(start_gateway, sink):
    gateway = start_gateway(thresholds={"quarantine": 10})  # Queued, so not rejected.
    raw = GTUBE + ".会议\r\n".encode("gbk")
    send_to(gateway, b"X-Spam-Flag: YES\r\n" + raw, "a@site.test", "b@site.test")
    gateway.close()
    operator = gateway.operator()
    (held,) = operator.held()
    assert held["recipients"] == ["a@site.test", "b@site.test"]
    assert sink.messages.empty()
    assert "GTUBE test string" in operator.run("quarantine", "show", held["id"])
    assert operator.attempt("quarantine", "show", "--raw", held["id"]).stdout_bytes.endswith(raw)

    operator.run("quarantine", "release", held["id"], "--to", "B@site.test")
    received = sink.next_message()
    assert received.data == raw
    assert received.commands[-2].startswith("MAIL FROM:<li@sender.test> ")
    assert received.commands[-1] == "RCPT TO:<b@site.test> NOTIFY=NEVER"
    assert "reported as ham" in str(operator.check(raw))
    assert "holds no" in operator.error("quarantine", "release", held["id"], "--to", "b@site.test")
    operator.run("quarantine", "delete", held["id"])
    assert operator.run("quarantine", "list") == "No mail is held.\n"
    assert sink.messages.empty()


def test_two_releases_at_once_send_one_copy(start_gateway, sink):
    gateway = start_gateway(thresholds=HOLD)
    assert gateway.send(GTUBE) == 250
    (held,) = gateway.operator().held()
    command = [POSTLION, "quarantine", "release", "-c", gateway.config_path, held["id"]]
    releases = [subprocess.Popen(command) for _ in range(2)]
    assert sorted(release.wait() for release in releases) == [0, 1]
    assert sink.messages.qsize() == 1


def test_what_the_next_hop_does_not_take_stays_held(start_gateway, sink):
    gateway = start_gateway(thresholds=HOLD)
    send_to(gateway, GTUBE, "a@site.test", "b@site.test")
    operator = gateway.operator()
    (held,) = operator.held()
    for step, reply in {"greeting": "hang up", "RCPT": "550 No", ".": "451 Later"}.items():
        sink.faults = {step: reply}
        assert "stays in quarantine" in operator.error("quarantine", "release", held["id"])
    assert "reported" not in str(operator.check(GTUBE))
    sink.faults = {"RCPT TO:<a": "550 Unknown"}
    assert "a@site.test (550 Unknown)" in operator.error("quarantine", "release", held["id"])
    assert operator.held()[0]["recipients"] == ["a@site.test"]
    assert sink.messages.qsize() == 1


def test_the_milter_discards_only_what_it_holds_whole(start_gateway, sink):
    gateway = start_gateway(thresholds=HOLD, max_message_size=70_000)
    with MilterClient(gateway.milter_port) as milter:
        assert milter.send(GTUBE + b"bare\n.\nend")[0] == b"d"
        reply, headers = milter.send(GTUBE + b"padding\r\n" * 20_000)
    assert (reply, headers["X-Spam-Flag"]) == (b"c", "YES")
    (held,) = gateway.operator().held()
    gateway.operator().run("quarantine", "release", held["id"])
    assert sink.next_message().data == GTUBE + b"bare\r\n.\r\nend\r\n"


def test_who_and_what_is_spared(start_gateway, sink):
    lenient = {"boss@site.test": {"thresholds": {"reject": None}}}
    gateway = start_gateway(thresholds={"quarantine": 5, "reject": None}, recipients=lenient)
    send_to(gateway, GTUBE, "a@site.test", "boss@site.test")
    assert sink.next_message().header("X-Spam-Flag") == ["YES"]
    gateway.send(sample("zh-spam"))  # The starter's points may only tag.
    assert sink.next_message().header("X-Spam-Flag") == ["YES"]
    gateway.reload(shadow=True)
    wait_for(lambda: len(gateway.workers()) == 1)
    gateway.send(GTUBE)
    assert sink.next_message().data == GTUBE
    assert gateway.operator().held() == []


@pytest.mark.parametrize(("reject", "code", "held"), [(15, 550, 0), (2000, 250, 1)])
def test_before_the_queue_refusing_comes_first(start_gateway, reject, code, held):
    gateway = start_gateway(mode="before-queue", thresholds={"quarantine": 10, "reject": reject})
    assert gateway.send(GTUBE) == code
    assert len(gateway.operator().held()) == held


def test_without_a_database_only_mail_for_the_quarantine_waits(start_gateway, sink):
    gateway = start_gateway(thresholds=HOLD)
    blocker = gateway.folder / "state/postlion.sqlite"
    blocker.unlink()
    blocker.mkdir()
    with gateway.connect() as smtp:
        assert [transact(smtp, raw) for raw in (GTUBE, sample("en-ham"))] == [451, 250]
    with MilterClient(gateway.milter_port) as milter:
        assert milter.send(GTUBE)[0] == b"t"
    assert gateway.metric('postlion_deferrals_total{cause="quarantine"}') == 2
    wait_for(lambda: "the history is held up" in gateway.log(), gateway.log)
    blocker.rmdir()
    wait_for(lambda: len(gateway.operator().explained("li@sender.test")) == 3, gateway.log)


def test_a_threshold_below_tag_is_refused(operator):
    operator.configure(thresholds={"quarantine": 3})
    assert "quarantine (3) is below tag (5)" in operator.error("quarantine", "list")
