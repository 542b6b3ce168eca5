"""A name server on loopback whose answers and delay a benchmark chooses."""

import asyncio
from collections.abc import Callable

import dns.message
import dns.rcode
import dns.rdata
import dns.rdatatype
import dns.rrset
from dns.rdtypes.ANY.TXT import TXT

# From a name and a type to the answer's (owner, type, value) records, or None for a failure.
Zone = Callable[[str, str], list[tuple[str, str, object]] | None]


class NameServer(asyncio.DatagramProtocol):
    def __init__(self, zone: Zone, delay: float = 0) -> None:
        self.zone, self.delay, self.queries = zone, delay, 0

    async def start(self) -> str:
        loop = asyncio.get_running_loop()
        self.transport, _ = await loop.create_datagram_endpoint(lambda: self, ("127.0.0.1", 0))
        return f"127.0.0.1:{self.transport.get_extra_info('sockname')[1]}"

    def datagram_received(self, data: bytes, client: tuple[str, int]) -> None:
        self.queries += 1
        query = dns.message.from_wire(data)
        [question] = query.question
        name = b".".join(question.name.labels[:-1]).decode().lower()
        records = self.zone(name, dns.rdatatype.to_text(question.rdtype))
        response = dns.message.make_response(query, recursion_available=True)
        if records is None:
            response.set_rcode(dns.rcode.SERVFAIL)
        for owner, kind, value in records or ():
            owner = question.name if owner == name else f"{owner}."
            response.answer.append(dns.rrset.from_rdata(owner, 300, _record(kind, value)))
        loop = asyncio.get_running_loop()
        loop.call_later(self.delay, self.transport.sendto, response.to_wire(), client)


def _record(kind: str, value) -> dns.rdata.Rdata:
    if kind == "TXT":
        text = "".join(value).encode()
        return TXT(1, 16, [text[at : at + 255] for at in range(0, len(text) or 1, 255)])
    if kind == "MX":
        value = f"{value[0]} {value[1].rstrip('.')}."
    return dns.rdata.from_text("IN", kind, value, origin=dns.name.root, relativize=False)
