"""A bug of ours must defer the message, and leave the connection fit for the next."""

import asyncio

import uvloop

from postlion.filters.chain import Chain
from postlion.gateway.connections import Connections
from postlion.gateway.maildir import Maildir
from postlion.gateway.milter import Milter
from postlion.gateway.proxy import Proxy
from postlion.gateway.screening import Screening
from postlion.gateway.settings import SiteSettings
from postlion.gateway.totals import SharedTotals
from support import sample
from support.gateway import connect, transact
from support.milter import MilterClient


class FailsOnce(Chain):
    has_failed = False

    async def judge_message(self, *arguments, **options):
        if not self.has_failed:
            self.has_failed = True
            raise RuntimeError("bug")
        return await super().judge_message(*arguments, **options)


def converse(state_dir, make_protocol, client):
    settings = SiteSettings(state_dir=state_dir)
    screening = Screening(settings, FailsOnce(settings), SharedTotals())

    async def main():
        loop = asyncio.get_running_loop()
        async with await loop.create_server(lambda: make_protocol(screening), "127.0.0.1", 0) as up:
            return await asyncio.to_thread(client, up.sockets[0].getsockname()[1])

    return uvloop.run(main())


def test_proxy(tmp_path):
    def client(port):
        with connect(port) as smtp:
            return [transact(smtp, sample("en-ham")) for _ in range(2)]

    replies = converse(tmp_path, lambda s: Proxy(s, Maildir(tmp_path), Connections(), "h"), client)
    assert replies == [451, 250]


def test_milter(tmp_path):
    def client(port):
        with MilterClient(port) as milter:
            return [milter.send(sample("en-ham"))[0] for _ in range(2)]

    assert converse(tmp_path, lambda s: Milter(s, Connections()), client) == [b"t", b"c"]
