"""`impersonation`: a sender who passes for one of the site's domains or people."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from postlion.filters.sender.addresses import entries_covering, with_parents
from postlion.filters.sender.author import Author, authors
from postlion.filters.sender.options import ImpersonationOptions
from postlion.filters.verdict import Finding, Mark
from postlion.mail.characters import latin_twin, simplified, undecorated, without_invisible
from postlion.mail.envelope import Envelope
from postlion.mail.message import Message

_TWINS = (("rn", "m"), ("vv", "w"), ("0", "o"), ("1", "l"), ("i", "l"), ("-", ""))
_SHORTEST_FOR_TYPOS = 6  # A shorter name is one letter away from many honest ones.
_TITLES = re.compile(
    r"\b(?:mrs?|ms|dr|prof|ceo|cfo|cto|president|director|chairman)\b"
    r"|副?(?:董事长|总经理|总裁|总监|经理|主任|院长|校长|教授|老师|先生|女士|总$)"
)
_ASIDE = re.compile(r"[()\[\]【】|/<>]| - ")
_WORD = re.compile(r"[\u3400-\u9fff]+|[^\W_\u3400-\u9fff]+")
_HOST = re.compile(r"(?<![\w.-])[\w-]++(?:\.[\w-]++)++", re.A)


class Impersonation:
    name = "impersonation"

    def __init__(self, options: ImpersonationOptions) -> None:
        self._points = float(options.points)
        self._domains = {domain: _shape(domain) for domain in options.domains}
        self._people = {
            _name_key(_plain(name)): (name, set(addresses))
            for name, addresses in options.people.items()
        }

    def check(
        self, envelope: Envelope, message: Message, earlier: Sequence[Finding]
    ) -> Finding | None:
        for author in authors(message):
            if self._is_own(author.domain):
                is_forged = any(Mark.UNAUTHENTIC in finding.marks for finding in earlier)
                reason = f"it claims our domain {author.domain}, unproven" if is_forged else ""
            else:
                reason = self._by_domain(author.domain) or self._by_name(author, message)
            if reason:
                return Finding(self.name, self._points, reason, tag_only=True)
        return None

    def _is_own(self, domain: str) -> bool:
        return any(parent in self._domains for parent in with_parents(domain))

    def _by_domain(self, domain: str) -> str:
        shapes = [_shape(parent) for parent in with_parents(domain)]
        for own, shape in self._domains.items():
            has_typos = len(own.partition(".")[0]) >= _SHORTEST_FOR_TYPOS
            leads = domain.startswith((f"{own}.", f"{own}-", own.replace(".", "-") + "."))
            leads = leads or (has_typos and domain.startswith(own.partition(".")[0] + "-"))
            if leads or shape in shapes or (has_typos and any(_is_typo(s, shape) for s in shapes)):
                return f"the sender's domain {domain} looks like {own}"
        return ""

    def _by_name(self, author: Author, message: Message) -> str:
        name = _plain(author.name[:200])
        if " via " in name and b"list-id" in message.fields:
            return ""  # How a list shows a colleague's post when it rewrites From.
        for host in _HOST.findall(name):
            if self._is_own(host):
                return f"the sender's name shows {host}, but the address is {author.address}"
        for piece in _ASIDE.split(name):
            person, addresses = self._people.get(_name_key(piece), ("", set()))
            if person and addresses.isdisjoint(entries_covering(author.address)):
                return f"the sender's name is {person}, but the address is {author.address}"
        return ""


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = map(undecorated, unicodedata.normalize("NFKD", without_invisible(text)))
    return "".join(simplified(latin_twin(letter)) for letter in letters if letter).lower()


def _name_key(plain: str) -> str:
    """The same whatever the order of the name's words, its spacing in Chinese, or its titles."""
    # A name that is only a title keeps it, or it would be the same as no name at all.
    words = _WORD.findall(_TITLES.sub(" ", plain)) or _WORD.findall(plain)
    return " ".join(sorted(words)) if all(map(str.isascii, words)) else "".join(words)


def _shape(domain: str) -> str:
    """The same for domains that look the same."""
    if "xn--" in domain:
        with suppress(UnicodeError):
            domain = _plain(domain.encode().decode("idna"))
    for letters, twin in _TWINS:
        domain = domain.replace(letters, twin)
    return domain


def _is_typo(one: str, other: str) -> bool:
    """One letter added, dropped or changed, or two neighbours swapped."""
    if abs(len(one) - len(other)) > 1:
        return False
    shorter = min(len(one), len(other))
    at = next((i for i in range(shorter) if one[i] != other[i]), shorter)
    one, other = one[at:], other[at:]
    is_swap = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one[1:] in (other, other[1:]) or one == other[1:] or is_swap
