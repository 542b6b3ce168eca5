"""DKIM (RFC 6376, 8301, 8463) and ARC (RFC 8617), verified by dkimpy over keys fetched first."""

import asyncio
import logging
import re
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import dkim

from postlion.filters.sender.addresses import ascii_domain
from postlion.filters.sender.resolver import Lookups, Records
from postlion.filters.sender.results import Result, read_results
from postlion.mail.message import Message

MOST_SIGNATURES = 5
MOST_SEALS = 5
_INLINE_BYTES = 50_000  # A larger message is hashed in a thread.
# A stranger chooses the key and the spacing. Arithmetic on a huge key would stall the worker, and
# so would dkimpy's patterns, which take quadratic time over a run of blanks.
_LONGEST_KEY = 1500
_BLANKS_IN_SIGNATURE = re.compile(rb"\s{60}")
_BLANK_RUN = re.compile(rb"[ \t]{2,}")

_SILENT = logging.Logger("dkim", logging.CRITICAL)  # Its messages quote the mail.


class _Signature(NamedTuple):
    domain: str = ""
    key_name: str = ""  # Empty if the signature is not worth verifying.
    is_relaxed: bool = False  # How the body is canonicalised.


class Signatures:
    def __init__(self, message: Message, lookups: Lookups) -> None:
        """Starts the look-ups of the keys."""
        self._raw, self._lookups = message.raw, lookups
        self._body = b""
        fields = message.fields
        self._signed = list(map(_read, fields.get(b"dkim-signature", ())[:MOST_SIGNATURES]))
        seals = [*fields.get(b"arc-seal", ()), *fields.get(b"arc-message-signature", ())]
        self._has_long_chain = len(seals) > 2 * MOST_SEALS
        self._sealed = [] if self._has_long_chain else [_read(value) for value in seals]
        self._keys: dict[str, Records | None] = {}
        for signature in self._signed + self._sealed:
            if signature.key_name:
                self._keys[signature.key_name] = None
                lookups.start(signature.key_name, "TXT")

    async def verify(self, trusted_sealers: Collection[str]) -> tuple[list[Result], list[Result]]:
        """Our results, and those that a trusted sealer saw before it forwarded the message."""
        for name in self._keys:
            self._keys[name] = await self._lookups.get(name, "TXT")
        if self._keys and len(self._raw) > _INLINE_BYTES:
            return await asyncio.to_thread(self._verify, trusted_sealers)
        return self._verify(trusted_sealers)

    def _verify(self, trusted_sealers: Collection[str]) -> tuple[list[Result], list[Result]]:
        verifier = self._verifier() if self._keys else None
        results = [
            Result("dkim", self._outcome(verifier, index, signature), signature.domain)
            for index, signature in enumerate(self._signed)
        ] or [Result("dkim", "none")]
        if not self._sealed and not self._has_long_chain:
            return results, []
        arc, vouched = self._chain(verifier)
        return [*results, arc], vouched if arc.domain in trusted_sealers else []

    def _verifier(self) -> Any:
        try:
            verifier = dkim.DKIM(self._raw, logger=_SILENT)
        except (dkim.DKIMException, IndexError):
            return None
        self._body = verifier.body
        return verifier

    @cached_property
    def _squeezed_body(self) -> bytes:
        """Relaxed canonicalisation makes the same of this as of the body, and in linear time."""
        return _BLANK_RUN.sub(b" ", self._body)

    def _outcome(self, verifier: Any, index: int, signature: _Signature) -> str:
        if verifier is None or not signature.key_name:
            return "permerror"
        if self._keys[signature.key_name] is None:
            return "temperror"
        if not self._key(signature.key_name.encode()):
            return "permerror"
        verifier.body = self._squeezed_body if signature.is_relaxed else self._body
        try:
            if not verifier.verify(index, dnsfunc=self._key):
                return "fail"
        except Exception:  # dkimpy raises all sorts at a malformed signature or key.
            return "fail"
        # Had we and dkimpy counted the headers differently, the pass would be another domain's.
        is_same = ascii_domain(verifier.domain.decode("latin-1")) == signature.domain
        return "pass" if is_same and b"from" in verifier.include_headers else "permerror"

    def _chain(self, verifier: Any) -> tuple[Result, list[Result]]:
        failed: tuple[Result, list[Result]] = Result("arc", "fail"), []
        if verifier is None or not self._sealed or not all(s.key_name for s in self._sealed):
            return failed
        if any(self._keys[seal.key_name] is None for seal in self._sealed):
            return Result("arc", "temperror"), []
        chain = dkim.ARC(logger=_SILENT)
        chain.headers, chain.body = verifier.headers, self._squeezed_body
        try:
            state, hops, _ = chain.verify(dnsfunc=self._key)
        except Exception:  # As above.
            return failed
        if state != dkim.CV_Pass:
            return failed
        sealer = ascii_domain(hops[0]["as-domain"].decode("latin-1"))
        _, seen = read_results(hops[0]["aar-value"].partition(b";")[2])  # After its `i=N;`.
        return Result("arc", "pass", sealer), seen

    def _key(self, name: bytes, timeout: float = 0) -> bytes | None:
        records = self._keys.get(ascii_domain(name.decode("latin-1"))) or []
        return next((key for key in records if b"p=" in key and len(key) <= _LONGEST_KEY), None)


def _read(value: bytes) -> _Signature:
    try:
        tags = dkim.util.parse_tag_value(value)
    except dkim.util.InvalidTagValueList:
        return _Signature()
    domain, selector = (ascii_domain(tags.get(tag, b"").decode("latin-1")) for tag in (b"d", b"s"))
    is_sound = tags.get(b"a") != b"rsa-sha1" and not _BLANKS_IN_SIGNATURE.search(value)
    is_relaxed = tags.get(b"c", b"").endswith(b"/relaxed")
    is_usable = domain and selector and is_sound
    return _Signature(domain, f"{selector}._domainkey.{domain}" if is_usable else "", is_relaxed)
