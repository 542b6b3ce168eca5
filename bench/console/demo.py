"""A site trained on half of the model-written mail in starter/, which then scores the other half.

The verdicts are real. The addresses and the times of arrival are made up.
"""

import asyncio
import random
import sys
import time
from pathlib import Path

sys.path += [str(Path(__file__).parents[2] / folder) for folder in ("starter", "tests")]
from written import written_mail

from postlion.cli.config import Config, load_config
from postlion.filters.chain import Chain
from postlion.gateway.outcome import Outcome, to_record
from postlion.mail.envelope import Envelope, MailPath
from postlion.mail.message import Message
from postlion.store.records import NANOSECONDS, Record
from support import free_port
from support.console import NAME, PASSWORD
from support.mailbox import Operator, deliver

_DESKS = ["sales", "finance", "hr", "office", "support"]
_BUSINESS_BY_HOUR = [1] * 7 + [6] * 12 + [2] * 5

Scored = tuple[Record, Envelope, bytes]


def demo_site(folder: Path, **settings) -> tuple[Operator, Config, list[Scored]]:
    operator = Operator(
        folder,
        chain=["gtube", "tsvm-nb", "dbn-svdd", "disguise"],
        thresholds={"quarantine": 10, "reject": None},
        history={"body_days": 7},
        console={"listen": f"127.0.0.1:{free_port()}", "url": "http://127.0.0.1"},
        next_hop="maildir:Delivered",
        **settings,
    )
    chance = random.Random(0)
    ham, spam = written_mail("ham/*.txt"), written_mail("spam/*.txt")
    for mail, place in ((ham, folder / "Maildir"), (spam, folder / "Maildir/.Junk")):
        for raw in mail[::2]:
            deliver(place, raw)
    operator.run("train", folder / "Maildir")
    operator.run("console", "password", NAME, stdin=PASSWORD.encode())
    config = load_config(operator.config_path)
    arriving = ham[1::2] + spam[1::2] + written_mail("held-out/*.txt")
    return operator, config, asyncio.run(_score(Chain(config), arriving, chance))


async def _score(chain: Chain, mail: list[bytes], chance: random.Random) -> list[Scored]:
    now, scored = time.time(), []
    moments = [now - minutes * 60 for minutes in range(7 * 24 * 60)]
    weights = [_BUSINESS_BY_HOUR[time.localtime(at).tm_hour] for at in moments]
    for raw, at in zip(mail, chance.choices(moments, weights, k=len(mail)), strict=True):
        sender = f"mail@sender{chance.randrange(60)}.example"
        envelope = Envelope(
            f"203.0.113.{chance.randrange(1, 255)}",
            sender=MailPath(sender),
            recipients=[MailPath(f"{chance.choice(_DESKS)}@example.org")],
            queue_id=f"{chance.getrandbits(40):010X}",
        )
        verdict = await chain.judge(envelope, raw)
        time_ns = int((at - chance.random() * 60) * NANOSECONDS)
        outcome = Outcome("smtp", envelope, len(raw), verdict, time_ns)
        outcome.subject, outcome.author = Message(raw).subject, sender
        scored.append((to_record(outcome, verdict)._replace(gateway="mx1"), envelope, raw))
    return scored
