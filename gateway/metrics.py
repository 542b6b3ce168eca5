"""Prometheus metrics. Each process counts by itself, and now and then adds to the shared totals.

The client library's own multi-process mode takes a lock for every observation, which would cost
more than some filters do. So it only writes the page.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from postlion.filters.chain import Chain
from postlion.filters.verdict import Action
from postlion.gateway.totals import SharedTotals


class Series(NamedTuple):
    name: str
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)  # Shown from 0, so that an alert sees the first increase.


MESSAGES = Series("postlion_messages", "Messages, by verdict.", "action", (*Action, "skip"))
DEFERRALS = Series(
    "postlion_deferrals",
    "Temporary failures that a client was sent.",
    "cause",
    ("next_hop", "quarantine", "size", "memory", "tls", "internal"),
)
DEEP = Series("postlion_deep_path_messages", "Messages that took the deep path.")
NOVEL = Series("postlion_novel_messages", "Messages unlike the training mail.")
FILTER_FAILURES = Series("postlion_filter_failures", "Errors and time-outs.", "filter", ())
STORE_ERRORS = Series("postlion_store_errors", "Failed attempts to use the database.")
HISTORY_DROPPED = Series("postlion_history_dropped", "Verdicts left out of the history.")
SCORING_SECONDS = Series("postlion_scoring_seconds", "Time from a whole message to its verdict.")
FILTER_SECONDS = Series("postlion_filter_seconds", "Time in each filter.", "filter", ())

_COUNTERS = (MESSAGES, DEFERRALS, DEEP, NOVEL, FILTER_FAILURES, STORE_ERRORS, HISTORY_DROPPED)
_BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0)


class Metrics:
    def __init__(self, totals: SharedTotals) -> None:
        self._totals = totals
        self._amounts: defaultdict[str, float] = defaultdict(float)  # By "[#bucket/]name/label".
        self._observed: defaultdict[str, list[float]] = defaultdict(list)

    def count(self, series: Series, label: str = "", by: int = 1) -> None:
        self._amounts[f"{series.name}/{label}"] += by

    def observe(self, series: Series, label: str, seconds: Sequence[float]) -> None:
        self._observed[f"{series.name}/{label}"] += seconds

    def publish(self) -> None:
        if self._amounts or self._observed:
            self._exchange()

    def page(self, chain: Chain) -> bytes | None:
        """None while another process is at the totals."""
        totals = self._exchange()
        return None if totals is None else generate_latest(_Families(totals, chain))

    def _exchange(self) -> Mapping[str, float] | None:
        for key, observed in self._observed.items():
            self._amounts[key] += sum(observed)
            buckets = np.bincount(np.searchsorted(_BOUNDS, observed))
            for bucket, count in enumerate(buckets.tolist()):
                if count:
                    self._amounts[f"#{bucket}/{key}"] += count
        self._observed.clear()
        if (totals := self._totals.add(self._amounts)) is not None:
            self._amounts.clear()
        return totals


class _Families:
    def __init__(self, totals: Mapping[str, float], chain: Chain) -> None:
        self._totals, self._chain = totals, chain

    def collect(self) -> Iterable[Metric]:
        for series in _COUNTERS:
            counter = CounterMetricFamily(series.name, series.help, labels=_some(series.label))
            for value, key in self._keys(series):
                counter.add_metric(_some(value), self._totals.get(key, 0))
            yield counter
        for series in (SCORING_SECONDS, FILTER_SECONDS):
            histogram = HistogramMetricFamily(series.name, series.help, labels=_some(series.label))
            for value, key in self._keys(series):
                counts = (self._totals.get(f"#{n}/{key}", 0) for n in range(len(_BOUNDS) + 1))
                buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True)
                histogram.add_metric(_some(value), list(buckets), self._totals.get(key, 0))
            yield histogram
        model = GaugeMetricFamily("postlion_model_info", "The model in use.", labels=["version"])
        model.add_metric([self._chain.model_version], 1)
        yield model
        if (age := self._chain.model_age()) is not None:
            yield GaugeMetricFamily("postlion_model_age_seconds", "Time since it was trained.", age)

    def _keys(self, series: Series) -> Iterator[tuple[str, str]]:
        """Each value of the series' label, with its key in the totals."""
        prefix = f"{series.name}/"
        values = {key.removeprefix(prefix) for key in self._totals if key.startswith(prefix)}
        values.update(map(str, series.values))
        if series.label == "filter":
            values.update(step.name for step in self._chain.filters)
        return ((value, prefix + value) for value in sorted(values))


def _some(text: str) -> list[str]:
    return [text] if text else []
