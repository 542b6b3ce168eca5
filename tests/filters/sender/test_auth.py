import asyncio

import authres
import dkim
import pytest

from postlion.filters.verdict import Action, Mark
from postlion.mail.envelope import Envelope
from support.evidence import Site, envelope, letter

OUTSIDER = "203.0.113.9"
FORGED = envelope("x@forger.test", OUTSIDER)


@pytest.fixture
def site(tmp_path, dns):
    def make(*later, timeout=10, options=None, **settings):
        auth = {"filter": "auth", "authserv_id": "mx.site.test", **(options or {})}
        servers = {"servers": [dns.address], "timeout": timeout}
        return Site(tmp_path, auth, *later, dns=servers, filter_timeout=20, **settings)

    return make


def outcomes(finding, method: str) -> list[str]:
    """Read from our header by another library's parser."""
    [(name, value)] = finding.headers
    header = authres.AuthenticationResultsHeader.parse(f"{name.decode()}: {value.decode()}")
    assert header.authserv_id == "mx.site.test"
    return [result.result for result in header.results if result.method == method]


@pytest.mark.parametrize(
    ("sender", "client", "expected"),
    [
        ("li@sender.test", "192.0.2.1", "pass"),
        ("li@sender.test", "::ffff:192.0.2.2", "pass"),
        ("li@sender.test", "192.0.2.3", "pass"),
        ("li@sender.test", "2001:db8::25", "pass"),
        ("li@sender.test", OUTSIDER, "fail"),
        ("", "192.0.2.1", "pass"),
        ("", OUTSIDER, "fail"),
        ("li@spf-only.test", OUTSIDER, "softfail"),
        ("li@silent.test", OUTSIDER, "none"),
        ("li@a;dkim=pass.test", OUTSIDER, "none"),
        ("li+news@macro.test", OUTSIDER, "pass"),
        ("li+other@macro.test", OUTSIDER, "fail"),
        ("li@hidden.onion", OUTSIDER, "none"),
        ("li@loop.test", OUTSIDER, "permerror"),
        ("li@void.test", OUTSIDER, "permerror"),
        ("li@relies.test", OUTSIDER, "temperror"),
    ],
)
def test_spf(site, sender, client, expected):
    finding = site().finding(letter(), envelope(sender, client))
    assert (outcomes(finding, "spf"), outcomes(finding, "dkim")) == ([expected], ["none"])


@pytest.mark.parametrize(
    ("author", "sender", "expected", "points"),
    [
        ("li@sender.test", "li@sender.test", "pass", 0),
        ("li@sender.test", "li@news.sender.test", "pass", 0),
        ("li@news.sender.test", "li@sender.test", "pass", 0),
        ("li@sender.test", "x@forger.test", "fail", 4),
        ("li@news.sender.test", "x@forger.test", "fail", 3),
        ("li@strict.test", "li@bounce.strict.test", "fail", 4),
        ("li@trial.test", "x@forger.test", "fail", 3),
        ("li@silent.test", "x@forger.test", "none", 0),
        ("li@sender.test", "x@relies.test", "fail", 4),  # Its own broken DNS excuses no forger.
        ("x@forger.test, li@sender.test", "x@forger.test", "permerror", 3),
    ],
)
def test_dmarc(site, author, sender, expected, points):
    finding = site().finding(letter(author), envelope(sender))
    assert (outcomes(finding, "dmarc"), finding.points) == ([expected], points)


@pytest.mark.parametrize(("selector", "algorithm"), [("rsa", "rsa"), ("ed", "ed25519")])
@pytest.mark.parametrize("lines", [1, 5000])
def test_signature_survives_forwarding_but_not_editing(site, signer, selector, algorithm, lines):
    raw = letter(body="See you on Friday.\r\n" * lines)
    raw = signer.sign(raw, "sender.test", selector, f"{algorithm}-sha256")
    kept = site().finding(raw, envelope(client=OUTSIDER))
    assert (outcomes(kept, "dkim"), outcomes(kept, "dmarc"), kept.points) == (["pass"], ["pass"], 0)
    edited = site().finding(raw + b"Pay now.\r\n", envelope(client=OUTSIDER))
    assert (outcomes(edited, "dkim"), edited.points) == (["fail"], 4)


def test_every_signature_is_tried_and_only_an_aligned_one_counts(site, signer):
    both = site().finding(signer.sign(signer.sign(letter()), "forger.test"), FORGED)
    assert (outcomes(both, "dkim"), outcomes(both, "dmarc")) == (["pass", "pass"], ["pass"])
    assert outcomes(site().finding(signer.sign(letter(), "forger.test"), FORGED), "dmarc") == [
        "fail"
    ]


def test_only_a_relaxed_signature_ignores_spacing(site, signer):
    for body, expected in ((b"relaxed", "pass"), (b"simple", "fail")):
        style = (b"relaxed", body)
        raw = letter(body="a \t b")
        raw = dkim.sign(raw, b"rsa", b"sender.test", signer.rsa, canonicalize=style) + raw
        assert outcomes(site().finding(raw), "dkim") == ["pass"]
        spaced = raw.replace(b"a \t b", b"a" + b" " * 200_000 + b"b")
        assert outcomes(site().finding(spaced), "dkim") == [expected]


def test_unusable_signatures(site, signer):
    for raw in (
        signer.sign(letter(), selector="unpublished"),
        signer.sign(letter(), algorithm="rsa-sha1"),
        b"DKIM-Signature: v=1; d=\xff\r\n x; s=;;\r\n" + letter(),
    ):
        assert outcomes(site().finding(raw, FORGED), "dkim") == ["permerror"]


def test_list_that_breaks_the_signature_is_not_rejected(site, signer):
    raw = signer.sign(letter("li@sender.test", "List-Id: <talk.list.test>")) + b"-- footer\r\n"
    assert site().finding(raw, FORGED).points == 2
    assert site(options={"points": 100}).judge(raw, FORGED).action is Action.TAG


def test_seal_is_believed_only_from_a_trusted_forwarder(site, signer):
    raw = signer.seal(letter(), "dmarc=pass header.from=sender.test")
    trusting = site(options={"trusted_sealers": ["list.test"]})
    vouched = trusting.finding(raw, FORGED)
    assert (outcomes(vouched, "arc"), vouched.points, vouched.marks) == (["pass"], 0, ())
    assert site().finding(raw, FORGED).marks == (Mark.UNAUTHENTIC,)
    edited = trusting.finding(raw + b"Pay now.\r\n", FORGED)
    assert (outcomes(edited, "arc"), edited.points) == (["fail"], 4)
    about_another = signer.seal(letter(), "dmarc=pass header.from=forger.test")
    assert trusting.finding(about_another, FORGED).marks == (Mark.UNAUTHENTIC,)


@pytest.mark.parametrize(
    "lost", ["sender.test", "_dmarc.sender.test", "rsa._domainkey.sender.test"]
)
def test_silent_dns_is_no_evidence(site, signer, dns, lost):
    dns.lost = {lost}
    client = "192.0.2.1" if "dmarc" in lost else OUTSIDER
    raw = signer.sign(letter()) + b"Edited.\r\n"
    finding = site(timeout=0.3).finding(raw, envelope(client=client))
    assert (outcomes(finding, "dmarc"), finding.points, finding.marks) == (["temperror"], 0, ())


def test_answer_too_large_for_udp(tmp_path, dns):
    direct = {"servers": [f"127.0.0.1:{dns.port}"]}  # The relay speaks only UDP.
    site = Site(tmp_path, {"filter": "auth", "authserv_id": "mx.site.test"}, dns=direct)
    assert outcomes(site.finding(letter(), envelope("li@large.test")), "spf") == ["pass"]


def test_refusing_dns_is_no_evidence(site):
    finding = site().finding(letter("li@relies.test"), envelope("li@relies.test", OUTSIDER))
    assert (outcomes(finding, "dmarc"), finding.points, finding.marks) == (["temperror"], 0, ())


def test_a_file_has_no_client_and_so_cannot_fail(site):
    finding = site().finding(letter(), Envelope())
    assert (outcomes(finding, "spf"), finding.points, finding.marks) == ([], 0, ())


def test_look_ups_travel_together_and_once(site, signer, dns):
    dns.gathering = {"sender.test", "_dmarc.sender.test", "rsa._domainkey.sender.test"}
    dns.gathering.add("1.2.0.192.bl.test")
    chain, raw = site({"filter": "dnsbl", "addresses": ["bl.test"]}).chain, signer.sign(letter())

    async def twice_at_once_and_again():
        await asyncio.gather(chain.judge(envelope(), raw), chain.judge(envelope(), raw))
        return await chain.judge(envelope(), raw)

    [finding] = asyncio.run(twice_at_once_and_again()).findings
    assert [outcomes(finding, method) for method in ("spf", "dkim", "dmarc")] == [["pass"]] * 3
    assert all(dns.asked.count(name) == 1 for name in dns.gathering)


@pytest.mark.parametrize("domain", ["sender.test", "spf-only.test"])
def test_allowed_address_must_pass_its_domains_authentication(site, domain):
    address = f"li@{domain}"
    allowing = site("lists", allow=[address])
    assert allowing.finding(letter(address), envelope(address)).points == -100
    for forged in (FORGED, envelope(address, OUTSIDER)):
        finding = allowing.finding(letter(address), forged)
        assert finding.points == 0
        assert "not authentic" in finding.reason


def test_allowed_address_holds_where_nothing_can_be_known(site):
    for address in ("li@silent.test", "li@refused.example"):
        assert site("lists", allow=[address]).finding(letter(address), FORGED).points == -100


def test_our_own_domain_forged_is_impersonation(site):
    guarded = site({"filter": "impersonation", "domains": ["sender.test"]})
    assert guarded.judge(letter(), FORGED).action is Action.TAG
    assert guarded.judge(letter()).score == 0


PASSED = "dmarc=pass (p=reject dis=none) header.from=sender.test"
FAILED = "dmarc=fail (p=reject; dis=none) header.from=sender.test"


@pytest.mark.parametrize(
    ("values", "points"),
    [
        ([f"dmarc.site.test; {PASSED}"], 0),
        ([f"DMARC.site.test 1;\r\n\t{FAILED}"], 4),
        ([f"dmarc.site.test; {FAILED}", f"dmarc.site.test; {PASSED}"], 4),
        ([f"elsewhere.test; {PASSED}", f"dmarc.site.test; {FAILED}"], 4),
        (['dmarc.site.test; spf=fail smtp.mailfrom="x; dmarc=pass"@sender.test'], 1.5),
        (["dmarc.site.test; dkim=pass header.d=sender.test", "dmarc.site.test; spf=fail"], 0),
        ([f"elsewhere.test; {FAILED}"], None),
    ],
)
def test_trusting_an_upstream(site, dns, values, points):
    raw = letter("li@sender.test", *(f"Authentication-Results: {value}" for value in values))
    finding = site(options={"trust": ["dmarc.site.test"]}).finding(raw, FORGED)
    assert (finding and finding.points) == points
    assert dns.asked == []
