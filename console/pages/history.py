"""The history, the part of it that wants a review, and one verdict with its reasons."""

import re

from starlette.exceptions import HTTPException
from starlette.responses import Response

from postlion.console.pages import message
from postlion.console.visit import Visit, route
from postlion.store.lookup import Page
from postlion.store.records import Record

_WHOLE_ADDRESS = re.compile(r"\S+@\S+\.\S+")


def _history(visit: Visit) -> Response:
    text, place, action = visit.query("q"), visit.query("in") or "subject", visit.query("action")
    history, before = visit.site.history, visit.query_number("before")
    if text and (place == "id" or (place == "address" and _WHOLE_ADDRESS.fullmatch(text))):
        page = history.find(text, before=before)  # By the index, so as far back as the history.
        page = page._replace(records=[r for r in page.records if action in ("", r.action)])
    elif place == "address":
        page = history.search(action=action, address=text, before=before)
    else:
        page = history.search(action=action, subject=text, before=before)
    return _listing(visit, "history", page, text=text, place=place, action=action)


def _review(visit: Visit) -> Response:
    page = visit.site.history.search(to_review=True, before=visit.query_number("before"))
    return _listing(visit, "review", page)


def _listing(visit: Visit, template: str, page: Page, **values: object) -> Response:
    labels = visit.site.copies.labels(page.records)
    return visit.page(template, page=page, labels=labels, **values)


def _verdict(visit: Visit) -> Response:
    record, copies = _record(visit), visit.site.copies
    shown = message.shown(visit, record.findings, copies.of(record))
    is_held = bool(copies.held_among([record]))
    return visit.page("verdict", record=record, shown=shown, is_held=is_held)


def _frame(visit: Visit) -> Response:
    return message.frame(visit, _copy(visit, _record(visit)))


def _teach(visit: Visit) -> Response:
    record = _record(visit)
    raw = _copy(visit, record)
    visit.site.copies.join(record, visit.site.read(raw).identity)
    return message.teach(visit, raw)


def _record(visit: Visit) -> Record:
    if record := visit.site.history.get(visit.request.path_params["id"]):
        return record
    raise HTTPException(404)


def _copy(visit: Visit, record: Record) -> bytes:
    if (raw := visit.site.copies.of(record)) is None:
        raise HTTPException(404)
    return raw


ROUTES = [
    route("GET", "/history", _history),
    route("GET", "/review", _review),
    route("GET", "/history/{id:int}", _verdict),
    route("GET", "/history/{id:int}/html", _frame),
    route("POST", "/history/{id:int}/teach", _teach),
]
