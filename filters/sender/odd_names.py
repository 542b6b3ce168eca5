"""Look up, through dnspython, a name that c-ares refuses because it is no host name.

SPF macros make such names, for instance from a sender with `+` or `=` in its address.
"""

from typing import Any

import dns.asyncresolver
import dns.exception
import dns.name
import dns.nameserver
import dns.resolver

_READERS: dict[str, Any] = {
    "MX": lambda data: (data.preference, _plain(data.exchange)),
    "PTR": lambda data: _plain(data.target),
    "TXT": lambda data: b"".join(data.strings),
}


async def look_up(name: str, kind: str, servers: list[str], timeout: float) -> list[Any] | None:
    """`servers` are `IP:PORT`, as c-ares lists them. None if DNS failed."""
    resolver = dns.asyncresolver.Resolver(configure=False)
    resolver.nameservers = [
        dns.nameserver.Do53Nameserver(host.strip("[]"), int(port.partition("%")[0]))
        for host, _, port in (server.rpartition(":") for server in servers)
    ]
    question = dns.name.Name([*name.encode().split(b"."), b""])
    try:
        answer = await resolver.resolve(question, kind, lifetime=timeout)
    except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
        return []
    except dns.exception.DNSException:
        return None
    return list(map(_READERS.get(kind, str), answer))


def _plain(name: dns.name.Name) -> str:
    return b".".join(name.labels[:-1]).decode("latin-1")
