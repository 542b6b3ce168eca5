"""One request: who may make it, what it carries, and the ways to answer it.

Every page goes through `route`, so none can forget the login or the check against forged forms.
"""

import logging
import secrets
from collections.abc import Callable
from enum import Enum, auto
from urllib.parse import urlencode

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from postlion import PostlionError
from postlion.console.languages import LANGUAGES, preferred, render, translations
from postlion.console.settings import Language
from postlion.console.site import Site
from postlion.store.lookup import END_OF_TIME
from postlion.store.quarantine import NotHeldError

log = logging.getLogger(__name__)

LANGUAGE_COOKIE = "postlion_language"
_SMALL_FORM = 256 * 1024


class Access(Enum):
    OPERATOR = auto()
    ANYBODY = auto()  # The login form and the choice of language.
    LINK = auto()  # A signed link, which is itself the secret that a forged form would lack.


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.session = request.session
        self.form = FormData()
        self.user = ""
        self.language: Language = next(
            (known for known in LANGUAGES if known == request.cookies.get(LANGUAGE_COOKIE)),
            preferred(request.headers.get("accept-language", "")),
        )

    def gettext(self, text: str, /, **values: object) -> str:
        return translations(self.language).gettext(text) % values

    @property
    def client(self) -> str:
        return self.request.client.host if self.request.client else ""

    @property
    def here(self) -> str:
        url = self.request.url
        return f"{url.path}?{url.query}" if url.query else url.path

    def older(self, before: int) -> str:
        """The address of this list's next page."""
        return f"?{urlencode({**self.request.query_params, 'before': before})}"

    def query(self, name: str) -> str:
        return _well_formed(self.request.query_params.get(name, "")).strip()[:300]

    def query_number(self, name: str) -> int | None:
        if not (text := self.query(name)):
            return None
        if not (text.isdecimal() and int(text) <= END_OF_TIME):
            raise HTTPException(400, self.gettext("%(name)s must be a whole number.", name=name))
        return int(text)

    def field(self, name: str) -> str:
        value = self.form.get(name)
        return _well_formed(value) if isinstance(value, str) else ""

    def csrf_token(self) -> str:
        return str(self.session.setdefault("csrf", secrets.token_urlsafe()))

    def page(self, template: str, status: int = 200, /, **values: object) -> Response:
        notice = self.session.pop("notice", None) if self.user else None
        text = render(self.language, f"{template}.html", visit=self, notice=notice, **values)
        return HTMLResponse(text, status)

    def go_to(self, path: str, notice: str = "", failed: bool = False) -> Response:
        """Only ever to a page of this site, whatever the form or the link asked for."""
        if notice:
            self.session["notice"] = {"text": notice[:400], "failed": failed}
        is_ours = path.startswith("/") and path[1:2] not in ("/", "\\") and path.isprintable()
        return RedirectResponse(path if is_ours else "/", 303)

    def go_back(self, notice: str, failed: bool = False) -> Response:
        return self.go_to(self.field("back"), notice, failed)

    def audit(self, event: str) -> None:
        log.info("%s user=%r client=%s", event, self.user, self.client or "-")


def route(
    method: str,
    path: str,
    answer: Callable[[Visit], Response],
    access: Access = Access.OPERATOR,
    most_bytes: int = _SMALL_FORM,
) -> Route:
    async def endpoint(request: Request) -> Response:
        visit = Visit(request)
        try:
            if access is Access.OPERATOR and not await run_in_threadpool(_recognise, visit):
                back = urlencode({"back": visit.here if method == "GET" else "/"})
                return visit.go_to(f"/login?{back}")
            if method == "POST" and access is not Access.LINK:
                await _read_form(visit, most_bytes)
            return await run_in_threadpool(answer, visit)
        except HTTPException as error:
            return error_page(visit, error)
        except NotHeldError as error:
            return error_page(visit, HTTPException(410, str(error) if visit.user else None))
        except PostlionError as error:
            log.error("%s", error)
            # The cause names files and hosts, which are only for operators to see.
            cause = str(error) if visit.user else visit.gettext("Please try again later.")
            return error_page(visit, HTTPException(503, cause))
        finally:
            await request.close()

    return Route(path, endpoint, methods=[method])


def error_page(visit: Visit, error: HTTPException) -> Response:
    missing = visit.gettext("It does not exist, or is no longer kept.")
    detail = missing if error.status_code == 404 else error.detail
    return visit.page("error", error.status_code, status=error.status_code, detail=detail)


def _recognise(visit: Visit) -> bool:
    if ticket := visit.session.get("ticket"):
        visit.user = visit.site.accounts.holder_of(ticket) or ""
    return bool(visit.user)


async def _read_form(visit: Visit, most_bytes: int) -> None:
    length = visit.request.headers.get("content-length", "")
    if not length.isdecimal() or "transfer-encoding" in visit.request.headers:
        raise HTTPException(411)
    if int(length) > most_bytes:
        raise HTTPException(413, visit.gettext("That is too large."))
    visit.form = await visit.request.form(max_files=1, max_part_size=most_bytes)
    if not secrets.compare_digest(visit.field("csrf").encode(), visit.csrf_token().encode()):
        raise HTTPException(403, visit.gettext("This form has expired. Load its page again."))


def _well_formed(text: str) -> str:
    """Databases refuse NUL, and half of a surrogate pair."""
    return text.replace("\0", "").encode(errors="replace").decode()
