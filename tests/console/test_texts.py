"""The translations, and the marking of words."""

import re

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from postlion.console.languages import preferred
from postlion.console.marking import deciding_words, marked
from support import REPO


def test_every_text_has_its_chinese_with_the_same_blanks():
    sources = [("**.py", "python"), ("templates/**", "jinja2")]
    used = {found[2] for found in extract_from_dir(REPO / "console", sources)}
    with (REPO / "console/zh.po").open("rb") as file:
        catalogue = {entry.id: entry.string for entry in read_po(file) if entry.id}
    assert used == set(catalogue)
    for english, chinese in catalogue.items():
        blanks = [set(re.findall(r"%\(\w+\)\w", str(text))) for text in (english, chinese)]
        assert chinese and blanks[0] == blanks[1], english


@pytest.mark.parametrize(
    ("header", "language"), [("zh-TW,en;q=0.8", "zh"), ("de, en, zh", "en"), ("", "en")]
)
def test_the_browser_chooses_the_language(header, language):
    assert preferred(header) == language


@pytest.mark.parametrize(
    ("reason", "text", "expected"),
    [
        ("like spam: 发票 (text +9.0)", "代開發*票，发 票", ["發*票", "发 票"]),
        (
            "disguised words: pay; hidden text",
            "Pаy, repay, ＰＡＹ, p.a.y",
            ["Pаy", "ＰＡＹ", "p.a.y"],
        ),
        ("like ham: no telling words (text -1.0)", "no telling words", []),
    ],
)
def test_words_are_found_through_their_disguises(reason, text, expected):
    assert [p.text for p in marked(text, deciding_words([reason])) if p.leaning] == expected


@given(st.text(), st.text(min_size=1, max_size=3))
def test_marking_keeps_the_text_whole(text, word):
    assert "".join(piece.text for piece in marked(text + word, {word: "spam"})) == text + word
