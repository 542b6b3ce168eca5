"""TSVM-NB, the fast path: one gather and one sum of weights that already are log-odds."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from postlion.filters.features import features_of, text_slots, word_slots
from postlion.filters.grams import TextGrams, distinct
from postlion.filters.linear import LanguageModel, LinearModel
from postlion.filters.passages import LONG_TEXT, worst_passage
from postlion.filters.reasons import SHOWN_WORDS, weightiest_words
from postlion.filters.verdict import Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

_TELLING_PASSAGE = 4.0  # Some stretch of any long text leans a little towards spam.


class Passage(NamedTuple):
    points: float  # As if the message held nothing else, less the model's penalty.
    span: slice
    language: LanguageModel


class TsvmNb:
    name = "tsvm-nb"

    def __init__(self, model: LinearModel) -> None:
        self.model = model

    def check(self, envelope: Envelope, message: Message, earlier: Sequence[Finding]) -> Finding:
        language = self.model.languages[message.is_chinese]
        if self.model.variant == "paper":
            return self._check_words(message, language)
        grams, features = features_of(message)
        text, signals, headers = language.parts(features)
        points = language.bias + text + signals + headers
        passage = self.passage(message)
        if passage and passage.points > max(points, _TELLING_PASSAGE):
            return Finding(
                self.name,
                round(passage.points, 2),
                partial(_passage_reason, grams, passage),
                tag_only=True,
            )

        def detail() -> str:
            words = weightiest_words(
                grams, language.weights, slice(0, grams.length), 1 if points > 0 else -1
            )
            parts = f"text {language.bias + text:+.1f}, links and layout {signals:+.1f}"
            return f"{_listed(words)} ({parts}, headers {headers:+.1f})"

        return self._finding(points, detail, language)

    def passage(self, message: Message) -> Passage | None:
        """A pitch may be padded in another language, so each language that occurs has its say."""
        if len(message.normalised.text) < LONG_TEXT:
            return None
        grams, features = features_of(message)
        subject = grams.slots[:, : min(len(message.subject), 200)]
        passages = []
        for is_chinese in (False, True) if message.normalised.han else (False,):
            language = self.model.languages[is_chinese]
            span = worst_passage(grams, language)
            if message.normalised.han and is_chinese != grams.is_chinese(span):
                continue
            columns = grams.slots[:, span]
            slots = text_slots(subject, columns) if span.start else text_slots(columns)
            points = language.bias + sum(language.parts(features._replace(text=slots)))
            passages.append(Passage(points - language.passage_penalty, span, language))
        return max(passages, key=lambda passage: passage.points, default=None)

    def _check_words(self, message: Message, language: LanguageModel) -> Finding:
        slots = word_slots(message)
        points = language.bias + language.total(distinct(slots))
        leanings = (language.weights.take(slots) * (1 if points > 0 else -1)).tolist()
        leaning = {w: x for w, x in zip(message.tokens, leanings, strict=True) if x > 0}
        words = sorted(leaning, key=leaning.__getitem__, reverse=True)[:SHOWN_WORDS]
        return self._finding(points, partial(_listed, words), language)

    def _finding(
        self, points: float, detail: Callable[[], str], language: LanguageModel
    ) -> Finding:
        may_reject = language.rejects_from is not None and points >= language.rejects_from
        leaning = "spam" if points > 0 else "ham"
        return Finding(
            self.name, round(points, 2), lambda: f"like {leaning}: {detail()}", not may_reject
        )


def _passage_reason(grams: TextGrams, passage: Passage) -> str:
    words = weightiest_words(grams, passage.language.weights, passage.span, 1)
    where = "opening" if passage.span.start == 0 else "closing"
    return f"the {where} of a long text is like spam: {_listed(words)}"


def _listed(words: list[str]) -> str:
    return ", ".join(words) or "no telling words"
