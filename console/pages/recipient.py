"""Where a digest's link leads. Scanners open links, so only the button changes anything."""

from itsdangerous import BadData, SignatureExpired
from starlette.exceptions import HTTPException
from starlette.responses import Response

from postlion.console.links import Permit
from postlion.console.visit import LANGUAGE_COOKIE, Access, Visit, route
from postlion.store.quarantine import Held, NotHeldError

_PAYLOAD_FILTERS = ("attachments", "clamav")
_DANGEROUS = 8  # The points of a program. Macros and locked archives are a recipient's own choice.


def _offer(visit: Visit) -> Response:
    permit = _permit(visit)
    return visit.page("offer", held=_held(visit, permit), recipient=permit.recipient, done=False)


def _release(visit: Visit) -> Response:
    permit = _permit(visit)
    held = _held(visit, permit)
    visit.site.release(held.id, [permit.recipient], user=permit.recipient)
    visit.audit(f"released {held.id!r} by a link for {permit.recipient!r}")
    return visit.page("offer", held=held, recipient=permit.recipient, done=True)


def _permit(visit: Visit) -> Permit:
    try:
        permit = visit.site.links.permit(visit.request.path_params["token"])
    except SignatureExpired:
        expired = visit.gettext("This link has expired. Ask your mail administrator.")
        raise HTTPException(410, expired) from None
    except BadData:
        damaged = visit.gettext("This link is not valid. Check that you copied all of it.")
        raise HTTPException(403, damaged) from None
    if LANGUAGE_COOKIE not in visit.request.cookies:
        visit.language = permit.language
    return permit


def _held(visit: Visit, permit: Permit) -> Held:
    try:
        held = visit.site.quarantine.get(permit.held_id)
    except NotHeldError:
        held = None
    if not held or permit.recipient not in map(str.lower, held.recipients):
        raise HTTPException(410, visit.gettext("This message is no longer held for you."))
    if any(f.filter in _PAYLOAD_FILTERS and f.points >= _DANGEROUS for f in held.findings):
        danger = visit.gettext(
            "This message carries a dangerous file. Ask your mail administrator."
        )
        raise HTTPException(403, danger)
    return held


ROUTES = [
    route("GET", "/release/{token}", _offer, Access.LINK),
    route("POST", "/release/{token}", _release, Access.LINK),
]
