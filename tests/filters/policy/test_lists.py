import subprocess
import sys

import pytest

from postlion import PostlionError
from postlion.cli.config import load_config
from postlion.filters.verdict import Action
from support import REPO
from support.evidence import Site, envelope, letter

RULES = {
    "allow": ["good@bad.test", "partner.test", "198.51.100.7", "例.test", "both.test"],
    "block": ["bad.test", "sales.partner.test", "198.51.100.0/24", "2001:db8::/32", "both.test"],
    "recipients": {
        "site.test": {"block": ["ads.test"]},
        "Buyer@site.test": {"allow": ["@ads.test"], "block": ["partner.test"]},
    },
}


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, "lists", **RULES)


@pytest.mark.parametrize(
    ("author", "sent", "score"),
    [
        ("x@mx.BAD.test", envelope(), 100),
        ("x@notbad.test", envelope(), 0),
        ("x@other.test", envelope("x@bad.test"), 100),
        ("Good+tag@bad.test", envelope("x@bad.test"), -100),
        ("x@partner.test", envelope(), -100),
        ("x@sales.partner.test", envelope(), 100),
        ("x@xn--fsq.test", envelope(), -100),
        ("x@both.test", envelope(), 100),
        ("x@other.test", envelope(client="::ffff:198.51.100.8"), 100),
        ("x@other.test", envelope(client="198.51.100.7"), -100),
        ("x@other.test", envelope(client="2001:db8::1"), 100),
        ("x@other.test", envelope("x@partner.test"), 0),
        ('"x@partner.test" <x@other.test>', envelope(), 0),
        ("x@partner.test, x@other.test", envelope(), 0),
        ("x@ads.test", envelope(), 100),
        ("x@ads.test", envelope(to=["wang@branch.test"]), 0),
        ("x@ads.test", envelope(to=["buyer+ads@site.test"]), -100),
        ("x@partner.test", envelope(to=["buyer@site.test"]), 100),
        ("x@ads.test", envelope(to=["wang@site.test", "zhao@site.test"]), 100),
        ("x@ads.test", envelope(to=["wang@site.test", "wang@branch.test"]), 0),
        ("x@ads.test", envelope(to=["wang@site.test", "buyer@site.test"]), -100),
        ("x@bad.test", envelope(to=[]), 100),
    ],
)
def test_who_decides(site, author, sent, score):
    assert site.judge(letter(author), sent).score == score


def test_reason_names_the_entry_and_its_owner(site):
    assert site.finding(letter("x@ads.test")).reason == "ads.test is on the block list of site.test"


@pytest.mark.parametrize(
    ("to", "action", "required"),
    [
        (["a@site.test"], Action.REJECT, 5),
        (["a@mx.lax.test"], Action.TAG, 50),
        (["postmaster@lax.test"], Action.ACCEPT, 500),
        (["a@site.test", "a@lax.test"], Action.TAG, 50),
        (["a@site.test", "postmaster@lax.test", "a@lax.test"], Action.ACCEPT, 500),
        (["a@site.test", "boss@lax.test"], Action.REJECT, 5),
    ],
)
def test_the_most_lenient_thresholds_apply(tmp_path, to, action, required):
    recipients = {
        "lax.test": {"thresholds": {"tag": 50, "reject": 200}},
        "postmaster@lax.test": {"thresholds": {"tag": 500, "reject": None}},
        "boss@lax.test": {"thresholds": {"tag": 1, "reject": 2}},
    }
    site = Site(tmp_path, "lists", block=["sender.test"], recipients=recipients)
    verdict = site.judge(letter(), envelope(to=to))
    assert (verdict.action, verdict.required) == (action, required)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("allow: ['*@a.test']", "allow[0]: '*@a.test' is not an address or a domain"),
        ("block: [192.0.2.300]", "is not a network"),
        ("recipients: {a.test: {alow: []}}", "did you mean allow?"),
        ("recipients: {a b: {}}", "is not an address or a domain"),
        ("chain: [gtube]\nblock: [a.test]", "add lists to chain"),
        ("chain: [lists, auth]", "put auth before it"),
        ("chain: [tsvm-nb, images]", "put images before it"),
        ("chain: [dnsbl]", "names no list"),
        ("chain: [{filter: dnsbl, addresses: [{zone: a.test, point: 1}]}]", "did you mean points?"),
        ("dns: {servers: [localhost]}", "is not a name server"),
    ],
)
def test_mistakes_name_their_fix(tmp_path, text, words):
    (path := tmp_path / "postlion.yaml").write_text(text)
    with pytest.raises(PostlionError) as error:
        load_config(path)
    assert words in str(error.value)


def test_default_chain_loads_nothing_that_it_does_not_use(tmp_path):
    (path := tmp_path / "postlion.yaml").write_text("state_dir: state")
    code = "import sys; from postlion.cli.main import main; main(standalone_mode=False); "
    command = [sys.executable, "-c", code + "print(*sys.modules)", "check", "-c", path]
    loaded = subprocess.check_output([*command, REPO / "samples/en-ham.eml"], text=True).split()
    assert "postlion.filters.payload.attachments" in loaded
    assert not {"pycares", "dkim", "spf", "PIL", "postlion.filters.policy.lists"} & set(loaded)
