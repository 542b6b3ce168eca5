"""Follow a message through Postfix's settings, to postlion and back, and say what would harm it."""

import re
from collections.abc import Iterator, Sequence
from ipaddress import ip_address, ip_network

from postlion.cli.config import Config
from postlion.cli.diagnosis import traps
from postlion.cli.diagnosis.postconf import Address, Postconf, Service, reaches
from postlion.cli.diagnosis.report import Note, ok, problem, warning
from postlion.cli.diagnosis.traps import override, sprung
from postlion.gateway.settings import TcpAddress

_ROOM_FOR_HEADERS = 4096
_SEE_DEPLOY = "add the missing part of a file from deploy/postfix/ to master.cf"


class PostfixReview:
    def __init__(self, config: Config, postfix: Postconf, balancers: Sequence[Address]) -> None:
        self._config, self._postfix = config, postfix
        self._proxy = [config.listen.smtp, *balancers]
        self._milter = [config.listen.milter, *balancers]
        self._way_back = postfix.listening_on(config.next_hop)

    def notes(self) -> Iterator[Note]:
        postfix = self._postfix
        for complaint in postfix.complaints:
            yield warning(f"postconf says: {complaint}", "correct it in main.cf or master.cf")
        for name in postfix.duplicates:
            yield warning(f"master.cf has {name} twice", "comment out the first; the last counts")
        proxied = [s for s in postfix.receivers() if self._uses_proxy(s)]
        miltered = [s for s in postfix.receivers() if self._uses_milter(s)]
        if not (proxied or miltered):
            yield self._not_attached()
        if proxied:
            yield from self._return_path([s for s in proxied if s is not self._way_back])
        for service in postfix.receivers():
            if service in proxied and service is not self._way_back:
                yield from self._before_queue(service) if service.proxies else self._after(service)
            if service in miltered:
                yield from self._as_milter(service, service in proxied)
            if service in proxied + miltered and service is not self._way_back:
                yield from self._entrance(service)
            if proxied or miltered:
                yield from self._misdirected(service)
            if not (service.proxies or service["content_filter"]):
                yield from _expands_aliases(service)

    def _uses_proxy(self, service: Service) -> bool:
        return any(reaches(service.filter_address, listener) for listener in self._proxy)

    def _uses_milter(self, service: Service) -> bool:
        return any(reaches(a, listener) for a in _milters(service) for listener in self._milter)

    def _misdirected(self, service: Service) -> Iterator[Note]:
        if service.after_queue[0] == "postlion" and not self._uses_proxy(service):
            yield problem(
                f"{service} sends mail to {service.filter_address}, which is not `listen.smtp`",
                "make the two agree, or name a load balancer with --via",
            )
        if any(reaches(address, self._config.listen.smtp) for address in _milters(service)):
            yield problem(
                f"{service} takes `listen.smtp` for a milter", "give it `listen.milter` instead"
            )

    def _not_attached(self) -> Note:
        filters = {str(s.filter_address) for s in self._postfix.receivers() if s.filter_address}
        if filters:
            return problem(
                f"Postfix filters mail through {', '.join(sorted(filters))}, which is not `listen`",
                "make the two agree, or name a load balancer with --via",
            )
        return problem("no service of Postfix hands mail to postlion", _SEE_DEPLOY)

    def _entrance(self, service: Service) -> Iterator[Note]:
        if service.command != "smtpd":
            return
        yield from sprung(service, [traps.SMUGGLING])
        limit, ours = service.number("message_size_limit"), self._config.max_message_size
        if not 0 < limit <= ours - _ROOM_FOR_HEADERS:
            yield warning(
                f"{service} accepts mail that is larger than max_message_size ({ours:,} bytes)",
                "raise max_message_size above Postfix's message_size_limit",
            )

    def _after(self, service: Service) -> Iterator[Note]:
        yield ok(f"{service} hands mail to postlion after the queue")
        is_submission = service["smtpd_sasl_auth_enable"] == "yes" and not service.name.endswith(
            ("smtp", "smtpd", ":25")
        )
        if service.command == "pickup" or is_submission:
            yield warning(
                f"{service} takes the site's own mail, which waits whenever postlion is down",
                f"{override(service, 'content_filter', '')} '{service}/receive_override_options='",
            )
        name = service.after_queue[0]
        transport = self._postfix.services.get(f"{name}/unix")
        if not transport:
            yield problem(f"master.cf has no transport {name}, so mail stays queued", _SEE_DEPLOY)
            return
        yield from sprung(transport, traps.TO_POSTLION)
        if not self._config.tls.certificate:
            yield from sprung(transport, [traps.TO_POSTLION_WITHOUT_TLS])
        elif self._config.tls.required:
            yield from sprung(transport, [traps.TO_POSTLION_WITH_TLS])
        if (source := transport["smtp_bind_address"]) and not self._is_allowed(source):
            yield problem(
                f"{transport} connects from {source}, which is not in allowed_clients",
                f"add it there, or {override(transport, 'smtp_bind_address', '127.0.0.1')}",
            )
        back = self._way_back
        if back and back.processes and not 0 < transport.processes <= back.processes:
            yield warning(
                f"{back} has fewer processes than {transport}, so mail waits under load",
                f"postconf -F '{back}/process_limit=0'",
            )
        if back and not service.skips("no_address_mappings"):
            yield warning(
                f"aliases are expanded twice, by {service} and {back}, so some get two copies",
                _also_skip(service, "no_address_mappings"),
            )

    def _is_allowed(self, source: str) -> bool:
        try:
            address = ip_address(source)
        except ValueError:
            return False
        return address.is_unspecified or any(address in n for n in self._config.allowed_clients)

    def _before_queue(self, service: Service) -> Iterator[Note]:
        yield ok(f"{service} hands mail to postlion before the queue")
        if self._config.mode != "before-queue":
            yield warning(
                f"{service} could refuse spam, but postlion takes its mail for queued",
                "set `mode: before-queue`",
            )
        if self._config.tls.required:
            yield problem(
                f"{service} cannot use STARTTLS with a proxy filter", "unset tls.required"
            )
        if service.number("smtpd_proxy_timeout") <= self._config.filter_timeout:
            yield problem(
                f"{service} stops waiting before filter_timeout is over",
                override(
                    service, "smtpd_proxy_timeout", f"{self._config.filter_timeout + 95:.0f}s"
                ),
            )

    def _as_milter(self, service: Service, is_proxied: bool) -> Iterator[Note]:
        if is_proxied or service is self._way_back:
            yield warning(
                f"{service} uses postlion both as a milter and through SMTP",
                "remove postlion from its milters",
            )
        elif service.proxies:
            yield problem(
                f"{service} has smtpd_proxy_filter, so its milters see no mail",
                override(service, "smtpd_proxy_filter", ""),
            )
        else:
            yield ok(f"{service} shows mail to postlion as a milter")
        if service.command == "smtpd":
            yield from sprung(service, traps.MILTER)

    def _return_path(self, entrances: list[Service]) -> Iterator[Note]:
        back, next_hop = self._way_back, self._config.next_hop
        if not back:
            yield warning(
                f"next_hop ({next_hop}) is no service of this Postfix, so it was not checked",
                "set next_hop to the port on which Postfix takes filtered mail back",
            )
            return
        yield self._loop(back) or ok(f"{back} takes mail back without filtering it again")
        yield from sprung(back, traps.FROM_POSTLION)
        if self._config.tls.next_hop == "none":
            yield from sprung(back, [traps.FROM_POSTLION_WITHOUT_TLS])
        if not back["smtpd_authorized_xforward_hosts"]:
            yield warning(
                f"{back} is not told the real client, so its log and headers name postlion",
                override(back, "smtpd_authorized_xforward_hosts", "127.0.0.0/8"),
            )
        if back["smtpd_milters"] and not back.skips("no_milters"):
            yield warning(
                f"the milters of {back} take all mail for local; a DKIM signer may sign forgeries",
                _also_skip(back, "no_milters"),
            )
        if _is_public(back) and "reject" not in back.items("smtpd_recipient_restrictions"):
            yield warning(
                f"{back} takes mail from other hosts, which can bypass postlion there",
                override(back, "smtpd_recipient_restrictions", "permit_mynetworks,reject"),
            )
        if not _is_public(back):
            yield from _admits_postlion(back)
        yield from self._room_to_grow(back, entrances)

    def _loop(self, back: Service) -> Note | None:
        passed: list[Service] = []
        service: Service | None = back
        while service and service not in passed:
            if self._uses_proxy(service):
                parameter = "smtpd_proxy_filter" if service.proxies else "content_filter"
                fix = override(back, parameter, "")
                if _is_public(back):  # Clearing it there would turn the filter off.
                    fix = "set next_hop to a port of its own, as in deploy/postfix/"
                return problem(
                    f"mail loops: next_hop leads to {service}, whose {parameter} is postlion", fix
                )
            passed.append(service)
            service = self._postfix.listening_on(service.filter_address)
        return None

    def _room_to_grow(self, back: Service, entrances: list[Service]) -> Iterator[Note]:
        largest = max((s.number("message_size_limit") for s in entrances), default=0)
        name = back["cleanup_service_name"]
        if not (cleanup := self._postfix.services.get(f"{name}/unix")):
            yield problem(f"master.cf has no service {name}, which {back} needs", _SEE_DEPLOY)
        for service in filter(None, (back, cleanup)):
            if 0 < service.number("message_size_limit") < largest + _ROOM_FOR_HEADERS:
                is_shared = service.name == "cleanup"
                yield problem(
                    f"{service} refuses mail near the size limit, once postlion has added headers",
                    f"give {back} a cleanup service of its own, as in deploy/postfix/"
                    if is_shared
                    else override(service, "message_size_limit", 0),
                )


def _milters(service: Service) -> list[Address | None]:
    if service.skips("no_milters"):
        return []
    listed = service.items("smtpd_milters" if service.command == "smtpd" else "non_smtpd_milters")
    return [service.address(re.split(r"[\s,]", milter)[0]) for milter in listed]


def _admits_postlion(back: Service) -> Iterator[Note]:
    """On loopback, where postlion's address is known. Lookup tables are not read."""
    for name in ("smtpd_relay_restrictions", "smtpd_recipient_restrictions"):
        rules = back.items(name)
        if rules[:1] == ["reject"]:
            yield problem(
                f"{back} refuses all mail on its way back, which bounces it",
                override(back, name, "permit_mynetworks,reject"),
            )
        elif rules == ["permit_mynetworks", "reject"] and not _may_hold_loopback(back):
            yield problem(
                f"{back} has no loopback in mynetworks, so mail bounces on its way back",
                override(back, "mynetworks", "127.0.0.0/8"),
            )


def _may_hold_loopback(back: Service) -> bool:
    try:
        networks = [ip_network(re.sub(r"[][]", "", n), False) for n in back.items("mynetworks")]
    except ValueError:
        return True
    return any(network.is_loopback or not network.prefixlen for network in networks)


def _is_public(service: Service) -> bool:
    address = service.address(service.name)
    return not (
        isinstance(address, TcpAddress) and address.host.startswith(("127.", "::1", "local"))
    )


def _expands_aliases(service: Service) -> Iterator[Note]:
    if service.skips("no_address_mappings"):
        kept = [o for o in service.items("receive_override_options") if o != "no_address_mappings"]
        yield problem(
            f"{service} has no_address_mappings and no filter after it, so mail to aliases bounces",
            override(service, "receive_override_options", ",".join(kept)),
        )


def _also_skip(service: Service, step: str) -> str:
    steps = [*service.items("receive_override_options"), step]
    return override(service, "receive_override_options", ",".join(steps))
