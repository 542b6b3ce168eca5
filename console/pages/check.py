"""Score a message that is pasted or uploaded. Nothing of it is kept unless it is then taught."""

import base64
import re

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.responses import Response

from postlion.console.pages import message
from postlion.console.visit import Visit, route
from postlion.store.records import StoredFinding

_LARGEST = 25 * 1024 * 1024
_HEADERS = re.compile(
    r"(?:From .*\n)?(?:[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+)*?(?:from|subject|content-type):", re.I
)
_CHARSET = re.compile(r'^content-type:.*(?:\n[ \t].*?)?charset="?([\w-]+)', re.I | re.M)
_AS_BODY = b"Content-Type: text/plain; charset=utf-8\n\n"


def _form(visit: Visit) -> Response:
    return visit.page("check", verdict=None, text="")


def _check(visit: Visit) -> Response:
    upload, text = visit.form.get("file"), visit.field("text").strip()
    raw = upload.file.read() if isinstance(upload, UploadFile) else b""
    if not (raw or text):
        return visit.go_to(
            "/check", visit.gettext("Paste a message or choose a file."), failed=True
        )
    raw = raw or _as_mail(text)
    verdict = visit.site.judge(raw)
    findings = [StoredFinding(f.filter, f.points, f.reason, f.tag_only) for f in verdict.findings]
    return visit.page(
        "check",
        verdict=verdict,
        text=text,
        shown=message.shown(visit, findings, raw),
        packed=base64.urlsafe_b64encode(raw).decode(),
    )


def _as_mail(text: str) -> bytes:
    """Pasting has decoded the text, so it is put back into the charset that it declares."""
    if not _HEADERS.match(text):
        return _AS_BODY + text.encode()
    try:
        return text.encode(declared[1] if (declared := _CHARSET.search(text)) else "utf-8")
    except (LookupError, UnicodeError):
        return _CHARSET.sub(lambda found: found[0].removesuffix(found[1]) + "utf-8", text).encode()


def _teach(visit: Visit) -> Response:
    try:
        raw = base64.urlsafe_b64decode(visit.field("packed"))
    except ValueError:
        raw = b""
    if not raw:
        raise HTTPException(400, visit.gettext("Paste a message or choose a file."))
    return message.teach(visit, raw)


ROUTES = [
    route("GET", "/check", _form),
    route("POST", "/check", _check, most_bytes=_LARGEST),
    route("POST", "/check/teach", _teach, most_bytes=2 * _LARGEST),
]
