"""The console as an ASGI application."""

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from postlion.console.keys import signing_key
from postlion.console.pages import (
    campaigns,
    check,
    history,
    login,
    models,
    overview,
    quarantine,
    recipient,
)
from postlion.console.site import Site
from postlion.console.visit import Visit, error_page

_PAGES = (overview, history, quarantine, campaigns, models, check, login, recipient)
_HEADERS = {
    # No page has a script, so none is allowed.
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",  # A digest's link is a secret.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def create_app(site: Site) -> Starlette:
    options = site.settings.console
    sessions = Middleware(
        SessionMiddleware,
        secret_key=signing_key(site.database, "sessions"),
        session_cookie="postlion_session",
        max_age=round(options.session_hours * 3600),
        https_only=(options.url or "").startswith("https:"),
    )
    static = Mount("/static", StaticFiles(packages=[("postlion.console", "static")]))
    app = Starlette(
        routes=[*(route for page in _PAGES for route in page.ROUTES), static],
        middleware=[Middleware(_with_headers), sessions],
        exception_handlers={404: _not_found, 405: _not_found},
    )
    app.state.site = site
    return app


def _not_found(request: Request, _: Exception) -> Response:
    return error_page(Visit(request), HTTPException(404))


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def add_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, add_headers)

    return guarded
