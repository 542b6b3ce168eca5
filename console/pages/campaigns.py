"""The stored spam as campaigns."""

import time

from starlette.responses import Response

from postlion.console.visit import Visit, route

_FRESH_SECONDS = 3600


def _list(visit: Visit) -> Response:
    campaigns = visit.site.campaigns
    if not campaigns.latest or campaigns.latest.at < time.time() - _FRESH_SECONDS:
        campaigns.start()
    return visit.page("campaigns", is_working=campaigns.is_working, latest=campaigns.latest)


def _group_again(visit: Visit) -> Response:
    visit.site.campaigns.start()
    return visit.go_to("/campaigns")


ROUTES = [route("GET", "/campaigns", _list), route("POST", "/campaigns", _group_again)]
