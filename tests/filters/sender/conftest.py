import base64
import subprocess

import dkim
import nacl.signing
import pytest

from support import require_program
from support.dns import NameServer

TXT = {
    "sender.test": "v=spf1 ip4:192.0.2.1 include:spf.provider.test -all",
    "spf.provider.test": "v=spf1 ip6:2001:db8::/32 a:out.provider.test mx:provider.test -all",
    "mx.sender.test": "v=spf1 ip4:192.0.2.1 -all",
    "_dmarc.sender.test": "v=DMARC1; p=reject; sp=quarantine",
    "news.sender.test": "v=spf1 ip4:192.0.2.1 -all",
    "bounce.strict.test": "v=spf1 ip4:192.0.2.1 -all",
    "_dmarc.strict.test": "v=DMARC1; p=reject; aspf=s",
    "_dmarc.trial.test": "v=DMARC1; p=reject; pct=10",
    "spf-only.test": "v=spf1 ip4:192.0.2.1 ~all",
    "large.test": "v=spf1 ip4:192.0.2.1 -all",
    "forger.test": "v=spf1 +all",
    "macro.test": "v=spf1 exists:%{l}.users.test -all",
    "loop.test": "v=spf1 include:loop.test -all",
    "void.test": "v=spf1 a:a.void.test a:b.void.test a:c.void.test +all",
    "relies.test": "v=spf1 include:refused.example -all",
    "_dmarc.relies.test": "v=DMARC1; p=reject",
}
A = {
    "out.provider.test": "192.0.2.2",
    "in.provider.test": "192.0.2.3",
    "li+news.users.test": "127.0.0.2",
    "9.113.0.203.bl.test": "127.0.0.2",
    f"9.113.0.203.{'k' * 26}.bl.test": "127.0.0.2",
    "9.113.0.203.k3y.paid.bl.test": "127.0.0.2",
    "9.113.0.203.other.test": "127.0.0.10",
    "1.0.0.10.bl.test": "127.0.0.2",
    "1." + "0." * 23 + "8.b.d.0.1.0.0.2.bl.test": "127.0.0.3",
    "bad.test.dbl.test": "127.0.1.2",
    "worse.test.dbl.test": "127.0.1.4",
    "xn--fsq.test.dbl.test": "127.0.1.2",
}
ERROR_ANSWERS = ["127.255.255.254", "127.255.255.252", "127.0.1.255", "127.0.0.1", "192.0.2.80"]
A |= {f"{host}.113.0.203.bl.test": code for host, code in enumerate(ERROR_ANSWERS, 100)}


class Signer:
    """Every test domain publishes the same two keys, as selectors `rsa` and `ed`."""

    def __init__(self) -> None:
        openssl = require_program("openssl")
        self.rsa = subprocess.check_output([openssl, "genrsa", "1024"], stderr=subprocess.DEVNULL)
        command = [openssl, "pkey", "-pubout", "-outform", "DER"]
        rsa_public = base64.b64encode(subprocess.check_output(command, input=self.rsa)).decode()
        ed = nacl.signing.SigningKey.generate()
        self.ed, ed_public = base64.b64encode(bytes(ed)), base64.b64encode(bytes(ed.verify_key))
        self.records = {}
        for domain in ("sender.test", "forger.test", "list.test"):
            self.records[f"rsa._domainkey.{domain}"] = f"v=DKIM1; p={rsa_public}"
            self.records[f"ed._domainkey.{domain}"] = f"v=DKIM1; k=ed25519; p={ed_public.decode()}"

    def sign(self, raw: bytes, domain="sender.test", selector="rsa", algorithm="rsa-sha256"):
        key = self.ed if algorithm.startswith("ed") else self.rsa
        names = selector.encode(), domain.encode()
        return dkim.sign(raw, *names, key, signature_algorithm=algorithm.encode()) + raw

    def seal(self, raw: bytes, results: str, domain="list.test") -> bytes:
        raw = f"Authentication-Results: {domain}; arc=none; {results}\r\n".encode() + raw
        seal = dkim.arc_sign(raw, b"rsa", domain.encode(), self.rsa, domain.encode())
        return b"".join(seal) + raw


@pytest.fixture(scope="session")
def signer() -> Signer:
    return Signer()


@pytest.fixture
def dns(tmp_path, signer):
    extra = ["mx-host=provider.test,in.provider.test,10"]
    extra += [f"txt-record=large.test,{letter * 250}" for letter in "abcdefgh"]  # Needs TCP.
    with NameServer(tmp_path, TXT | signer.records, A, extra) as server:
        yield server
