"""Traffic, scores and novelty over a day, a week or a month. It reads only the hourly counts."""

import time
from collections import Counter

import numpy as np
from starlette.responses import Response

from postlion.console import charts
from postlion.console.visit import Visit, route
from postlion.store import traffic
from postlion.train.charts import bars_by_score


def _overview(visit: Visit) -> Response:
    chosen = visit.query("span") if visit.query("span") in charts.SPANS else "week"
    span, database = charts.SPANS[chosen], visit.site.database
    start = charts.start_of(span, time.time())
    columns = charts.columns_of(traffic.by_hour(database, start), span, start)
    return visit.page(
        "overview",
        span=chosen,
        totals=sum((column.actions for column in columns), Counter[str]()),
        novel=sum(column.novel for column in columns),
        traffic=charts.traffic(columns, 900, 170),
        novelty=charts.novel_share(columns, 400, 240),
        scores=_scores(traffic.by_score(database, start), visit.site.settings.thresholds.tag),
    )


def _scores(bands: dict[int, int], tag: float) -> object:
    edges = np.array([*bands, max(bands) + traffic.BAND], float)
    counts = np.array(list(bands.values()))
    is_spam = edges[:-1] + traffic.BAND / 2 >= tag
    return bars_by_score(edges, {"ham": counts * ~is_spam, "spam": counts * is_spam}, tag)


ROUTES = [route("GET", "/", _overview)]
