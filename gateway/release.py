"""Send a held message to its recipients, once, through the next hop."""

import asyncio
import socket
from collections.abc import Collection
from typing import NamedTuple

from postlion import PostlionError
from postlion.gateway.hops import open_next_hop
from postlion.gateway.next_hop import NextHopError
from postlion.gateway.screening import forged_result_test
from postlion.gateway.settings import SiteSettings
from postlion.gateway.smtp_wire import Xforward, with_crlf
from postlion.mail.envelope import Envelope, MailPath
from postlion.mail.splice import replace_verdict
from postlion.store.database import Database
from postlion.store.quarantine import CLAIM_SECONDS, Claim, Quarantine
from postlion.store.text import storable


class Released(NamedTuple):
    raw: bytes
    recipients: list[str]  # Those who were sent it.
    refused: dict[str, str]  # The next hop's reply for each of the others. They stay held.
    reply: str


def release(settings: SiteSettings, held_id: str, recipients: Collection[str] = ()) -> Released:
    """To these recipients, or to all. It blocks, so call it outside any event loop.

    Raise NotHeldError if there is nothing to send, and PostlionError if nobody could be sent it.
    """
    quarantine = Quarantine(Database(settings))
    envelope, raw = quarantine.get(held_id).envelope, quarantine.raw(held_id)
    claim = quarantine.claim(held_id, recipients)
    sent: list[int] = []
    try:
        reply, refusals = asyncio.run(_send(settings, envelope, raw, claim))
        sent = [position for position in claim.recipients if position not in refusals]
    except (NextHopError, TimeoutError) as error:
        cause = storable(str(error)) or "timed out"
        raise PostlionError(f"{held_id} stays in quarantine: next hop {cause}") from error
    finally:
        quarantine.settle(claim, sent)
    addresses = {position: storable(path.address) for position, path in claim.recipients.items()}
    refused = {addresses[position]: storable(why) for position, why in refusals.items()}
    return Released(raw, [addresses[position] for position in sent], refused, storable(reply))


async def _send(
    settings: SiteSettings, envelope: Envelope, raw: bytes, claim: Claim
) -> tuple[str, dict[int, str]]:
    # The verdict that the message came with could file it into Junk, or vouch for it.
    parts = replace_verdict(with_crlf(raw), (), is_forged=forged_result_test(settings))
    next_hop = open_next_hop(settings, socket.gethostname())
    delivery = next_hop.begin()
    try:
        async with asyncio.timeout(CLAIM_SECONDS * 2 / 3):
            sender = _argument("FROM", envelope.sender or MailPath(""))
            _require_success(await delivery.mail(sender, Xforward.of(envelope)))
            refusals = {}
            for position, path in claim.recipients.items():
                if (reply := await delivery.rcpt(_argument("TO", path)))[0] != "2":
                    refusals[position] = reply
            if len(refusals) < len(claim.recipients):
                reply = await delivery.data(parts)
            _require_success(reply)
            return reply, refusals
    finally:
        delivery.close()
        next_hop.close()


def _argument(keyword: str, path: MailPath) -> str:
    argument = f"{keyword}:<{path.address}> {path.parameters}".rstrip()
    return argument.replace("\r", " ").replace("\n", " ")  # A milter's client may send anything.


def _require_success(reply: str) -> None:
    if reply[0] != "2":
        raise NextHopError(f"answered {reply}")
