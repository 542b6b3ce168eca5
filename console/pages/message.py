"""What the pages that show one message have in common."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response

from postlion.console.marking import deciding_words
from postlion.console.preview import FRAME_POLICY, Preview, cleaned_html
from postlion.console.visit import Visit
from postlion.store.records import StoredFinding

_FAST_PATH_REASON = re.compile(
    r"like (?P<leaning>spam|ham): (?P<words>.*) "
    r"\(text (?P<text>\S+), links and layout (?P<layout>\S+), headers (?P<headers>\S+)\)"
)
_LESSONS = {"spam": True, "ham": False, "forget": None}


class Shown(NamedTuple):
    findings: Sequence[StoredFinding]
    words: dict[str, str]
    preview: Preview | None  # None where no copy is kept.
    label: str  # What has been taught about it.


def shown(visit: Visit, findings: Sequence[StoredFinding], raw: bytes | None) -> Shown:
    words = deciding_words(finding.reason for finding in findings)
    findings = [f._replace(reason=_translated(visit, f.reason)) for f in findings]
    if raw is None:
        return Shown(findings, words, None, "")
    message = visit.site.read(raw)
    return Shown(findings, words, Preview.of(message), visit.site.copies.label_of(message.identity))


def _translated(visit: Visit, reason: str) -> str:
    """Filters give their reasons in English. Nearly every verdict has this one."""
    if not (found := _FAST_PATH_REASON.fullmatch(reason)):
        return reason
    lead = visit.gettext("like spam") if found["leaning"] == "spam" else visit.gettext("like ham")
    return visit.gettext(
        "%(lead)s: %(words)s (text %(text)s, links and layout %(layout)s, headers %(headers)s)",
        lead=lead,
        **found.groupdict(),
    )


def frame(visit: Visit, raw: bytes) -> Response:
    page = f"<!doctype html>{cleaned_html(visit.site.read(raw))}"
    return HTMLResponse(page, headers={"Content-Security-Policy": FRAME_POLICY})


def teach(visit: Visit, raw: bytes) -> Response:
    if (lesson := visit.field("lesson")) not in _LESSONS:
        raise HTTPException(400, visit.gettext("Choose ham or spam."))
    visit.site.teach(raw, _LESSONS[lesson])
    visit.audit(f"taught {lesson} at {visit.request.url.path!r}")
    notices = {
        "spam": visit.gettext("Learned as spam."),
        "ham": visit.gettext("Learned as ham."),
        "forget": visit.gettext("The correction is taken back."),
    }
    return visit.go_back(notices[lesson])
