"""The model versions, and going back to one of them."""

from pathlib import Path

from starlette.responses import Response

from postlion import PostlionError
from postlion.console.visit import Visit, route
from postlion.filters.dbn_svdd import DbnSvdd
from postlion.filters.deep import CONTENT_MODELS
from postlion.store.models import Version, read_version

_TRAINED_FILTERS = (*CONTENT_MODELS, DbnSvdd.name)  # A version also holds what only training reads.


def _list(visit: Visit) -> Response:
    store = visit.site.models()
    versions = {name: _intact(store.folder / name) for name in store.names()[::-1]}
    active = store.active_name() or "starter"
    return visit.page("models", versions=versions, active=active, filters=_TRAINED_FILTERS)


def _intact(folder: Path) -> Version | None:
    try:
        return read_version(folder)
    except PostlionError:
        return None


def _activate(visit: Visit) -> Response:
    version = visit.field("version")
    try:
        visit.site.activate(version)
    except PostlionError as error:
        return visit.go_to("/models", str(error), failed=True)
    visit.audit(f"activated model {version!r}")
    return visit.go_to("/models", visit.gettext("Model %(name)s is active.", name=version))


ROUTES = [route("GET", "/models", _list), route("POST", "/models", _activate)]
