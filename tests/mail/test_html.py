import pytest

from postlion.filters.features import signals
from postlion.mail.html import render
from postlion.mail.limits import Budget
from postlion.mail.message import Message
from support.mailbox import mail


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="DISPLAY : none !important">{}</div>',
        '<div style="display:/**/none"><b style="display:block">{}</b></div>',
        '<span style="visibility:hidden">{}</span>',
        '<span style="font-size:1px">{}</span>',
        '<span style="font:0/0 a">{}</span>',
        '<span style="font-size:0"><b style="font-size:2em">{}</b></span>',
        '<span style="opacity:0">{}</span>',
        '<div style="max-height:0;overflow:hidden">{}</div>',
        '<div style="position:absolute;left:-9999px">{}</div>',
        '<font color="#FEFEFE">{}</font>',
        '<span style="color:rgba(0,0,0,0)">{}</span>',
        '<table bgcolor="navy"><tr><td style="color:rgb(0, 0, 128)">{}</table>',
        "<p hidden>{}</p>",
        '<style>/* x */ p.a, #z {{ color: white }}</style><p class="b A">{}</p>',
    ],
)
def test_hidden_text_is_set_apart(hidden):
    page = render("<p>cheap watches</p>" + hidden.format("budget meeting"), Budget())
    assert (page.text, page.hidden) == ("cheap watches", "budget meeting")


@pytest.mark.parametrize(
    "shown",
    [
        '<div style="font-size:0"><span style="font-size:14px">{}</span></div>',
        "<style>p{{display:none}} @media screen{{p{{display:block}}}}</style><p>{}</p>",
        "<style>p{{color:#fff}} body > p{{color:#000}}</style><p>{}</p>",
        '<style>p{{display:block!important}}</style><p style="display:none">{}</p>',
        '<style>.wrap p{{background:#036}}</style><div class=wrap><p style="color:#fff">{}</p>',
        "<style>.other p{{display:none}}</style><p>{}</p>",
        '<div style="visibility:hidden"><p style="visibility:visible">{}</p></div>',
        '<div style="background:#222"><p style="color:#fff">{}</p></div>',
        '<div style="background:#fff url(a.png)"><p style="color:#fff">{}</p></div>',
        '<style>.dark{{background-color:black}}</style><p class=dark style="color:white">{}</p>',
        "<style>@media (max-width:9px){{.a{{color:red}} .b{{display:none}}}}</style><p class=b>{}",
        '<style>.b{{display:none}}</style><p class=b style="display:block">{}</p>',
        '<p style="line-height:0;height:0;border-color:#fff">{}</p>',
        "<title>x</title><body><script>x</script><style>p{{}}</style>{}",
        "<div>" * 7000 + "{}",
    ],
    ids=lambda html: html[:40],
)
def test_layout_tricks_hide_nothing(shown):
    page = render(shown.format("your order"), Budget())
    assert (page.text, page.hidden) == ("your order", "")


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("via<!-- x --><b>g</b><x>ra", "viagra"),
        ('via<span style="display:none">x<br> </span>gra', "viagra"),
        ("<b>one</b>\n<i>two</i>&nbsp;<u>three</u>", "one two three"),
        (
            "one<br>two<p>three</p>four<table><tr><td>five<td>six",
            "one\ntwo\nthree\nfour\nfive\nsix",
        ),
    ],
)
def test_only_blocks_and_spaces_split_words(html, text):
    assert render(html, Budget()).text == text


def test_unclosed_formatting_does_not_multiply_elements():
    budget = Budget()
    page = render("<p>" + "".join(f"<b a={n}>" for n in range(2000)) + "<p>x" * 2000, budget)
    assert page.text.count("x") == 2000
    assert not budget.exceeded


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ('<a href="https://a.b.shop.com.cn/x">go</a>', {"domain:shop.com.cn"}),
        (
            '<a href="https://evil.net/"><b>www.</b>bank.com</a>',
            {"shows-another-domain", "domain:evil.net"},
        ),
        ('<a href="https://mail.bank.com/">www.bank.com</a>', {"domain:bank.com"}),
        ('<a href="https://bank.com/">report.pdf</a>', {"domain:bank.com"}),
        ("see http://192.0.2.1/a.", {"bare-address"}),
        ('<a href="http://0xC0000201/">go</a>', {"bare-address"}),
        ('<a href="http://bank.com@evil.net/">go</a>', {"name-before-host", "domain:evil.net"}),
        ('<a href="http://xn--bnk-6cd.com/">go</a>', {"look-alike-domain", "domain:bаnk.com"}),
        ("请访问www.shop.cn了解", {"domain:shop.cn"}),
        ('<a href="mailto:a@b.net">a</a>', set()),
    ],
)
def test_link_signals(link, expected):
    found = signals(Message(mail(link, kind="html")))
    assert {signal for signal in found if not signal.startswith("tld:")} == expected
