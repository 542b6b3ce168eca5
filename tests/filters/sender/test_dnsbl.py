import asyncio

import pytest

from postlion.filters.sender.dnsbl import MOST_DOMAINS
from postlion.filters.verdict import Action
from support.evidence import Site, envelope, letter

LISTED = envelope(client="203.0.113.9")


@pytest.fixture
def site(tmp_path, dns):
    def make(timeout=4, **lists):
        servers = {"servers": [dns.address], "timeout": timeout}
        return Site(tmp_path, {"filter": "dnsbl", **lists}, dns=servers)

    return make


def test_listed_clients(site):
    listing = site(addresses=["bl.test", {"zone": "other.test", "points": 1}])
    finding = listing.finding(letter(), LISTED)
    assert finding.points == 4
    assert "the client 203.0.113.9 is on bl.test (127.0.0.2)" in finding.reason
    assert listing.finding(letter(), envelope(client="2001:db8::1")).points == 3
    assert listing.finding(letter()) is None


def test_internal_addresses_are_not_disclosed(site, dns):
    assert site(addresses=["bl.test"]).finding(letter(), envelope(client="10.0.0.1")) is None
    assert dns.asked == []


@pytest.mark.parametrize("host", range(100, 105))
def test_error_answers_are_not_listings(site, caplog, host):
    believing_all = site(addresses=[{"zone": "bl.test", "codes": ["0.0.0.0/0"]}])
    assert believing_all.finding(letter(), envelope(client=f"203.0.113.{host}")) is None
    assert "bl.test answers" in caplog.text


def test_only_the_named_codes_count(site):
    assert (
        site(addresses=[{"zone": "bl.test", "codes": ["127.0.0.4"]}]).judge(letter(), LISTED)[1]
        == 0
    )


def test_listing_rejects_only_if_the_site_says_so(site):
    for may_reject, action in ((False, Action.TAG), (True, Action.REJECT)):
        listing = site(addresses=[{"zone": "bl.test", "points": 20, "may_reject": may_reject}])
        assert listing.judge(letter(), LISTED).action is action


def test_slow_answer_is_awaited_after_many_quick_ones(site, dns):
    dns.slow = {"9.113.0.203.bl.test"}
    chain = site(addresses=["bl.test"]).chain

    async def quick_then_slow():
        for host in range(10):
            await chain.judge(envelope(client=f"192.0.2.{host}"), letter())
        return await chain.judge(LISTED, letter())

    assert asyncio.run(quick_then_slow()).score == 3


def test_lost_query_is_sent_again(site, dns):
    dns.lost_once = {"9.113.0.203.bl.test"}
    assert site(addresses=["bl.test"]).judge(letter(), LISTED).score == 3


def test_failing_lists_do_not_hide_a_working_one(site, dns):
    dns.lost = {"9.113.0.203.other.test"}
    listing = site(timeout=1, addresses=["other.test", "refused.example", "bl.test"])
    assert listing.finding(letter(), LISTED).points == 3


@pytest.mark.parametrize(
    ("body", "points"),
    [
        ("http://www.bad.test/pay and https://worse.test/", 3),
        ("http://xn--fsq.test/", 3),
        ("http://good.test/bad.test http://192.0.2.7/", 0),
    ],
)
def test_link_domains(site, body, points):
    assert site(domains=["dbl.test"]).judge(letter(body=body)).score == points


def test_a_message_cannot_cause_a_flood_of_queries(site, dns):
    site(domains=["dbl.test"]).finding(
        letter(body=" ".join(f"http://d{n}.test" for n in range(99)))
    )
    assert len(set(dns.asked)) == MOST_DOMAINS


def test_a_paid_lists_key_stays_out_of_the_reason(site):
    finding = site(addresses=[f"{'k' * 26}.bl.test"]).finding(letter(), LISTED)
    assert "is on bl.test" in finding.reason


def test_a_short_key_stays_out_too(site):
    finding = site(addresses=["k3y.paid.bl.test"]).finding(letter(), LISTED)
    assert "is on paid.bl.test" in finding.reason
