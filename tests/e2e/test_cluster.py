"""Postfix, HAProxy, two gateways and PostgreSQL."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

import pytest

from support import haproxy, sample, wait_for
from support.gateway import Gateway, connect, transact
from support.mailbox import fill, ham
from support.postfix import Postfix
from support.postgresql import PostgreSQL
from support.sink import Sink

PROMISE = 10  # Seconds within which a change reaches the other gateway.


@dataclass
class Cluster:
    postfix: Postfix
    one: Gateway
    two: Gateway
    database: PostgreSQL
    sink: Sink

    def send(self, raw: bytes) -> None:
        with connect(self.postfix.port, "127.0.0.9") as smtp:
            assert transact(smtp, raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")) == 250

    def drain(self) -> None:
        def is_empty() -> bool:
            if waiting := self.postfix.run("postqueue", "-j"):
                self.postfix.run("postqueue", "-f")
                time.sleep(0.2)
            return not waiting

        wait_for(is_empty, self.logs)

    def flag_from(self, gateway: Gateway, raw: bytes) -> list[str]:
        assert gateway.send(raw) == 250
        return self.sink.next_message().header("X-Spam-Flag")

    def logs(self) -> str:
        return self.postfix.log()[-3000:] + self.one.log()[-2000:] + self.two.log()[-2000:]


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    one, two = Gateway(folder / "one"), Gateway(folder / "two")
    balancer = haproxy.Haproxy(folder, one, two)
    with ExitStack() as stack:
        sink, database = stack.enter_context(Sink()), stack.enter_context(PostgreSQL())
        postfix = Postfix("after-queue", sink.port, balancer.port, balancer.milter_port)
        shared = {
            "store": database.new_database(),
            "next_hop": f"127.0.0.1:{postfix.return_port}",
            "proxy_peers": [haproxy.ADDRESS],
            "allowed_clients": ["127.0.0.1"],
            "thresholds": {"quarantine": 500, "reject": None},
        }
        one.configure(**shared)
        two.configure(**shared)
        for server in (one, two, balancer, postfix):
            stack.enter_context(server)
        yield Cluster(postfix, one, two, database, sink)


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.drain()
    assert "status=bounced" not in running_cluster.postfix.log()
    assert running_cluster.sink.messages.empty()
    for gateway in (running_cluster.one, running_cluster.two):
        assert "Traceback" not in gateway.log()
        assert "s3cr" not in gateway.log()


def test_a_correction_on_one_gateway_reaches_the_other(cluster):
    raw, operator = sample("zh-ham"), cluster.one.operator()
    assert cluster.flag_from(cluster.two, raw) == ["NO"]
    operator.learn("spam", raw)
    deadline = time.monotonic() + PROMISE
    while cluster.flag_from(cluster.two, raw) != ["YES"]:
        assert time.monotonic() < deadline, cluster.logs()
        time.sleep(0.1)
    assert (cluster.two.folder / "state/fingerprints.npy").exists()
    operator.run("forget", "-", stdin=raw)
    wait_for(lambda: cluster.flag_from(cluster.two, raw) == ["NO"])


def test_mail_held_by_one_is_explained_and_released_by_the_other(cluster):
    cluster.send(sample("gtube"))
    (held,) = wait_for(cluster.one.operator().held, cluster.logs)
    wait_for(lambda: held["id"] in cluster.one.log() + cluster.two.log())
    other = (cluster.two if held["id"] in cluster.one.log() else cluster.one).operator()
    (verdict,) = wait_for(lambda: other.explained(held["queue_id"]))
    assert (verdict["action"], verdict["client"]) == ("quarantine", "127.0.0.9")
    other.run("quarantine", "release", held["id"])
    assert cluster.sink.next_message().data.endswith(sample("gtube"))
    assert other.held() == []


def test_killing_a_gateway_under_load_loses_nothing(cluster):
    subjects = [f"load {number}" for number in range(120)]
    before = cluster.one.log().count("via=smtp")
    with ThreadPoolExecutor(6) as pool:
        sending = pool.map(lambda subject: cluster.send(ham(subject, subject=subject)), subjects)
        wait_for(lambda: cluster.one.log().count("via=smtp") >= before + 5, cluster.logs)
        cluster.one.close()
        list(sending)
    cluster.drain()
    arrived = [cluster.sink.next_message() for _ in range(cluster.sink.messages.qsize())]
    assert {message.header("Subject")[0] for message in arrived} == set(subjects)
    assert all(message.header("X-Spam-Flag") for message in arrived)
    cluster.one.start()


def test_without_postgresql_mail_flows_and_the_quarantine_waits(cluster):
    cluster.database.stop()
    try:
        cluster.one.close()
        cluster.one.start()  # It also starts without.
        cluster.send(b"Message-ID: <outage@sender.test>\r\n" + sample("en-ham"))
        cluster.drain()
        assert cluster.sink.next_message().header("X-Spam-Flag")
        cluster.send(sample("gtube"))
        wait_for(lambda: "said: 451 4.3.0 Cannot store" in cluster.postfix.log(), cluster.logs)
        assert cluster.two.get("/readyz")[0] == 200
    finally:
        cluster.database.start()
    cluster.drain()
    operator = cluster.two.operator()
    assert len(operator.held()) == 1
    wait_for(lambda: operator.explained("outage@sender.test"), cluster.logs)


def test_a_model_trained_on_one_is_used_and_rolled_back_by_the_other(cluster, tmp_path):
    published = cluster.one.operator().run("train", fill(tmp_path / "Maildir", range(40)))
    version = published.split()[-1].rstrip(".")
    wait_for(lambda: version in cluster.two.get("/readyz")[1], cluster.logs)
    cluster.two.operator().run("models", "rollback")
    wait_for(lambda: "starter" in cluster.one.get("/readyz")[1], cluster.logs)
