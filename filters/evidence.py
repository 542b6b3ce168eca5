"""Build the filters that need no trained model. Each is imported only if the chain uses it."""

from functools import cached_property
from typing import TYPE_CHECKING

from postlion.filters.plugins import build_plugin
from postlion.filters.settings import ChainSettings, FilterOptions
from postlion.filters.verdict import AnyFilter

if TYPE_CHECKING:
    from postlion.filters.sender.resolver import Resolver


class EvidenceBuilder:
    def __init__(self, settings: ChainSettings) -> None:
        self._settings = settings

    @cached_property
    def _resolver(self) -> "Resolver":
        from postlion.filters.sender.resolver import Resolver

        return Resolver(self._settings.dns, self._settings.filter_timeout)

    def build(self, options: FilterOptions) -> AnyFilter | None:
        """None for a filter that has been given nothing to do."""
        settings = self._settings
        match options.filter:
            case "auth" if options.trust:
                from postlion.filters.sender.upstream import UpstreamAuth

                return UpstreamAuth(options)
            case "auth":
                from postlion.filters.sender.auth import Auth

                return Auth(options, self._resolver)
            case "dnsbl":
                from postlion.filters.sender.dnsbl import Dnsbl

                return Dnsbl(options, self._resolver)
            case "impersonation" if options.domains or options.people:
                from postlion.filters.sender.impersonation import Impersonation

                return Impersonation(options)
            case "attachments":
                from postlion.filters.payload.attachments import Attachments

                return Attachments(options)
            case "clamav":
                from postlion.filters.payload.clamav import Clamav

                return Clamav(options)
            case "images":
                from postlion.filters.payload.images import Images

                return Images(options)
            case "lists" if settings.has_lists:
                from postlion.filters.policy.lists import Lists

                return Lists(settings, settings.recipients)
            case "replies":
                from postlion.filters.policy.replies import Replies
                from postlion.store.sent import SentLog

                return Replies(options, SentLog(settings.state_dir))
            case "plugin":
                return build_plugin(options)
            case _:
                return None
