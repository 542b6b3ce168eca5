"""Tell each recipient what is held for them, with a link for each message.

A digest quotes spam, so it goes straight to the next hop, past the filter. Its envelope has no
sender, so it can cause neither a bounce nor an automatic reply.
"""

import asyncio
import socket
from collections.abc import Collection, Iterator
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from typing import NamedTuple

from postlion import PostlionError
from postlion.console.announcements import Announcements
from postlion.console.languages import render, translations
from postlion.console.links import Links, Permit
from postlion.console.settings import ConsoleSettings, Language
from postlion.filters.sender.addresses import domain_of, entries_covering
from postlion.gateway.hops import open_next_hop
from postlion.gateway.next_hop import NextHopError
from postlion.gateway.smtp_wire import Xforward
from postlion.store.database import Database
from postlion.store.quarantine import Held, Quarantine
from postlion.store.text import storable

MOST_LISTED = 200  # The rest wait for the next digest.


class Outcome(NamedTuple):
    recipient: str
    listed: int
    refusal: str = ""  # The next hop's reply, if it did not take the digest.


class Digests:
    def __init__(self, settings: ConsoleSettings) -> None:
        if settings.console.url is None:
            raise PostlionError(
                "set console.url to the address at which recipients reach the console"
            )
        self._settings, self._database = settings, Database(settings)
        self._announcements = Announcements(self._database)
        self._links = Links(settings, self._database)

    def send(self, only: Collection[str], again: bool, dry_run: bool) -> Iterator[Outcome]:
        """`again` also lists what earlier digests did. Raise PostlionError if the hop is down."""
        named = [storable(address).lower() for address in only]
        for address in named or Quarantine(self._database).recipients():
            news = self._announcements.news_for(address, again)
            # The lowest scores are the likeliest mistakes.
            listed = sorted(news, key=lambda held: held.score)[:MOST_LISTED]
            if listed and dry_run:
                yield Outcome(address, len(listed))
            elif listed and (claimed := self._announcements.claim(address, listed, again)):
                yield self._announce(address, claimed, len(news) - len(listed))
        if not dry_run:
            self._announcements.forget_departed()

    def _announce(self, address: str, listed: list[Held], unlisted: int) -> Outcome:
        reply = ""
        # As the sender wrote it, since a local part may be case-sensitive.
        written = next((r for r in listed[0].recipients if r.lower() == address), address)
        try:
            raw = self._compose(written, listed, unlisted)
            reply = asyncio.run(self._deliver(written, raw))
        except NextHopError as error:
            raise PostlionError(f"cannot send digests: next hop {storable(str(error))}") from error
        finally:
            self._announcements.settle(address, [held.id for held in listed], reply[:1] == "2")
        return Outcome(address, len(listed), "" if reply[0] == "2" else storable(reply))

    def _compose(self, address: str, listed: list[Held], unlisted: int) -> bytes:
        options, language = self._settings.digest, self._language(address)
        entries = [(h, self._links.url(Permit(h.id, address.lower(), language))) for h in listed]
        subject = translations(language).ngettext(
            "%(num)d message was held as spam", "%(num)d messages were held as spam", len(listed)
        ) % {"num": len(listed)}
        domain = domain_of(address) or socket.gethostname()
        mail = EmailMessage(SMTP.clone(cte_type="7bit"))
        mail["From"] = f"postlion <{options.sender or f'postmaster@{domain}'}>"
        mail["Subject"] = subject
        mail["Date"] = formatdate(localtime=True)
        mail["Message-ID"] = make_msgid(domain=domain)
        mail["Auto-Submitted"] = "auto-generated"  # RFC 3834.
        values = {"address": address, "entries": entries, "unlisted": unlisted, "subject": subject}
        values["days"] = f"{min(options.link_days, self._settings.quarantine.days):g}"
        mail.set_content(render(language, "digest.txt", **values))
        mail.add_alternative(render(language, "digest.html", **values), "html")
        # Written out, since the library would re-quote or refuse an unusual address.
        return f"To: <{address}>\r\n".encode() + mail.as_bytes()

    def _language(self, address: str) -> Language:
        options = self._settings.digest
        chosen = (options.languages.get(entry) for entry in entries_covering(address))
        return next(filter(None, chosen), options.language)

    async def _deliver(self, address: str, raw: bytes) -> str:
        """Return the reply that ended the transaction."""
        next_hop = open_next_hop(self._settings, socket.gethostname())
        delivery = next_hop.begin()
        try:
            sender = "FROM:<>" if address.isascii() else "FROM:<> SMTPUTF8"
            if (reply := await delivery.mail(sender, Xforward()))[0] != "2":
                return reply
            if (reply := await delivery.rcpt(f"TO:<{address}>"))[0] != "2":
                return reply
            return await delivery.data([raw])
        finally:
            delivery.close()
            next_hop.close()
