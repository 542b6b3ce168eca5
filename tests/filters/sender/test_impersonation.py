import pytest

from postlion.filters.sender.author import authors
from postlion.mail.message import Message
from support.evidence import Site, letter

OPTIONS = {
    "filter": "impersonation",
    "domains": ["lionmail.test", "abc.test"],
    "people": {"张伟": ["zhangwei@home.test"], "Alice Wong": ["forge.test"]},
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("state"), OPTIONS)


@pytest.mark.parametrize(
    "author",
    [
        "it@1ionmail.test",
        "it@lionrnail.test",
        "it@mx.lion-mail.test",
        "it@lionmial.test",
        "it@lionmails.test",
        "it@" + "liоnmаil.test".encode("idna").decode(),
        "it@lionmail.test.evil.test",
        "it@abc-test.example",
        '"it@lionmail.test" <x@evil.test>',
        "=?utf-8?q?IT_=3Cit=40lionmail.test=3E?= <x@evil.test>",
        "abc.test邮箱管理员 <x@evil.test>",
        "张伟 <x@evil.test>",
        "總經理 張\u200b偉 <x@evil.test>",
        "张伟（财务部） <x@evil.test>",
        '"Wong, Alice" <x@evil.test>',
        "x@evil.test (Dr. Аlice Wong)",
    ],
)
def test_imitations(site, author):
    finding = site.finding(letter(author))
    assert (finding.points, finding.tag_only) == (4.5, True)


@pytest.mark.parametrize(
    "author",
    [
        "张伟 <zhang@hr.lionmail.test>",
        "张伟 <ZhangWei@home.test>",
        "Alice Wong <notifications@mail.forge.test>",
        "张伟明 <x@other.test>",
        "Alice Wong-Smith <x@other.test>",
        "it@abd.test",
        "it@lionheart.test",
        "fabc.test news <x@other.test>",
        "",
    ],
)
def test_honest_senders(site, author):
    assert site.finding(letter(author)) is None


def test_a_guarded_title_matches_only_itself(tmp_path):
    site = Site(tmp_path, {"filter": "impersonation", "people": {"董事长": [], "CEO": []}})
    assert "is 董事长" in site.finding(letter("董事長 <x@evil.test>")).reason
    assert "is CEO" in site.finding(letter("ceo <x@evil.test>")).reason
    for author in ("x@other.test", "Li (Sales) <x@other.test>", "老师 <x@other.test>"):
        assert site.finding(letter(author)) is None


def test_colleague_writing_through_a_list(site):
    author = '"li@abc.test via Talk" <talk@list.test>'
    assert site.finding(letter(author, "List-Id: <talk.list.test>")) is None
    assert site.finding(letter(author))


@pytest.mark.parametrize(
    ("field", "addresses"),
    [
        ("Wong, Alice <a@a.test>", ["a@a.test"]),
        ("boss@b.test <a@a.test>", ["a@a.test"]),
        ('"<boss@b.test>" <a@a.test>', ["a@a.test"]),
        ("a@a.test ((x) <boss@b.test>)", ["a@a.test"]),
        ("=?utf-8?q?<boss@b.test>?= <a@a.test>", ["a@a.test"]),
        ("<boss@b.test> <a@a.test>", ["boss@b.test", "a@a.test"]),
        ("boss@b.test, A <a@a.test>", ["boss@b.test", "a@a.test"]),
        ("boss@b.test\r\nFrom: a@a.test", ["boss@b.test", "a@a.test"]),
        ('"Li <a@a.test>', ["a@a.test"]),
        ("Li" * 3000 + " <a@a.test>", ["a@a.test"]),
        ("undisclosed:;", []),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_name_never_supplies_the_address(field, addresses):
    assert [author.address for author in authors(Message(letter(field)))] == addresses
