"""What authentication results are worth. The shares are set by judgement.

A pass earns nothing, since spammers authenticate too. A failure may only tag, since lists and
forwarders cause most of them.
"""

from collections.abc import Sequence

from postlion.filters.sender.author import authors, sole_author
from postlion.filters.sender.dmarc import aligned_outcomes
from postlion.filters.sender.options import AuthOptions
from postlion.filters.sender.results import Result
from postlion.filters.verdict import Finding, Mark
from postlion.mail.message import Message

_DMARC_SHARES = {"reject": 1.0, "quarantine": 0.75, "none": 0.25, "": 0.75}
_SPF_SHARES = {"fail": 0.375, "softfail": 0.125}
_SEVERAL_AUTHORS_SHARE = 0.75
_FORWARDED_SHARE = 0.5  # Not nothing: anyone can add a List-Id or a seal.


def weigh(
    options: AuthOptions,
    message: Message,
    results: Sequence[Result],
    vouched: Sequence[Result] = (),
    publishes_spf: bool = False,
) -> Finding:
    """`vouched` is what a trusted forwarder saw. `publishes_spf` concerns the From domain."""
    reason = "; ".join(map(str, results))
    author = sole_author(message)
    if author is None and authors(message):
        points = options.points * _SEVERAL_AUTHORS_SHARE
        return _finding(points, f"From names several authors: {reason}", is_unauthentic=True)
    domain = author.domain if author else ""
    dmarc = _first(results, "dmarc")
    if dmarc.outcome == "pass":
        return _finding(0, f"From is authentic: {reason}")
    if any(seen[:3] == ("dmarc", "pass", domain) for seen in vouched):
        return _finding(0, f"a trusted forwarder found From authentic: {reason}")
    aligned = aligned_outcomes(domain, results)
    if dmarc.outcome == "fail":
        share, is_unauthentic = _DMARC_SHARES[dmarc.policy], True
    elif aligned & {"pass", "temperror"}:
        return _finding(0, reason)
    else:
        spf = _first(results, "spf")
        share = _SPF_SHARES.get(spf.outcome, 0)
        # A forger can put any domain in the envelope, so From's own SPF record has to count.
        is_unauthentic = publishes_spf or bool(aligned_outcomes(domain, [spf]) & {*_SPF_SHARES})
    if is_unauthentic:
        reason = f"nothing shows that {domain} sent it: {reason}"
    if share and (b"list-id" in message.fields or _first(results, "arc").outcome == "pass"):
        share *= _FORWARDED_SHARE
        reason += " (it seems to have come through a list or a forwarder)"
    return _finding(options.points * share, reason, is_unauthentic)


def _first(results: Sequence[Result], method: str) -> Result:
    return next((result for result in results if result.method == method), Result(method, "none"))


def _finding(points: float, reason: str, is_unauthentic: bool = False) -> Finding:
    marks = (Mark.UNAUTHENTIC,) if is_unauthentic else ()
    return Finding("auth", round(float(points), 2), reason, tag_only=True, marks=marks)
