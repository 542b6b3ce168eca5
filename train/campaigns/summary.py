"""Describe each campaign to an operator."""

from collections import Counter
from collections.abc import Iterable
from datetime import date
from typing import NamedTuple

import numpy as np
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from postlion.filters.layers import Array
from postlion.train.campaigns.grouping import Grouping

_KEY_WORDS, _LISTED = 6, 3
_UNTELLING = ENGLISH_STOP_WORDS | {"url", "http", "www", "com"}


class Commonest(NamedTuple):
    names: list[str]
    others: int

    @classmethod
    def of(cls, values: Iterable[str]) -> "Commonest":
        ranked = [value for value, _ in Counter(filter(None, values)).most_common()]
        return cls(ranked[:_LISTED], len(ranked[_LISTED:]))

    def __str__(self) -> str:
        return ", ".join(self.names) + (f" and {self.others:,} more" if self.others else "")


class Summary(NamedTuple):
    number: int  # From 1.
    size: int
    category: str | None
    key_words: list[str]
    days: list[date]  # Of each message that has a date, in order.
    senders: Commonest
    domains: Commonest
    subject: str

    @property
    def period(self) -> str:
        return " to ".join(map(str, dict.fromkeys(self.days[:1] + self.days[-1:])))


def summarise(grouping: Grouping) -> list[Summary]:
    sizes, weights = np.bincount(grouping.families), grouping.terms.weights
    overall = np.asarray(weights.mean(axis=0)).ravel()
    campaign_of_each, categories = grouping.campaign_of_each, grouping.category_of_each
    summaries = []
    for campaign in range(grouping.campaigns.max() + 1):
        rows = np.flatnonzero(campaign_of_each == campaign)
        members = [grouping.specimens[row] for row in rows.tolist()]
        shares = np.sqrt(sizes) * (grouping.campaigns == campaign)
        profile = weights.T @ (shares / shares.sum())
        typical = int(rows[(weights @ profile)[grouping.families[rows]].argmax()])
        summaries.append(
            Summary(
                campaign + 1,
                len(rows),
                Counter(categories[row] for row in rows).most_common(1)[0][0],
                _key_words(grouping, profile - overall / 2),
                sorted(member.day for member in members if member.day),
                Commonest.of(member.sender for member in members),
                Commonest.of(domain for member in members for domain in member.domains),
                grouping.specimens[typical].subject,
            )
        )
    return summaries


def _key_words(grouping: Grouping, prominence: Array) -> list[str]:
    """Parts of a word that is already listed are left out."""
    names, chosen = grouping.terms.names, list[str]()
    for column in np.argsort(prominence)[::-1]:
        word = str(names[column])
        if prominence[column] <= 0 or len(chosen) == _KEY_WORDS:
            break
        is_word = word.isalpha() and (3 if word.isascii() else 2) <= len(word) <= 20
        if is_word and word not in _UNTELLING and not any(word in w or w in word for w in chosen):
            chosen.append(word)
    return chosen
