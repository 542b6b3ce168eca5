"""`auth`: verify SPF, DKIM, DMARC and ARC, and say so in Authentication-Results."""

from collections.abc import Sequence

from postlion.filters.sender import dmarc
from postlion.filters.sender.author import sole_author
from postlion.filters.sender.options import AuthOptions
from postlion.filters.sender.resolver import Resolver
from postlion.filters.sender.results import Result, write_results
from postlion.filters.sender.signatures import Signatures
from postlion.filters.sender.spf_check import check_spf, policies
from postlion.filters.sender.weighing import weigh
from postlion.filters.verdict import AsyncFilter, Finding
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message


class Auth(AsyncFilter):
    name = "auth"

    def __init__(self, options: AuthOptions, resolver: Resolver) -> None:
        self._options = options
        self._own_id = options.own_id
        self._resolver = resolver

    async def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding:
        # Every name that is known in advance is asked for before the first wait.
        lookups = self._resolver.begin()
        signatures = Signatures(message, lookups)
        author = sole_author(message)
        domain = author.domain if author else ""
        names = dmarc.record_names(domain) if domain else []
        for name in filter(None, [*names, domain]):
            lookups.start(name, "TXT")
        spf = await check_spf(envelope, lookups)
        signed, vouched = await signatures.verify(self._options.trusted_sealers)
        results = [spf, *signed] if spf else signed
        publishes_spf = False
        if domain:
            policy = dmarc.find_policy([await lookups.get(name, "TXT") for name in names])
            results.append(dmarc.evaluate(domain, policy, results))
            if spf and results[-1].outcome != "pass":
                publishes_spf = bool(policies(await lookups.get(domain, "TXT") or []))
        else:
            results.append(Result("dmarc", "permerror"))
        finding = weigh(self._options, message, results, vouched, publishes_spf)
        return finding._replace(headers=(write_results(self._own_id, results),))
