"""Draw campaigns as a page: a map, a timeline and a table."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from sklearn.manifold import TSNE
from sklearn.preprocessing import minmax_scale

from postlion.filters.layers import Array
from postlion.train.campaigns.grouping import Grouping
from postlion.train.campaigns.summary import Summary
from postlion.train.pages import render

_MOST_DOTS = 1_200
_MOST_LANES, _MOST_PERIODS, _TICKS = 20, 60, 6
_STRAY_SHARE = 0.01  # At each end. One forged date must not stretch the timeline over decades.
_GOLDEN_ANGLE = 137.5


class Dot(NamedTuple):
    """Positions and sizes run from 0 to 1."""

    campaign: int
    x: float
    y: float
    size: float
    caption: str


class Timeline(NamedTuple):
    dots: list[Dot]
    ticks: list[tuple[float, date]]
    days_a_dot: int
    left_out: int


def render_report(grouping: Grouping, summaries: Sequence[Summary]) -> str:
    dots, lanes = _map(grouping), summaries[:_MOST_LANES]
    return render(
        "campaigns.html",
        campaigns=summaries,
        messages=len(grouping.specimens),
        colours={s.number: f"hsl({s.number * _GOLDEN_ANGLE % 360:.0f} 62% 44%)" for s in summaries},
        dots=dots,
        labels=_labels(dots),
        lanes=lanes,
        timeline=_timeline(lanes),
    )


def _map(grouping: Grouping) -> list[Dot]:
    """A dot for each family of near-duplicates. Large ones are the likeliest to be drawn."""
    _, firsts, sizes = np.unique(grouping.families, return_index=True, return_counts=True)
    drawn = np.argsort(np.random.default_rng(0).random(len(sizes)) / sizes)[:_MOST_DOTS]
    places = _flatten(grouping.placed.points[drawn]).tolist()
    return [
        Dot(
            int(grouping.campaigns[family]) + 1,
            x,
            y,
            float(np.sqrt(sizes[family] / max(sizes.max(), 25))),
            f"{sizes[family]:,} × {grouping.specimens[firsts[family]].subject}",
        )
        for family, (x, y) in zip(drawn, places, strict=True)
    ]


def _flatten(points: Array) -> Array:
    if len(points) < 4 or points.shape[1] < 2:  # Too few for t-SNE, so they stand in a row.
        across = (np.arange(len(points)) + 0.5) / len(points)
        return np.column_stack([across, np.full(len(points), 0.5)])
    t_sne = TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=0)
    places: Array = minmax_scale(t_sne.fit_transform(points))
    return places


def _labels(dots: Sequence[Dot]) -> list[Dot]:
    """Each campaign's number stands on its most central dot."""
    labels = []
    for campaign in sorted({dot.campaign for dot in dots}):
        own = [dot for dot in dots if dot.campaign == campaign]
        places = np.array([(dot.x, dot.y) for dot in own])
        labels.append(own[np.abs(places - np.median(places, axis=0)).sum(axis=1).argmin()])
    return labels


def _timeline(lanes: Sequence[Summary]) -> Timeline | None:
    days = sorted(day for lane in lanes for day in lane.days)
    if not days:
        return None
    strays = int(len(days) * _STRAY_SHARE)
    first, last = days[strays], days[-1 - strays]
    width = (last - first).days // _MOST_PERIODS + 1
    periods = (last - first).days // width + 1
    counts = Counter(
        (lane.number, (day - first).days // width)
        for lane in lanes
        for day in lane.days
        if first <= day <= last
    )

    def start(period: int) -> date:
        return first + timedelta(period * width)

    most = max(counts.values())
    dots = [
        Dot(number, (p + 0.5) / periods, number - 0.5, (n / most) ** 0.5, f"{n:,} from {start(p)}")
        for (number, p), n in counts.items()
    ]
    ticks = [((p + 0.5) / periods, start(p)) for p in range(0, periods, periods // _TICKS + 1)]
    return Timeline(dots, ticks, width, sum(lane.size for lane in lanes) - counts.total())
