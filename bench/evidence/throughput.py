"""Messages a second through `auth` and `dnsbl`, from 100 connections, with DNS taking 200 ms.

python bench/evidence/throughput.py [WORKERS]

Each message is signed, has a link and comes from a new client address, so each waits for DNS.
"""

import asyncio
import base64
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dkim
import uvloop
from name_server import NameServer

sys.path += [str(Path(__file__).parents[1]), str(Path(__file__).parents[2] / "tests")]
from corpora import POSTLION, row
from load import cpu_seconds

from postlion.cli.config import Config
from support import free_port, milter

CONNECTIONS, MESSAGES, DELAY = 100, 2000, 0.2
BODY = "Here are the minutes of Friday's meeting, with the figures for the quarter.\r\n" * 40
DNSBL = {"filter": "dnsbl", "addresses": ["bl.test"], "domains": ["dbl.test"]}


def signed_sessions(key: bytes, domains: int, first: int) -> list[bytes]:
    transactions = []
    for number in range(first, first + domains):
        domain = f"d{number}.test"
        raw = f"From: li@{domain}\r\nSubject: Minutes\r\n\r\n{BODY}https://{domain}/\r\n".encode()
        raw = dkim.sign(raw, b"s", domain.encode(), key) + raw
        transactions.append(milter.transaction(raw).replace(*_senders(domain)))
    return [
        milter.connection(b"198.18.%d.%d" % divmod(first + n, 256)) + transactions[n % domains]
        for n in range(MESSAGES)
    ]


def _senders(domain: str) -> tuple[bytes, bytes]:
    return milter.packet(b"M", b"<li@sender.test>"), milter.packet(b"M", f"<li@{domain}>".encode())


async def send_all(port: int, sessions: list[bytes]) -> None:
    async def read(reader: asyncio.StreamReader) -> bytes:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))

    async def client() -> None:
        while sessions:
            session = sessions.pop()
            reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(milter.negotiation())
            await read(reader)
            writer.write(session)
            edits = b""
            while (reply := await read(reader))[:1] == b"i":
                edits += reply
            assert reply == b"c" and all(
                b"%b=pass" % m in edits for m in (b"spf", b"dkim", b"dmarc")
            )
            writer.close()

    await asyncio.gather(*(client() for _ in range(CONNECTIONS)))


async def main(workers: int, folder: Path) -> None:
    key = subprocess.check_output(["openssl", "genrsa", "2048"], stderr=subprocess.DEVNULL)
    public = subprocess.check_output(["openssl", "pkey", "-pubout", "-outform", "DER"], input=key)
    texts = {"s": f"p={base64.b64encode(public).decode()}", "_dmarc": "v=DMARC1; p=reject"}

    def zone(name: str, kind: str):
        text = texts.get(name.partition(".")[0], "v=spf1 ip4:198.18.0.0/15 -all")
        return [(name, kind, text)] if kind == "TXT" else []

    server, port = NameServer(zone, DELAY), free_port()
    settings = {
        "state_dir": "state",
        "listen": {"milter": f"127.0.0.1:{port}"},
        "workers": workers,
        "dns": {"servers": [await server.start()]},
        "chain": ["auth", DNSBL, *Config.model_fields["chain"].default],
    }
    (config := folder / "postlion.yaml").write_text(json.dumps(settings))
    with (folder / "log").open("w") as log:
        gateway = subprocess.Popen([POSTLION, "serve", "-c", config], stderr=log)
    try:
        while "ready:" not in (text := (folder / "log").read_text()):
            assert gateway.poll() is None, text
            await asyncio.sleep(0.1)
        row("Sender domains", "Messages a second", "Gateway's CPU ms each", "Queries each")
        for run, domains in enumerate((50, 500)):
            sessions = signed_sessions(key, domains, run * MESSAGES)
            server.queries, cpu, start = 0, cpu_seconds([gateway.pid]), time.perf_counter()
            await send_all(port, sessions)
            rate, cpu = MESSAGES / (time.perf_counter() - start), cpu_seconds([gateway.pid]) - cpu
            each = f"{1000 * cpu / MESSAGES:.2f}", f"{server.queries / MESSAGES:.1f}"
            row(domains, round(rate), *each)
    finally:
        gateway.terminate()
        gateway.wait()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        uvloop.run(main(int(sys.argv[1]) if sys.argv[1:] else 1, Path(home)))
