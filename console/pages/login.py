"""Logging in and out, and the choice of language."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from postlion.console.accounts import LOCKOUT_MINUTES, TooManyAttempts
from postlion.console.languages import LANGUAGES
from postlion.console.visit import LANGUAGE_COOKIE, Access, Visit, route

_YEAR = 365 * 86400


def _form(visit: Visit) -> Response:
    return visit.page("login", error="", back=visit.query("back"))


def _log_in(visit: Visit) -> Response:
    name, back = visit.field("name").strip()[:255], visit.field("back")
    hours = visit.site.settings.console.session_hours
    try:
        ticket = visit.site.accounts.log_in(name, visit.field("password"), visit.client, hours)
    except TooManyAttempts:
        error = visit.gettext("Too many attempts. Try again in %(n)s minutes.", n=LOCKOUT_MINUTES)
        return visit.page("login", 429, error=error, back=back)
    if not ticket:
        visit.audit("login failed")  # Without the name, which may be a mistyped password.
        error = visit.gettext("The name or the password is wrong.")
        return visit.page("login", 401, error=error, back=back)
    visit.session.clear()
    visit.session["ticket"] = ticket
    visit.user = name
    visit.audit("logged in")
    return visit.go_to(back)


def _log_out(visit: Visit) -> Response:
    visit.site.accounts.log_out(visit.session["ticket"])
    visit.session.clear()
    return visit.go_to("/login")


def _choose_language(visit: Visit) -> Response:
    if (language := visit.request.path_params["language"]) not in LANGUAGES:
        raise HTTPException(404)
    response = visit.go_to(visit.request.query_params.get("back", "/"))
    response.set_cookie(LANGUAGE_COOKIE, language, max_age=_YEAR, httponly=True)
    return response


ROUTES = [
    route("GET", "/login", _form, Access.ANYBODY),
    route("POST", "/login", _log_in, Access.ANYBODY),
    route("POST", "/logout", _log_out),
    route("GET", "/language/{language}", _choose_language, Access.ANYBODY),
]
