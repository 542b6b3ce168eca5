"""A bug of ours must defer the message, and leave the connection fit for the next."""

import asyncio

import uvloop

from postlion.filters.verdict import Action, Verdict
from postlion.gateway.connections import Connections
from postlion.gateway.maildir import Maildir
from postlion.gateway.milter import Milter
from postlion.gateway.proxy import Proxy
from postlion.gateway.screening import Screening
from postlion.gateway.settings import GatewaySettings
from support import sample
from support.gateway import connect, transact
from support.milter import MilterClient


class FailsOnce:
    has_failed = False

    async def judge(self, envelope, raw):
        if not self.has_failed:
            self.has_failed = True
            raise RuntimeError("bug")
        return Verdict(Action.ACCEPT, 0, 5, (), "test")


def converse(make_protocol, client):
    screening = Screening(GatewaySettings(), FailsOnce())

    async def main():
        loop = asyncio.get_running_loop()
        async with await loop.create_server(lambda: make_protocol(screening), "127.0.0.1", 0) as up:
            return await asyncio.to_thread(client, up.sockets[0].getsockname()[1])

    return uvloop.run(main())


def test_proxy(tmp_path):
    def client(port):
        with connect(port) as smtp:
            return [transact(smtp, sample("en-ham")) for _ in range(2)]

    assert converse(lambda s: Proxy(s, Maildir(tmp_path), Connections(), "h"), client) == [451, 250]


def test_milter():
    def client(port):
        with MilterClient(port) as milter:
            return [milter.send(sample("en-ham"))[0] for _ in range(2)]

    assert converse(lambda s: Milter(s, Connections()), client) == [b"t", b"c"]
