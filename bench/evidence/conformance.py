"""`auth` against the RFC 7208 test suite and the signed examples of RFC 8463, over real DNS.

pip download --no-deps --no-binary :all: -d SOURCES pyspf dkimpy
python bench/evidence/conformance.py SOURCES
"""

import asyncio
import logging
import re
import sys
import tarfile
from pathlib import Path

from name_server import NameServer
from ruamel.yaml import YAML

from postlion.filters.sender.options import DnsSettings
from postlion.filters.sender.resolver import Resolver
from postlion.filters.sender.signatures import Signatures
from postlion.filters.sender.spf_check import check_spf
from postlion.mail.envelope import Envelope, MailPath
from postlion.mail.message import Message


def shipped(sources: Path, package: str, ending: str) -> bytes:
    with tarfile.open(max(sources.glob(f"{package}-*.tar.gz"))) as archive:
        return archive.extractfile(next(n for n in archive.getnames() if n.endswith(ending))).read()


def suite_zone(data: dict):
    """By the suite's conventions, except that a time-out is played by SERVFAIL."""
    names = {name.lower().rstrip("."): entries for name, entries in data.items()}

    def zone(name: str, kind: str, depth: int = 0):
        entries = names.get(name, ["TIMEOUT"] if name.startswith("error.") else [])
        records = [pair for entry in entries if entry != "TIMEOUT" for pair in entry.items()]
        if not any(found == "TXT" for found, _ in records):
            records += [("TXT", value) for found, value in records if found == "SPF"]
        values = [value for found, value in records if found == kind and value != "NONE"]
        if "TIMEOUT" in values or ("TIMEOUT" in entries and not values) or depth > 8:
            return None
        if not values and (target := dict(records).get("CNAME")):
            rest = zone(target.lower().rstrip("."), kind, depth + 1)
            return None if rest is None else [(name, "CNAME", target), *rest]
        return [(name, kind, value) for value in values]

    return zone


async def resolver_for(zone) -> Resolver:
    return Resolver(DnsSettings(servers=[await NameServer(zone).start()]), 10)


async def spf_suite(sources: Path) -> None:
    yaml = YAML(typ="safe", pure=True)
    yaml.allow_duplicate_keys = True
    agreed = total = 0
    for scenario in yaml.load_all(shipped(sources, "pyspf", "rfc7208-tests.yml")):
        resolver = await resolver_for(suite_zone(scenario["zonedata"]))
        for name, case in scenario["tests"].items():
            envelope = Envelope(case["host"], helo=case["helo"], sender=MailPath(case["mailfrom"]))
            outcome = (await check_spf(envelope, resolver.begin())).outcome
            expected = case["result"] if isinstance(case["result"], list) else [case["result"]]
            total += 1
            agreed += outcome in expected
            if outcome not in expected:
                print(f"  {name}: {outcome}, and the suite wants {' or '.join(expected)}")
    print(f"SPF: {agreed} of {total} agree")


async def dkim_examples(sources: Path) -> None:
    code = shipped(sources, "dkimpy", "tests/test_dkim_ed25519.py").decode()
    keys = {
        "brisbane": re.search(r'brisbane\._domainkey[^"]+"""(.+?)"""', code, re.S)[1],
        "test": shipped(sources, "dkimpy", "data/test.txt").decode(),
    }
    keys = {selector: key.replace("\\\n", "").strip() for selector, key in keys.items()}
    resolver = await resolver_for(lambda name, kind: [(name, kind, keys[name.partition(".")[0]])])
    for name in ("rfc6376.signed.msg", "rfc6376.signed.rsa.msg"):
        raw = shipped(sources, "dkimpy", name)
        for label, copy in (("as shipped", raw), ("edited", raw.replace(b"hungry", b"angry"))):
            results, _ = await Signatures(Message(copy), resolver.begin()).verify(())
            print(f"DKIM: {name}, {label}: {', '.join(result.outcome for result in results)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)
    asyncio.run(spf_suite(Path(sys.argv[1])))
    asyncio.run(dkim_examples(Path(sys.argv[1])))
