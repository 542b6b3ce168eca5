import jieba
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postlion.mail.contacts import find_contacts
from postlion.mail.normalise import normalise
from postlion.mail.words import tokenise
from support import REPO


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("普*稅", "普税"),
        ("【农 -行】", "【农行】"),
        ("上-葡-京", "上 葡京"),
        ("发 票", "发票"),
        ("增，值，税，发，票", "增值税 发票"),
        ("贷★★款", "贷款"),
        ("代幵發票", "代开发票"),
        ("會議後", "会议后"),
        ("ＶＩＡＧＲＡ ⓥⓘⓐ 𝐟𝐫𝐞𝐞 🅵🆁🅴🅴 ᴄᴀꜱʜ ❶❷", "viagra via free free cash 12"),
        ("ver\u200bify 免\u2060费", "verify 免费"),
        ("pаsswоrd РayРal", "password paypal"),
        ("f̶r̶e̶e̶", "free"),
        ("v.i.a.g.r.a ch*ea★p", "viagra cheap"),
        ("ch.ea.p me.di.ci.ne fr-om ou-r on_li_ne sh/op", "cheap medicine from our online shop"),
    ],
)
def test_disguises_are_undone(disguised, plain):
    assert normalise(disguised).text == plain


@pytest.mark.parametrize(
    "text",
    [
        "他到了北京 大学还没开学",
        "会议改到周五。开发部参加,票已订好",
        "会\n议",
        "价格 100 200 元, 3*4=12",
        "встреча перенесена на среду, у нас всё хорошо",
        "η συνάντηση είναι αύριο",
        "明日の会議は東京で開かれます",
        "a well-known e-mail at www.example.org/a-b, e.g. café",
    ],
)
def test_honest_text_stays_as_it_is(text):
    assert normalise(text)[:2] == (text, [])


def test_the_disguised_words_are_recorded_in_plain_form():
    assert set(normalise("代 发*票, pаssword, ver\u200bify").disguised) >= {"password", "verify"}
    assert any("票" in word for word in normalise("需要发*票").disguised)


TRICKY = "发票代开幵發會農行微信のはです abcIİpаоРеВГ*-._/,，。【】\n\u200b\u0301ⓐ𝐚１ﬁ★"


@settings(max_examples=1500)
@given(st.text(TRICKY, max_size=30) | st.text(max_size=10))
def test_normalising_twice_is_normalising_once(text):
    once = normalise(text).text
    assert normalise(once).text == once


def test_chinese_and_english_in_one_run():
    assert tokenise(normalise("请用Outlook打开PDF附件v2").text) == [
        "请",
        "用",
        "outlook",
        "打开",
        "pdf",
        "附件",
        "v2",
    ]


def test_words_are_jiebas():
    text = normalise((REPO / "starter/mail/ham/zh-finance.txt").read_text("utf-8")).text
    runs = "".join(c if "\u4e00" <= c <= "\u9fff" else " " for c in text).split()
    agreeing = sum(tokenise(run) == list(jieba.cut_for_search(run)) for run in runs)
    assert len(runs) > 300
    assert agreeing >= 0.99 * len(runs)


@pytest.mark.parametrize(
    ("text", "contact"),
    [
        ("电话138 0013 8000", ("phone", "13800138000", False)),
        ("电话：壹叁捌OO一三⑧零零０", ("phone", "13800138000", True)),
        ("联系1*3*8*0*0*1*3*8*0*0*0", ("phone", "13800138000", True)),
        ("加扣扣 八八七七六六五", ("qq", "8877665", True)),
        ("加我ＱＱ：8877665", ("qq", "8877665", False)),
        ("加薇信 abc_8899", ("wechat", "abc_8899", False)),
    ],
)
def test_contacts(text, contact):
    assert find_contacts(normalise(text).text) == [contact]


@pytest.mark.parametrize(
    "text", ["二〇二七年一月四日", "合计 1,380,013.80 元", "订单 202701040001"]
)
def test_other_numbers_are_no_contacts(text):
    assert find_contacts(normalise(text).text) == []
