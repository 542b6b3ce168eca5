"""The geometry of the overview's charts over time."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from postlion.filters.verdict import Action
from postlion.store.traffic import Hour

_MOST_LABELS = 8


class Span(NamedTuple):
    columns: int
    hours: int  # In each column.
    time_format: str


class Column(NamedTuple):
    label: str
    actions: Counter[str]
    novel: int


SPANS = {"day": Span(24, 1, "%H:%M"), "week": Span(28, 6, "%m-%d"), "month": Span(30, 24, "%m-%d")}


def start_of(span: Span, now: float) -> int:
    """Columns start at local midnight, as nearly as counts by the hour allow."""
    hour = int(now // 3600)
    return 3600 * (
        hour - time.localtime(now).tm_hour % span.hours - span.hours * (span.columns - 1)
    )


def columns_of(hours: Sequence[Hour], span: Span, start: int) -> list[Column]:
    seconds, columns = span.hours * 3600, []
    for begin in range(start, start + seconds * span.columns, seconds):
        inside = [hour for hour in hours if begin <= hour.start < begin + seconds]
        label = time.strftime(span.time_format, time.localtime(begin + 3599 * (span.hours > 1)))
        actions = sum((Counter(hour.actions) for hour in inside), Counter[str]())
        columns.append(Column(label, actions, sum(hour.novel for hour in inside)))
    return columns


def traffic(columns: Sequence[Column], width: int, height: int) -> dict[str, Any]:
    """A stack of the actions for each column."""
    ticks = _round_numbers(max(column.actions.total() for column in columns))
    step, scale, bars = width / len(columns), height / ticks[-1], []
    for place, column in enumerate(columns):
        top = float(height)
        for action in Action:
            if count := column.actions[action]:
                top -= count * scale
                box = ((place + 0.14) * step, top, 0.72 * step, count * scale)
                bars.append((action, *(round(n, 1) for n in box), f"{column.label}: {count:,}"))
    y_ticks = [(height - tick * scale, f"{tick:,}") for tick in ticks]
    return {"bars": bars, "x_ticks": _dates(columns, width), "y_ticks": y_ticks}


def novel_share(columns: Sequence[Column], width: int, height: int) -> dict[str, Any]:
    """Columns without mail have no share, and so no point."""
    shares = {
        place: 100 * column.novel / column.actions.total()
        for place, column in enumerate(columns)
        if column.actions
    }
    ticks = _round_numbers(max(shares.values(), default=0))
    step, scale = width / len(columns), height / ticks[-1]
    points = [
        (round((place + 0.5) * step, 1), round(height - share * scale, 1), f"{share:.1f}%")
        for place, share in shares.items()
    ]
    y_ticks = [(height - tick * scale, f"{tick}%") for tick in ticks]
    return {"points": points, "x_ticks": _dates(columns, width), "y_ticks": y_ticks}


def _round_numbers(most: float) -> range:
    """From 0 to at least `most`, in at most five steps."""
    most = max(most, 1)
    unit = 10 ** max(0, math.floor(math.log10(most / 5)))
    step = next(unit * n for n in (1, 2, 5, 10) if 5 * unit * n >= most)
    return range(0, math.ceil(most) + step, step)


def _dates(columns: Sequence[Column], width: int) -> list[tuple[float, str]]:
    firsts = [n for n in range(1, len(columns)) if columns[n].label != columns[n - 1].label]
    shown = firsts[:: math.ceil(len(firsts) / _MOST_LABELS)]
    return [(round((n + 0.5) * width / len(columns), 1), columns[n].label) for n in shown]
