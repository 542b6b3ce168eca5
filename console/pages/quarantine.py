"""Held mail: its list, its preview, and releasing or deleting it."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from postlion.console.pages import message
from postlion.console.visit import Visit, route

_PAGE = 50
_MICROSECONDS = 10**6


def _list(visit: Visit) -> Response:
    quarantine, recipient = visit.site.quarantine, visit.query("recipient")
    before = visit.query_number("before")
    found = quarantine.entries(recipient, _PAGE + 1, before and before / _MICROSECONDS)
    # The page ends just above the first message that it leaves out.
    older = int(found[-1].held_at * _MICROSECONDS) + 1 if len(found) > _PAGE else None
    return visit.page(
        "quarantine",
        entries=found[:_PAGE],
        labels=visit.site.copies.held_labels([held.id for held in found]),
        older=older,
        recipient=recipient,
        total=quarantine.count(),
    )


def _preview(visit: Visit) -> Response:
    held = visit.site.quarantine.get(_id(visit))
    return visit.page("held", held=held, shown=message.shown(visit, held.findings, _raw(visit)))


def _release(visit: Visit) -> Response:
    released = visit.site.release(_id(visit), _chosen(visit))
    visit.audit(f"released {_id(visit)!r}")
    notice = visit.gettext("Released to %(names)s.", names=", ".join(released.recipients))
    if released.refused:
        refusals = "; ".join(f"{name}: {reply}" for name, reply in released.refused.items())
        notice = visit.gettext("Still held for %(names)s.", names=refusals) + f" {notice}"
    return visit.go_back(notice, failed=bool(released.refused))


def _delete(visit: Visit) -> Response:
    visit.site.quarantine.delete(_id(visit), _chosen(visit))
    visit.audit(f"deleted {_id(visit)!r}")
    return visit.go_back(visit.gettext("Deleted."))


def _chosen(visit: Visit) -> list[str]:
    """To the store, none means all. Here a box left empty must never mean that."""
    chosen = [value for value in visit.form.getlist("recipient") if isinstance(value, str)]
    if not (chosen or visit.field("everybody")):
        raise HTTPException(400, visit.gettext("Choose at least one recipient."))
    return chosen


def _id(visit: Visit) -> str:
    return str(visit.request.path_params["id"])


def _raw(visit: Visit) -> bytes:
    return visit.site.quarantine.raw(_id(visit))


ROUTES = [
    route("GET", "/quarantine", _list),
    route("GET", "/quarantine/{id}", _preview),
    route("GET", "/quarantine/{id}/html", lambda visit: message.frame(visit, _raw(visit))),
    route("POST", "/quarantine/{id}/teach", lambda visit: message.teach(visit, _raw(visit))),
    route("POST", "/quarantine/{id}/release", _release),
    route("POST", "/quarantine/{id}/delete", _delete),
]
